package reconcile

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/pkg/bundle"
)

// teamModel is all that decides what one team has on the server. It knows nothing of the other teams.
type teamModel struct {
	name string
	// A file gives each user a connection limit.
	committed, released map[string]int
	past                []map[string]int
	// answers are true for an approval, and false for a rejection.
	answers map[string]bool
}

func (m *teamModel) file() string {
	var users []string
	for _, name := range slices.Sorted(maps.Keys(m.committed)) {
		// The limit 0 stands for what a policy denies.
		users = append(users, fmt.Sprintf("%s: {connection_limit: %d, superuser: %t}", name, m.committed[name], m.committed[name] == 0))
	}
	return "pgpillar: {users: {" + strings.Join(users, ", ") + "}}"
}

func (m *teamModel) commit(next map[string]int) {
	if !maps.Equal(next, m.committed) {
		m.answers = map[string]bool{}
	}
	m.past, m.committed = append(m.past, m.committed), next
}

func (m *teamModel) answer(name string, approves bool) {
	m.answers[name] = approves
	if m.answers["sam"] && m.answers[m.name+"_lead"] && !slices.Contains(slices.Collect(maps.Values(m.committed)), 0) {
		m.released, m.answers = m.committed, map[string]bool{}
	}
}

// Each release is checked, and not just the last: nothing may reach the server early, even for a moment.
func TestEachTeamsChangeGoesOutWithItsOwnApprovalsAndNoSooner(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			runCompany(t, "", func(_ *testing.T, c company) {
				random := rand.New(rand.NewPCG(seed, 0))
				var teams []*teamModel
				for _, name := range []string{"shop", "hr", "crm"} {
					first := map[string]int{name + "_app": 9}
					m := &teamModel{name: name, committed: first, released: first, answers: map[string]bool{}}
					c.push(name+".sls", m.file())
					c.approve(name, name+"_lead", "sam")
					teams = append(teams, m)
				}
				for step := range 60 {
					sent := len(c.primary.State().Releases)
					action := c.act(random, teams[random.IntN(len(teams))])
					c.wantReleased(teams, sent, fmt.Sprintf("step %d, %s", step, action))
				}
			})
		})
	}
}

// wantReleased compares the model with each release after the first few, or else with the last.
func (c company) wantReleased(teams []*teamModel, skip int, after string) {
	want := map[string]int{}
	for _, m := range teams {
		maps.Copy(want, m.released)
	}
	releases := c.primary.State().Releases
	for _, release := range releases[min(skip, len(releases)-1):] {
		got := map[string]int{}
		for name, role := range release.Desired.Roles {
			got[name] = *role.ConnectionLimit
		}
		if !maps.Equal(got, want) {
			c.t.Fatalf("after %s, the server has %v, want %v; the status is %v", after, got, want, c.r.Status("a").Reason)
		}
	}
}

// act does one random thing for a team, to both the master and the model, and says what.
func (c company) act(random *rand.Rand, m *teamModel) string {
	switch roll := random.IntN(20); {
	case roll < 5:
		next, user := maps.Clone(m.committed), fmt.Sprint(m.name, "_", random.IntN(3))
		if next[user] = random.IntN(8); next[user] > 5 {
			delete(next, user)
		}
		m.commit(next)
	case roll < 7 && m.past != nil:
		m.commit(m.past[random.IntN(len(m.past))])
	case roll < 8:
		c.push(m.name+".sls", "not: [valid")
	case roll < 10:
		c.restart()
		c.primary.Set(func(s *fake.AgentState) { s.Report.Held = bundle.Generation{} }) // So that it is sent the release that the master makes again.
		c.source.Fetch(c.t.Context())
		c.settle()
		return "a restart"
	case maps.Equal(m.committed, m.released):
		return "nothing"
	default:
		name, approves := []string{"sam", m.name + "_lead"}[random.IntN(2)], roll != 10
		if err := c.answer(name, c.change(m.name).Content, !approves); err != nil {
			c.t.Fatalf("%s answers for %s: %v", name, m.name, err)
		}
		m.answer(name, approves)
		return fmt.Sprintf("the answer %t of %s for %s", approves, name, m.name)
	}
	c.push(m.name+".sls", m.file())
	return "a commit of " + m.file()
}

package chaos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/test/testbed"
)

// recentUsers is how many of the newest users are in the group recent.
const recentUsers = 3

// pillar is a repository whose nth state has the users u1 to un, each with a schema. As the oldest
// recent user moves to the group earlier, a commit takes three transactions: roles, a schema, a revoke.
type pillar struct {
	t    *testing.T
	repo *testbed.GitRepo
	// mu holds the stream of commits back.
	mu   sync.Mutex
	head int
}

func newPillar(t *testing.T) *pillar {
	p := &pillar{t: t, repo: testbed.NewGitRepo(t), head: recentUsers}
	p.repo.Commit(map[string]string{"fleet.yaml": "clusters:\n  shop: {}\n", "top.sls": "base:\n  shop: [shop]\n", "shop.sls": sls(p.head)})
	return p
}

func groupOf(user, head int) string {
	if user > head-recentUsers {
		return "recent"
	}
	return "earlier"
}

func sls(head int) string {
	var users, schemas strings.Builder
	for _, a := range accesses() {
		fmt.Fprintf(&users, "    %s: {}\n", a.user)
	}
	for i := 1; i <= head; i++ {
		fmt.Fprintf(&users, "    u%d: {member_of: %s}\n", i, groupOf(i, head))
		fmt.Fprintf(&schemas, "        s%d: {owner: u%[1]d}\n", i)
	}
	return "pgpillar:\n  groups: {recent: {}, earlier: {}, oncall: {}}\n  users:\n" + users.String() + "  databases:\n    shop:\n      schemas:\n" + schemas.String()
}

// catalogSQL gives a line for each user, as catalog does.
const catalogSQL = `SELECT concat_ws(' ', rolname, rolcanlogin, groups, schemas) FROM pg_roles r
	LEFT JOIN (SELECT member, string_agg(roleid::regrole::text, ',') groups FROM pg_auth_members GROUP BY 1) m ON member = r.oid
	LEFT JOIN (SELECT nspowner, string_agg(nspname, ',') schemas FROM pg_namespace GROUP BY 1) n ON nspowner = r.oid
	WHERE rolname ~ '^u\d' ORDER BY length(rolname), rolname`

func catalog(head int) (lines []string) {
	for i := 1; i <= head; i++ {
		lines = append(lines, fmt.Sprintf("u%d t %s s%[1]d", i, groupOf(i, head)))
	}
	return lines
}

func (p *pillar) commit() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.head++
	p.repo.Commit(map[string]string{"shop.sls": sls(p.head)})
}

// awaitFlow returns when the commits are not held back.
func (p *pillar) awaitFlow() {
	p.mu.Lock()
	defer p.mu.Unlock()
}

// stream commits once a second until it is stopped.
func (p *pillar) stream() (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				p.commit()
			}
		}
	})
	stop = func() { cancel(); running.Wait() }
	p.t.Cleanup(stop)
	return stop
}

package apply_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states"
)

const pillarsInSequence = 6

// TestRandomSequencesOfPillars applies pillars in a row, with changes by hand in between, and holds the server
// to the model after each. $SEEDS is a number of seeds, or a range such as 100-199.
func TestRandomSequencesOfPillars(t *testing.T) {
	t.Parallel()
	first, last := seedRange(t, cmp.Or(os.Getenv("SEEDS"), "9"))
	b := newBed(t)
	major := b.version()
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{bed: &bed{b.Postgres, t, b.engine}, dice: dice{rand.New(rand.NewPCG(seed, 1))}, catalog: &catalog{major: major}}
			s := &sequence{world: w, model: newModel(w.catalog), author: newAuthor(dice{rand.New(rand.NewPCG(seed, 2))}, major)}
			defer func() {
				if t.Failed() {
					t.Logf("Repeat it with SEEDS=%d-%d on PostgreSQL %d. In a new database db_1:\n%s", seed, seed, major, s.reproduction())
				}
			}()
			s.run()
		})
	}
}

func seedRange(t *testing.T, text string) (first, last uint64) {
	number := func(text string) uint64 { return must(strconv.ParseUint(text, 10, 32))(t) }
	if from, to, ok := strings.Cut(text, "-"); ok {
		return number(from), number(to)
	}
	return 1, number(text)
}

// sequence is the run of one seed.
type sequence struct {
	*world
	model  *model
	author *author
	// disputed holds the ids of the objects on which the server and the model disagree.
	disputed []string
}

func (s *sequence) run() {
	s.build()
	var leftOut map[string]map[*thing]bool
	for i := range pillarsInSequence {
		mode, grants := states.Enforce, 26
		if i > 0 {
			s.author.edit()
			grants = 10
			if s.oneIn(6) {
				mode = states.Additive
			}
		}
		desired := s.author.publish(s.t)
		s.meddle(grants, func(member string) bool {
			role, declared := desired.Roles[member]
			return mode == states.Enforce && declared && role.Ensure != states.Unmanaged
		})
		s.chooseNames(desired)
		refused := s.obstructRename(mode)
		written := s.inPillarsNames(desired)
		s.history = append(s.history, entry{text: fmt.Sprintf("-- pillar %d, %s: %s", i+1, mode, compact(s.t, written))})

		before, published := s.held(), s.publications()
		checkNames := s.expectRenames(mode, refused)
		plan, result := s.planAndApply(written, mode)
		checkNames()
		after := s.held()
		s.clearObstacle(refused)

		wrongOwners := s.followOwners(desired, mode, s.owners(), before, after)
		now := read(desired, s.catalog, before, after, leftOut)
		if leftOut = now.leftOut; refused != "" {
			now.failing = append(now.failing, s.wanted[refused])
		}
		for _, fault := range s.model.stepPublications(now, mode, published, s.publications()) {
			s.t.Error(fault)
		}
		s.checkRun(now, plan, result)
		s.report(wrongOwners)
		s.report(s.model.step(now, mode))
		s.checkNewObjects(now)
	}
}

// planAndApply demands that a plan writes nothing, and that the apply leaves nothing for a second plan.
func (s *sequence) planAndApply(desired states.Desired, mode states.Mode) (states.Plan, states.Result) {
	r := release(s.t, "{}")
	r.Desired, r.Mode, r.BrakeLimit = desired, mode, 1000
	xid := s.nextXID()
	plan := s.plan(r)
	if s.nextXID() != xid {
		s.t.Error("the plan wrote to the server")
	}
	if plan.Brake != "" && len(desired.Roles) == 0 {
		r.BrakeOverride = "the pillar is meant to be empty"
	}
	for _, takeover := range plan.Takeovers {
		r.Adopt.Addresses = append(r.Adopt.Addresses, takeover.Address)
	}
	result := must(s.engine.Apply(s.t.Context(), r))(s.t)
	if left := slices.Concat(result.Pending, result.Unconfirmed, s.plan(r).Steps); len(left) > 0 {
		s.t.Errorf("the apply left:\n%s", sqlOf(left))
	}
	return plan, result
}

// checkRun demands that only what the model refuses fails, and that the plan was the whole story.
func (s *sequence) checkRun(now *reading, plan states.Plan, result states.Result) {
	var failed []string
	failing := slices.Sorted(slices.Values(now.failing))
	for _, problem := range result.Problems {
		failed = append(failed, problem.Address.Name)
	}
	slices.Sort(failed)
	if !slices.Equal(slices.Compact(failed), failing) {
		s.t.Errorf("%v should fail, and the problems are:\n%s", failing, problemsOf(result.Problems))
	}
	for _, event := range s.drain() {
		if event.Data.Outcome != audit.Succeeded && (event.Data.SQL != "" || len(failing) == 0) {
			s.t.Errorf("%s: %s: %s", event.Data.Outcome, event.Data.SQL, event.Data.Message)
		}
	}
	unplanned, skipped := without(result.Applied, plan.Steps), without(plan.Steps, result.Applied)
	if len(skipped) > 0 || len(unplanned) > 0 && !now.freesBypasser() {
		s.t.Errorf("planned and not applied:\n%sapplied and not planned:\n%s", sqlOf(skipped), sqlOf(unplanned))
	}
}

// without takes one step out of steps for each of the others that has its SQL.
func without(steps, others []states.Step) []states.Step {
	steps = slices.Clone(steps)
	for _, other := range others {
		if i := slices.IndexFunc(steps, func(step states.Step) bool { return step.SQL == other.SQL }); i >= 0 {
			steps = slices.Delete(steps, i, i+1)
		}
	}
	return steps
}

// checkNewObjects demands that they have, from their first moment, what the lines have promised.
func (s *sequence) checkNewObjects(now *reading) {
	s.createObjects(now)
	held, wrong := s.held(), map[fact]string{}
	for _, o := range s.newest {
		for f, promised := range s.model.created(o, now) {
			if held[f] != promised {
				wrong[f] = fmt.Sprintf("%s has %s: %t, but the lines on new objects say otherwise", f.role, f, held[f])
			}
		}
	}
	s.report(wrong)
}

// report ends the sequence at its first fault, since the model no longer fits the server.
func (s *sequence) report(wrong map[fact]string) {
	for f := range wrong {
		s.disputed = append(s.disputed, f.on)
	}
	if lines := slices.Sorted(maps.Values(wrong)); len(lines) > 0 {
		s.t.Errorf("the server and the model disagree on %d facts:\n%s", len(lines), strings.Join(lines[:min(len(lines), 8)], "\n"))
	}
	if s.t.Failed() {
		s.t.FailNow()
	}
}

// reproduction leaves out the grants by hand on objects that are not disputed.
func (s *sequence) reproduction() string {
	var text strings.Builder
	for _, e := range s.history {
		if e.on == "" || s.disputed == nil || slices.Contains(s.disputed, e.on) {
			text.WriteString(e.text + "\n")
		}
	}
	return text.String()
}

// compact writes a pillar on one line, in the YAML that the cases in testdata use.
func compact(t testing.TB, desired states.Desired) string {
	text := string(must(json.Marshal(desired))(t))
	return strings.NewReplacer(`"*"`, `"*"`, `"[ab]*"`, `"[ab]*"`, `":`, ": ", `"`, "", ",", ", ").Replace(text)
}

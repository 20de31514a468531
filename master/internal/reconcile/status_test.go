package reconcile

import (
	"errors"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/rollout"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

func TestThePhaseIsTheFirstThingInTheWay(t *testing.T) {
	now := wire.Generation{Epoch: 1, Counter: 2}
	leader := func(change func(*leaderFacts)) *leaderFacts {
		l := &leaderFacts{generation: now, upToDate: true, report: wire.NodeReport{Applied: now, LastRun: wire.Run{Generation: now}}}
		change(l)
		return l
	}
	well, waiting := leader(func(*leaderFacts) {}), release.Waiting{Blocked: release.Blocked{"sam"}}
	for _, c := range []struct {
		name  string
		facts facts
		want  wire.State
	}{
		{"all is applied", facts{leader: well}, wire.StateConverged},
		{"no agent was asked", facts{}, wire.StatePending},
		{"suspended and blocked", facts{suspended: true, reason: release.Blocked{"no"}, leader: well}, wire.StateSuspended},
		{"a later wave", facts{reason: &rollout.Wait{}, leader: well}, wire.StateQueued},
		{"a failure ahead", facts{reason: &rollout.Wait{Halted: true}}, wire.StateHalted},
		{"approvals", facts{reason: waiting}, wire.StateWaiting},
		{"approvals on rewritten history", facts{reason: waiting, rewritten: true}, wire.StateBlocked},
		{"a policy", facts{reason: release.Blocked{"no"}, leader: well}, wire.StateBlocked},
		{"a fault", facts{reason: errors.New("no"), leader: well}, wire.StateRefused},
		{"no primary then", facts{reason: agents.ErrNoPrimary}, wire.StateUnreachable},
		{"no primary then, but one now", facts{reason: agents.ErrNoPrimary, leader: well}, wire.StatePending},
		{"no primary now", facts{leader: leader(func(l *leaderFacts) { l.missing = true })}, wire.StateUnreachable},
		{"a newer commit", facts{leader: leader(func(l *leaderFacts) { l.upToDate = false })}, wire.StatePending},
		{"an older run", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Generation.Counter = 1 })}, wire.StatePending},
		{"only locks were applied", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Curbed = true })}, wire.StatePending},
		{"a replaced server", facts{leader: leader(func(l *leaderFacts) { l.report.Applied = wire.Generation{} })}, wire.StatePending},
		{"a problem", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Problems = []string{"no"} })}, wire.StateFailed},
		{"work is left", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Pending = 1 })}, wire.StateFailed},
		{"work is left in observe", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Pending, l.observe = 1, true })}, wire.StateDrifted},
		{"a hold", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Held = []states.Address{{}} })}, wire.StateHeld},
	} {
		if got := phaseOf(c.facts); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

package reconcile

import (
	"errors"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/rollout"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

func TestThePhaseIsTheFirstThingInTheWay(t *testing.T) {
	now := bundle.Generation{Epoch: 1, Counter: 2}
	leader := func(change func(*leaderFacts)) *leaderFacts {
		l := &leaderFacts{generation: now, upToDate: true, report: protocol.NodeReport{Applied: now, LastRun: protocol.Run{Generation: now}}}
		change(l)
		return l
	}
	well, waiting := leader(func(*leaderFacts) {}), release.Waiting{Blocked: release.Blocked{"sam"}}
	for _, c := range []struct {
		name  string
		facts facts
		want  protocol.State
	}{
		{"all is applied", facts{leader: well}, protocol.StateConverged},
		{"no agent was asked", facts{}, protocol.StatePending},
		{"suspended and blocked", facts{suspended: true, reason: release.Blocked{"no"}, leader: well}, protocol.StateSuspended},
		{"a later wave", facts{reason: &rollout.Wait{}, leader: well}, protocol.StateQueued},
		{"a failure ahead", facts{reason: &rollout.Wait{Halted: true}}, protocol.StateHalted},
		{"approvals", facts{reason: waiting}, protocol.StateWaiting},
		{"approvals on rewritten history", facts{reason: waiting, rewritten: true}, protocol.StateBlocked},
		{"a policy", facts{reason: release.Blocked{"no"}, leader: well}, protocol.StateBlocked},
		{"a fault", facts{reason: errors.New("no"), leader: well}, protocol.StateRefused},
		{"no primary then", facts{reason: agents.ErrNoPrimary}, protocol.StateUnreachable},
		{"no primary then, but one now", facts{reason: agents.ErrNoPrimary, leader: well}, protocol.StatePending},
		{"no primary now", facts{leader: leader(func(l *leaderFacts) { l.missing = true })}, protocol.StateUnreachable},
		{"a newer commit", facts{leader: leader(func(l *leaderFacts) { l.upToDate = false })}, protocol.StatePending},
		{"an older run", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Generation.Counter = 1 })}, protocol.StatePending},
		{"only locks were applied", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.RevokeOnly = true })}, protocol.StatePending},
		{"a replaced server", facts{leader: leader(func(l *leaderFacts) { l.report.Applied = bundle.Generation{} })}, protocol.StatePending},
		{"a problem", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Problems = []string{"no"} })}, protocol.StateFailed},
		{"work is left", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Pending = 1 })}, protocol.StateFailed},
		{"work is left in observe", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Pending, l.observe = 1, true })}, protocol.StateDrifted},
		{"a member is about to get its lines", facts{leader: leader(func(l *leaderFacts) { l.hba.behind = true })}, protocol.StatePending},
		{"a member lacks its lines", facts{leader: leader(func(l *leaderFacts) { l.hba.failed = true })}, protocol.StateFailed},
		{"a hold", facts{leader: leader(func(l *leaderFacts) { l.report.LastRun.Held = []states.Address{{}} })}, protocol.StateHeld},
	} {
		if got := phaseOf(c.facts); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

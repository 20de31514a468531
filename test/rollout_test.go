package test

import (
	"slices"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// needsLegacy fails where the role legacy does not exist.
const needsLegacy = "pgpillar:\n  users: {base: {}, risky: {member_of: legacy}}\n  groups: {legacy: {ensure: unmanaged}}\n"

func startWaves(t *testing.T, listing string) (f *fleet, a, b *node) {
	t.Helper()
	f = startFleet(t, map[string]string{"fleet.yaml": listing, "top.sls": "base: {'*': [all], b: [b]}", "all.sls": users("base"), "b.sls": ""})
	return f, f.addNode("a"), f.addNode("b")
}

func TestACommitThatFailsInOneWaveNeverReachesTheNext(t *testing.T) {
	t.Parallel()
	f, a, b := startWaves(t, "clusters: {a: {}, b: {wave: 2}}\n")
	b.SQL("postgres", "CREATE ROLE legacy")
	f.want(0, "access", "grant", "a", "base", "--role", "pg_read_all_settings", "--for", "2s", "--reason", "x")
	bad := f.repo.Commit(map[string]string{"all.sls": needsLegacy})
	f.await("a", protocol.StateFailed)
	const leased = "SELECT pg_has_role('base', 'pg_read_all_settings', 'member')"
	awaitSQL(t, a.Postgres, leased, "f")
	halted := func() {
		t.Helper()
		wantIn(t, toJSON(f.await("b", protocol.StateHalted).Problems), "failed on a in wave 1")
		b.wantLogins("base")
	}
	halted()
	if event := f.awaitEvent(audit.RolloutHalted, "failed on a"); event.Data.Commit != bad || event.Data.Cluster != "b" {
		t.Errorf("the halt's event is %+v", event)
	}

	t.Log("Not by the agent's pull, suspending the failed cluster, an apply, a restart of the master or a later commit.")
	b.restartEager()
	f.want(0, "suspend", "a")
	f.want(3, "apply", "b")
	f.want(0, "resume", "a")
	f.want(3, "apply", "b").Says(t, "the rollout is halted")
	f.master.Kill()
	f.start()
	halted()
	f.repo.Commit(map[string]string{"b.sls": users("only_b")})
	halted()
	f.want(1, "apply", "*", "--batch", "50%").Says(t, "not tried, because a did not converge")
	f.want(1, "apply", "*", "--batch", "0").Says(t, "a batch is a number")
	f.want(0, "access", "lock", "b", "base")
	f.want(0, "access", "unlock", "b", "base", "--reason", "it is found")

	t.Log("A revert brings the first wave back, and lets the rest go on.")
	f.repo.Git("revert", "--no-edit", bad)
	f.await("a", protocol.StateConverged)
	f.await("b", protocol.StateConverged)
	a.wantLogins("base")
	awaitSQL(t, a.Postgres, leased, "f")
	b.wantLogins("base only_b")

	t.Log("An operator can go on past a halt, on the record. A failure that is left holds up no unrelated change.")
	f.repo.Commit(map[string]string{"all.sls": needsLegacy})
	f.await("b", protocol.StateHalted)
	f.want(0, "override", "b", "--rollout", "--reason", "a lacks the role")
	f.awaitEvent(audit.Overridden, "the rollout is halted")
	f.repo.Commit(map[string]string{"b.sls": users("only_b", "unrelated")})
	f.await("b", protocol.StateConverged)
	b.wantLogins("base only_b risky unrelated")
}

func TestAWaveWaitsForTheOneBeforeAndForThePause(t *testing.T) {
	t.Parallel()
	f, a, b := startWaves(t, "clusters: {a: {}, b: {wave: 2}}\n")
	f.repo.Commit(map[string]string{"fleet.yaml": "clusters: {a: {}, b: {wave: 2}}\nrollout: {pause: 1h}\n"})
	f.await("b", protocol.StateConverged)
	a.agent.Stop()
	f.repo.Commit(map[string]string{"all.sls": users("base", "second")})
	wantIn(t, toJSON(f.await("b", protocol.StateQueued).Problems), "wave 2 waits for a in wave 1")
	f.want(3, "apply", "b")
	a.start()
	f.await("a", protocol.StateConverged)
	awaitSaid(t, func() string { return toJSON(f.await("b", protocol.StateQueued).Problems) }, "waits for the rollout's pause")
	b.wantLogins("base")

	f.repo.Commit(map[string]string{"fleet.yaml": "clusters: {a: {}, b: {wave: 2}}\nrollout: {pause: 1s}\n"})
	f.await("b", protocol.StateConverged)
	b.wantLogins("base second")
}

func TestALimitTakesClustersInTurnAndStopsAtAFailure(t *testing.T) {
	t.Parallel()
	f, _, _ := startWaves(t, "clusters: {a: {}, b: {}}\nrollout: {limit: 1}\n")
	bad := f.repo.Commit(map[string]string{"all.sls": needsLegacy})
	f.awaitEvent(audit.RolloutHalted, "halted")
	if issued := f.events(func(e audit.Event) bool { return e.Type == audit.ReleaseIssued && e.Data.Commit == bad }); len(issued) != 1 {
		t.Errorf("the commit was released %d times", len(issued))
	}
	states := []protocol.State{f.status("a").State, f.status("b").State}
	if slices.Sort(states); !slices.Equal(states, []protocol.State{protocol.StateFailed, protocol.StateHalted}) {
		t.Errorf("the clusters are %v", states)
	}
	f.repo.Commit(map[string]string{"all.sls": users("base", "mended")})
	f.await("a", protocol.StateConverged)
	f.await("b", protocol.StateConverged)
}

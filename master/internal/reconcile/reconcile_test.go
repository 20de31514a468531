package reconcile

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const verifier = "SCRAM-SHA-256$4096:AAAAAAAAAAAAAAAAAAAAAA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

func TestAnUnchangedClusterIsSentNothing(t *testing.T) {
	run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
		before := h.wantPhase("a", protocol.StateConverged)
		h.wantPhase("b", protocol.StateUnreachable)
		h.commit("notes.txt", "nothing for a cluster")
		time.Sleep(3 * time.Hour)
		if after := h.wantPhase("a", protocol.StateConverged); after.Generation != before.Generation || len(primary.State().Releases) != 1 {
			t.Errorf("it went from %s to %s, in %d releases", before.Generation, after.Generation, len(primary.State().Releases))
		}
		h.Trail.Want(t)
		if len(h.r.Origins("a")) != 1 {
			t.Error("the release's origins were not stored")
		}
	})
}

func TestACommitThatIsHeldBackLeavesTheLastRelease(t *testing.T) {
	for _, c := range []struct {
		phase  protocol.State
		sls    string
		setUp  func(*harness)
		gauge  string
		events []audit.Type
	}{
		{protocol.StateRefused, "pgpillar: {usres: {}}", func(*harness) {}, "clusters_refused", []audit.Type{audit.ReleaseRefused}},
		{protocol.StateBlocked, "pgpillar: {users: {boss: {superuser: yes}}}", func(*harness) {}, "clusters_refused", []audit.Type{audit.PolicyDenied, audit.ReleaseRefused}},
		{protocol.StateWaiting, users("new"), func(h *harness) {
			h.commit("fleet.yaml", "clusters: {a: {env: prod}}\nenvironments: {prod: {approvals: platform}}")
			h.Trail.Take()
		}, "clusters_waiting", []audit.Type{audit.ReleaseWaiting}},
		{protocol.StateSuspended, users("new"), func(h *harness) { h.suspended.Store(true) }, "clusters_suspended", []audit.Type{audit.ReleaseRefused}},
	} {
		t.Run(string(c.phase), func(t *testing.T) {
			run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
				h.commit("fleet.yaml", "clusters: {a: {env: prod}}")
				h.Trail.Want(t, audit.RulesAccepted)
				c.setUp(h)
				h.commit("all.sls", c.sls)
				time.Sleep(3 * time.Hour)
				h.wantPhase("a", c.phase)
				h.wantGauge(c.gauge, 1)
				h.wantUsers(primary, "app")
				h.Trail.Want(t, c.events...)

				t.Log("After a restart, a new node still gets the last release.")
				h.restart()
				replica := h.AddAgent("a", "pg2")
				h.source.Fetch(t.Context())
				h.settle()
				h.wantUsers(replica, "app")
			})
		})
	}
}

func TestNothingIsReleasedWithoutItsEvent(t *testing.T) {
	run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
		h.Trail.SetFull(true)
		h.commit("all.sls", users("new"))
		h.wantPhase("a", protocol.StateRefused)
		h.wantUsers(primary, "app")
		h.Trail.SetFull(false)
		time.Sleep(time.Minute)
		h.wantUsers(primary, "new")
		h.Trail.Want(t, audit.ReleaseIssued)
	})
}

func TestANodeThatMissedItsReleaseGetsItLater(t *testing.T) {
	run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
		t.Log("A node that was away says so itself.")
		primary.Set(func(s *fake.AgentState) { s.Err = wire.ErrNoAnswer })
		h.commit("all.sls", users("second"))
		h.wantPhase("a", protocol.StateUnreachable)
		primary.Set(func(s *fake.AgentState) { s.Err = nil })
		h.r.Pulled("a", primary.State().Report)
		h.settle()
		h.wantUsers(primary, "second")

		t.Log("One whose message was lost cannot know, so the master tries again.")
		primary.Set(func(s *fake.AgentState) { s.ApplyErr = wire.ErrLost })
		h.commit("all.sls", users("third"))
		h.wantPhase("a", protocol.StatePending)
		primary.Set(func(s *fake.AgentState) { s.ApplyErr = nil })
		time.Sleep(time.Minute)
		h.wantUsers(primary, "third")

		late := h.AddAgent("a", "pg2")
		h.r.CatchUp()
		h.settle()
		if h.wantUsers(late, "third"); h.wantPhase("a", protocol.StateConverged).Replicated != 1 {
			t.Error("the replica does not count as up to date")
		}
	})
}

func TestAHardDenialNeedsNoPrimary(t *testing.T) {
	run(t, func(_ *testing.T, h *harness, _ *fake.Agent) {
		h.commit("all.sls", "pgpillar: {users: {app: {password: plain text}}}")
		h.wantPhase("b", protocol.StateBlocked)
	})
}

func TestAFailureHaltsTheNextWaveUntilItIsOverridden(t *testing.T) {
	run(t, func(t *testing.T, h *harness, first *fake.Agent) {
		second := h.AddAgent("b", "pg1")
		h.r.Pulled("b", second.State().Report)
		h.settle()
		first.Set(func(s *fake.AgentState) { s.ApplyErr = errors.New("no") })
		h.commit("all.sls", users("new"))
		h.wantPhase("b", protocol.StateHalted)
		h.wantGauge("clusters_halted", 1)
		if outcome := h.apply("b", Request{Urgent: true}); outcome.Blocks == nil {
			t.Error("an apply went past the halt")
		}
		h.wantUsers(second, "app")
		h.Trail.Take()
		h.apply("b", Request{RolloutOverride: "it is needed"})
		h.wantUsers(second, "new")
		h.Trail.Want(t, audit.Overridden, audit.ReleaseIssued)
	})
}

func TestAnAdoptionGoesOnlyToThePrimaryThatTheOperatorWaitsFor(t *testing.T) {
	run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
		primary.Set(func(s *fake.AgentState) { s.Plan.Brake, s.Plan.CloneOf = "too much", "other" })
		h.commit("all.sls", users("new"))
		h.wantPhase("a", protocol.StateBlocked)
		h.Trail.Take()
		replica := h.AddAgent("a", "pg2")
		if outcome := h.apply("a", Request{BrakeOverride: "meant", Adopt: "a clone"}); outcome.Result == nil {
			t.Fatalf("got %+v", outcome)
		}
		h.Trail.Want(t, audit.Overridden, audit.Overridden, audit.ReleaseIssued)
		if onPrimary, onReplica := primary.State().Releases[1].Adopt, replica.State().Releases[0].Adopt; onPrimary.CloneOf == "" || onReplica.CloneOf != "" {
			t.Errorf("the primary has the adoption %+v, and the replica %+v", onPrimary, onReplica)
		}
	})
}

func TestARestoredMasterDoesNotUndoALaterRelease(t *testing.T) {
	run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
		record, _ := h.Store.Releases.Get("a")
		record.Generation.Epoch--
		if err := h.Store.Releases.Put(t.Context(), "a", record); err != nil {
			t.Fatal(err)
		}
		h.restart()
		h.commit("all.sls", "not: [valid")
		if len(primary.State().Releases) != 1 {
			t.Error("the older release was sent again")
		}
	})
}

func TestAPlanAndAReviewChangeNothing(t *testing.T) {
	run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
		branch := h.source.Open(h.repo.Commit("all.sls", "pgpillar: {users: {boss: {superuser: yes}}}", "fleet.yaml", "clusters: {a: {env: dev}}"))
		outcome := h.r.Plan(t.Context(), "a", h.source.Head(), branch, protocol.PlanRequest{PolicyInput: true})
		if len(outcome.Findings) != 1 || outcome.PolicyInput == nil || !strings.Contains(fmt.Sprint(outcome.Warnings), "the accepted rules") {
			t.Errorf("a branch was not planned under the accepted rules: %+v", outcome)
		}
		session := fake.Must(h.r.Open(t.Context(), "a"))
		defer session.Close()
		if review, err := session.Review(t.Context()); err != nil || review.Blocked() != nil || len(primary.State().Releases) != 1 {
			t.Errorf("the review has the error %v, and the node %d releases", err, len(primary.State().Releases))
		}
		h.Trail.Want(t)
	})
}

func TestASessionKeepsCommitsOutUntilItCloses(t *testing.T) {
	run(t, func(t *testing.T, h *harness, primary *fake.Agent) {
		session := fake.Must(h.r.Open(t.Context(), "a"))
		h.commit("all.sls", users("new"))
		if current := fake.Must(session.Refresh(t.Context())); !current.Desired.Roles["app"].Login {
			t.Errorf("the session has %+v", current)
		}
		session.Close()
		h.settle()
		h.wantUsers(primary, "new")
	})
}

func TestOnlyTheCopyOfASecretIsDenied(t *testing.T) {
	run(t, func(t *testing.T, h *harness, _ *fake.Agent) {
		copier := h.AddAgent("b", "pg1")
		h.commit("fleet.yaml", "clusters: {a: {env: prod}, b: {env: dev}}", "top.sls", "base: {a: [all], b: [b]}", "b.sls", "", "all.sls", "pgpillar: {users: {app: {password: '"+verifier+"'}}}")
		h.restart() // The fake store forgets the registry, as one from before it existed would have none.
		h.commit("top.sls", "base: {'*': [all]}")
		h.wantPhase("a", protocol.StateConverged)
		h.wantPhase("b", protocol.StateBlocked)
		h.wantUsers(copier)
		if err := h.r.CheckNotShared(t.Context(), h.r.Loaded("a"), "app"); err != nil {
			t.Error(err)
		}
	})
}

func TestAWaitingChangeKeepsItsSecret(t *testing.T) {
	const original, copied = "pgpillar: {users: {app: {password: '" + verifier + "'}}}", "pgpillar: {users: {copy: {password: '" + verifier + "'}}}"
	for name, disturb := range map[string]func(*harness){
		"through a typo": func(h *harness) {
			h.commit("all.sls", original)
			h.commit("b.sls", copied)
			h.commit("all.sls", "not: [valid")
		},
		"through commits that the master did not see": func(h *harness) {
			h.repo.Commit("all.sls", original)
			h.repo.Commit("b.sls", copied)
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(_ *testing.T, h *harness, primary *fake.Agent) {
				copier := h.AddAgent("b", "pg1")
				h.commit("fleet.yaml", "clusters: {a: {env: prod}, b: {env: dev}}", "top.sls", "base: {a: [all], b: [b]}", "b.sls", "")
				primary.Set(func(s *fake.AgentState) { s.Err = wire.ErrNoAnswer })
				disturb(h)
				primary.Set(func(s *fake.AgentState) { s.Err = nil })
				h.commit("all.sls", original)
				h.wantPhase("a", protocol.StateConverged)
				h.wantPhase("b", protocol.StateBlocked)
				h.wantUsers(copier)
			})
		})
	}
}

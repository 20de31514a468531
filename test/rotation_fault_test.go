package test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// beginRotation does not wait for the command.
func (r *rotating) beginRotation() {
	r.t.Cleanup(cli.Start(r.t, "pgpillar", "secret", "rotate", "a", "app", "--config", r.path("operator.yaml")).Kill)
}

func awaitSignal(t *testing.T, done <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(time.Minute):
		t.Fatalf("%s did not come", what)
	}
}

func TestAFailoverLosesAPendingPassword(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true, overlap: true, grace: 1s")
	r.replica.cutOffFrom(r.primary)
	r.beginRotation()
	awaitSQL(t, r.primary.Postgres, loginsQuery, "app_a app_b")
	r.primary.agent.Kill()
	r.primary = r.replica.takeOverFrom(r.primary)

	// The old primary may be serving still, for all that the master knows.
	r.awaitNotice("pg.1 cannot be reached")
	if login, _ := r.published(); login != "app_a" {
		t.Errorf("%s is published", login)
	}
	stop := r.keepLoggingIn()
	r.want(0, "key", "delete", "agent/a/pg.1")
	r.awaitDone("app_b")
	stop()
	r.want(0, "audit", "verify")
}

func TestAFailoverDoesNotReviveARetiredPassword(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true, overlap: true, grace: 1s")
	_, retired := r.published()
	draining := r.session(r.primary)
	r.beginRotation()
	r.awaitNotice("pg.1 still has old sessions")
	r.replica.cutOffFrom(r.primary)
	draining.Close(t.Context())
	awaitSQL(t, r.primary.Postgres, loginsQuery, "app_b")
	r.replica.wantLogins("app_a app_b")
	testbed.Eventually(t, func() error {
		if s := r.status("a"); s.Nodes[1].Held != s.Generation {
			return fmt.Errorf("the replica's agent is behind: %+v", s)
		}
		return nil
	})

	r.master.Kill()
	r.primary.agent.Kill()
	r.primary = r.replica.takeOverFrom(r.primary)
	awaitSQL(t, r.primary.Postgres, loginsQuery, "app_b")
	if r.session(r.primary); r.primary.Login("app_a", retired) == nil {
		t.Error("the retired password works")
	}
}

// A master that is paused past its lease may have a write to Vault on its way.
func TestAFormerMastersLateWriteUndoesNoRotation(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true, overlap: true, grace: 1s")
	held, late, written := make(chan struct{}), make(chan struct{}), make(chan struct{})
	r.trap.Store(new(func(point string) bool {
		switch point {
		case "before published":
			r.trap.Store(nil)
			close(held)
			select {
			case <-late:
			case <-t.Context().Done():
			}
		case "after published":
			close(written)
		}
		return false
	}))
	r.beginRotation()
	awaitSignal(t, held, "the write")
	r.master.Kill()
	r.start()
	r.awaitDone("app_b")
	r.awaitReplica()
	r.want(0, "secret", "rotate", "a", "app")
	r.awaitDone("app_a")

	close(late)
	awaitSignal(t, written, "Vault's answer")
	if login, _ := r.published(); login != "app_a" {
		t.Errorf("%s is published again", login)
	}
	r.session(r.replica)
}

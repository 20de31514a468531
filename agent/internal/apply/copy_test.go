package apply_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
)

func TestACopyNeitherMakesALedgerNorTakesOneOver(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", "CREATE ROLE kim LOGIN")
	wantRefused := func() {
		t.Helper()
		b.configure(apply.Config{IsCopy: true})
		r, before := release(t, reads), b.nextXID()
		r.Adopt.CloneOf = "other"
		_, applyErr := b.engine.Apply(t.Context(), r)
		_, endErr := b.engine.EndAccess(t.Context(), locking(r, "kim"), time.Time{})
		_, terminateErr := b.engine.TerminateSessions(t.Context(), locking(r, "kim"), nil)
		_, probeErr := b.engine.Probe(t.Context())
		for i, err := range []error{applyErr, endErr, terminateErr, probeErr, b.engine.CheckCopy(t.Context())} {
			if !errors.Is(err, apply.ErrNotACopy) {
				t.Errorf("call %d gave %v", i, err)
			}
		}
		if b.holds(kimLogsIn); b.nextXID() != before {
			t.Error("something was written")
		}
	}
	wantRefused()

	b.configure(apply.Config{})
	b.converge(release(t, "{}"))
	b.SQL("postgres", "UPDATE pgpillar.state SET cluster = 'other'")
	wantRefused()

	b.SQL("postgres", "UPDATE pgpillar.state SET cluster = 'main'")
	b.converge(release(t, reads))
	b.holds("has_table_privilege('ro', 's.t', 'select')")
}

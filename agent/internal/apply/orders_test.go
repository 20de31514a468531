package apply_test

import (
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestAStaleReleaseEndsNothingThatALaterOneKept(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	stale := release(t, "{roles: {kim: {login: true, member_of: {ro: {expires: 2020-01-01T00:00:00Z}}}}}")
	later := release(t, "{roles: {kim: {login: true, member_of: {ro: {}}}}}")
	stale.Generation, later.Generation = bundle.Generation{Epoch: 1, Counter: 1}, bundle.Generation{Epoch: 1, Counter: 2}
	b.converge(later)
	result, status := must(b.engine.RevokeOnly(t.Context(), stale))(t), must(b.engine.TerminateSessions(t.Context(), stale, nil))(t)
	if len(result.Applied)+len(status.Overdue) > 0 {
		t.Errorf("the stale release ran %s and found %q overdue", sqlOf(result.Applied), status.Overdue)
	}
}

func TestOrdersAndEventsFitALedgerOfAnyEncoding(t *testing.T) {
	t.Parallel()
	b := &bed{Postgres: testbed.StartPostgres(t), t: t}
	b.SQL("template1", "DROP DATABASE postgres; CREATE DATABASE postgres ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
	b.SQL("postgres", fixture)
	b.configure(apply.Config{})
	r := release(t, "{roles: {kim: {login: true}}}")
	r.Author = "李 😀"
	r.Orders.Locks = []states.Lock{{User: "kim", Reason: "kim’s laptop", Since: time.Now().UTC()}, {User: "李", Since: time.Now().UTC()}}
	b.converge(r)
	b.holds("NOT (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'kim')")
	if status := must(b.engine.TerminateSessions(t.Context(), r, nil))(t); len(status.Missing) != 1 {
		t.Errorf("the status gave %+v", status)
	}
	if author, reason := b.drain()[0].Data.Author, must(b.engine.Probe(t.Context()))(t).Orders.Locks[0].Reason; author != r.Author || reason != "kim’s laptop" {
		t.Errorf("read back %q and %q", author, reason)
	}
}

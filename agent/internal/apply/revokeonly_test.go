package apply_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/states"
)

func TestAPrimaryInDoubtEndsAccessAndGivesNone(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const roles = "roles: {kim: {login: true}, lee: {login: true}, max: {login: true}}"
	reading := func(expires time.Time) string {
		return "{" + roles + ", grants: {g: {to: [ro], database: t, schemas: [s], access: read, expires: '" + expires.UTC().Format(time.RFC3339) + "'}}}"
	}
	lease := states.Lease{User: "lee", Role: "rw", Since: time.Now().UTC(), Expires: time.Now().Add(time.Hour).UTC()}
	r := locking(release(t, reading(time.Now().Add(time.Hour))), "max")
	r.Orders.Leases = []states.Lease{lease}
	b.converge(r)
	b.holds("pg_has_role('lee', 'rw', 'member') AND has_table_privilege('ro', 's.t', 'select')")

	b.configure(apply.Config{Leads: func(context.Context) error { return apply.LeaderUnknownError{Reason: "in doubt"} }})
	now := time.Now().UTC()
	lease.Since, lease.Expires = now, now
	r = locking(release(t, reading(now.Add(-time.Second))), "kim")
	r.Orders.Locks = append(r.Orders.Locks, states.Lock{User: "max", Since: now, Lifted: true})
	r.Orders.Leases = []states.Lease{lease, {User: "max", Role: "own", Since: now, Expires: now.Add(time.Hour)}}
	if _, err := b.engine.Apply(t.Context(), r); !errors.Is(err, apply.ErrNotPrimary) {
		t.Errorf("an apply gave %v", err)
	}
	if server := must(b.engine.Probe(t.Context()))(t); server.Primary || !server.RevokeOnly {
		t.Errorf("the probe gives %+v", server)
	}
	ending, err := b.engine.EndAccess(t.Context(), r, time.Time{})
	b.wantClean(ending.Result, err)
	b.wantClean(b.engine.EndGrants(t.Context(), r, "t"))
	b.wantClean(b.engine.RevokeOnly(t.Context(), r))
	b.holds("NOT " + kimLogsIn + " AND NOT pg_has_role('lee', 'rw', 'member') AND NOT has_table_privilege('ro', 's.t', 'select')")
	b.holds("NOT (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'max') AND NOT pg_has_role('max', 'own', 'member')")
}

package apply_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

// holding takes addresses whose names have no dot.
func holding(t *testing.T, r bundle.Release, addresses ...string) bundle.Release {
	t.Helper()
	for _, text := range addresses {
		parts := strings.Split(text, ".")
		address := states.Address{Type: states.Type(parts[0]), Name: parts[len(parts)-1]}
		if len(parts) == 3 {
			address.Database = parts[1]
		}
		r.Orders.Holds = append(r.Orders.Holds, states.Hold{Address: address, Since: time.Now().UTC(), Until: time.Now().Add(time.Hour).UTC()})
	}
	return r
}

func TestWhatWasDeletedUnderAHoldEndsWithTheHold(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(withPassword(t, release(t, `{roles: {mid: {login: true, ensure: unmanaged, createdb: true, member_of: {ro: {}}}},
		grants: {g: {to: [mid], database: t, schemas: [s], access: write}}}`), "mid", "sesame"))
	const has = "(SELECT num_nulls(nullif(rolcreatedb, false), rolpassword, nullif(pg_has_role('mid', 'ro', 'member'), false), " +
		"nullif(has_table_privilege('mid', 's.t', 'insert'), false)) FROM pg_authid WHERE rolname = 'mid')"
	r := holding(t, release(t, "{roles: {mid: {login: true, ensure: unmanaged}}}"), "user.mid")
	b.converge(r)
	b.converge(r)
	b.holds(has + " = 0")

	r.Orders.Holds[0].Since, r.Orders.Holds[0].Until = time.Now().UTC(), time.Now().UTC()
	b.converge(r)
	b.holds(has + " = 4")
}

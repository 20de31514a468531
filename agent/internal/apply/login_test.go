package apply_test

import (
	"testing"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

// inTurn gives app two logins, of which those named are open.
func inTurn(t *testing.T, open ...string) bundle.Release {
	r := release(t, "{roles: {app: {login: true, overlap: true, turn: idle, replication: true, createdb: true}}}")
	for _, name := range states.Logins("app") {
		login := r.Desired.Roles["app"].AsLogin("app")
		login.LoginSlot, login.Password = states.Idle, &states.Password{None: true}
		r.Desired.Roles[name] = login
	}
	for _, name := range open {
		login := r.Desired.Roles[name]
		login.LoginSlot = ""
		r.Desired.Roles[name] = login
		r = withPassword(t, r, name, "for "+name)
	}
	return r
}

func TestLoginsThatTakeTurns(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const open = "(SELECT string_agg(rolname, ' ' ORDER BY rolname) FROM pg_authid WHERE rolname LIKE 'app%' AND (rolcanlogin OR rolpassword IS NOT NULL)) = "
	b.converge(inTurn(t, "app_a", "app_b"))
	b.holds(open + "'app_a app_b'\n(SELECT rolreplication AND NOT rolcreatedb FROM pg_roles WHERE rolname = 'app_a')")

	// A revoke-only run may have an outdated release, and closes nothing. Additive mode does.
	must(b.engine.RevokeOnly(t.Context(), inTurn(t, "app_a")))(t)
	b.holds(open + "'app_a app_b'")
	additive := inTurn(t, "app_b")
	additive.Mode = states.Additive
	b.converge(additive)
	b.holds(open + "'app_b'")

	// Only the user counts toward the brake.
	gone := release(t, "{}")
	if gone.BrakeLimit = 1; b.plan(gone).Brake != "" {
		t.Error(b.plan(gone).Brake)
	}
	gone.BrakeLimit = 0
	match(t, "the brake", `limit is 0: user.app$`, b.plan(gone).Brake)

	// With no release at all, a lock on one login finds the other in the catalog.
	b.converge(inTurn(t, "app_a", "app_b"))
	must(b.engine.RevokeOnly(t.Context(), bundle.Release{Cluster: "main", Orders: states.Orders{Locks: []states.Lock{{User: "app_a"}}}}))(t)
	b.holds("NOT EXISTS (SELECT FROM pg_roles WHERE rolname LIKE 'app%' AND rolcanlogin)")
}

func TestALoginThatOnlyVaultNamesIsNotCreated(t *testing.T) {
	t.Parallel()
	b, r := newBed(t), inTurn(t, "app_a")
	r.Desired.Roles["app"] = states.Role{Login: true, LoginSlot: states.Idle}
	match(t, "the problems", `user.app_a: Vault names it`, problemsOf(b.apply(r).Problems))
	b.holds("to_regrole('app_a') IS NULL")
}

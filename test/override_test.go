package test

import (
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestSeveralPoliciesAreOverriddenTogetherOrNotAtAll(t *testing.T) {
	t.Parallel()
	files := twoClusters()
	files["a.sls"] = users("legacy", "only_a")
	f := startFleet(t, files)
	a := f.addNode("a")
	const wish = "pgpillar: {users: {only_a: {createrole: yes}, legacy: {ensure: absent}}}"
	override := func(code int, policies ...string) string {
		args := []string{"override", "a", "--reason", "for the migration"}
		for _, policy := range policies {
			args = append(args, "--policy", policy)
		}
		return f.want(code, args...).String()
	}
	wantLifted := func(want int) {
		t.Helper()
		lifted := f.events(func(e audit.Event) bool { return e.Type == audit.Overridden && e.Data.Outcome == audit.Succeeded })
		if len(lifted) != want {
			t.Fatalf("want %d overrides, have %+v", want, lifted)
		}
	}

	t.Log("One policy that cannot be lifted keeps the other in place.")
	f.repo.Commit(map[string]string{"a.sls": wish, "policy/policy.yaml": "policies: {builtin.role_attributes: {level: hard-mandatory}}"})
	wantIn(t, override(3, "builtin.drops", "builtin.role_attributes"), "policy builtin.role_attributes is hard-mandatory")
	wantLifted(0)

	t.Log("So does a misspelt name.")
	f.repo.Commit(map[string]string{"policy/policy.yaml": "policies: {}"})
	wantIn(t, override(1, "builtin.drops", "builtin.typo"), `no policy "builtin.typo" blocks a`)
	wantLifted(0)
	f.await("a", protocol.StateBlocked)
	a.wantLogins("legacy only_a")

	override(0, "builtin.role_attributes", "builtin.drops", "builtin.drops")
	wantLifted(2)
	awaitSQL(t, a.Postgres, "SELECT rolcreaterole FROM pg_roles WHERE rolname = 'only_a'", "t")
	a.wantLogins("only_a")
}

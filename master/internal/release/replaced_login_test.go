package release

import (
	"maps"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

// retiring is the review of a plan that retires app_a.
func retiring(user string, role states.Role, kind pillar.SecretKind, steps ...states.Step) *Review {
	state := compile.State{Desired: states.Desired{Roles: map[string]states.Role{user: role}}, Passwords: map[string]pillar.Secret{user: {Kind: kind}}}
	steps = append(steps, states.Step{Address: states.Address{Type: states.TypeUser, Name: "app_a"}})
	return &Review{ReviewInput: ReviewInput{Candidate: &Candidate{State: &state}}, Plan: &states.Plan{Steps: steps}}
}

func TestOnlyAPasswordThatIsNotGeneratedReplacesALogin(t *testing.T) {
	for name, c := range map[string]struct {
		review *Review
		want   map[string]string
	}{
		"from Vault":   {retiring("app", states.Role{Login: true}, pillar.SecretVault), map[string]string{"app_a": "app"}},
		"renamed":      {retiring("shop", states.Role{Login: true, RenamedFrom: "app"}, pillar.SecretVault), map[string]string{"app_a": "shop"}},
		"generated":    {retiring("app", states.Role{Login: true}, pillar.SecretGenerate), nil},
		"disabled":     {retiring("app", states.Role{Login: true, Ensure: states.Disabled}, pillar.SecretVault), nil},
		"another user": {retiring("kim", states.Role{Login: true}, pillar.SecretVault), nil},
	} {
		if got := c.review.replacedLogins(); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAUserMustBeAdmittedInPlaceOfItsLogin(t *testing.T) {
	const ofLogin = "host all app_a 10.0.0.0/8 scram-sha-256\n"
	declared := states.Role{Login: true, ConnectsFrom: []hba.Source{{Address: "10.0.0.0/8", Method: hba.SCRAM}}}
	for name, c := range map[string]struct {
		rules, changed, want string
		role                 states.Role
		steps                []states.Step
		locked               bool
	}{
		"only the login":     {rules: ofLogin, want: "add `host all +app 10.0.0.0/8 scram-sha-256`"},
		"both":               {rules: "host all +app 10.0.0.0/8 md5"},
		"not loaded":         {rules: "host all +app 10.0.0.0/8 md5", changed: "pg_hba.conf", want: "it is unknown"},
		"a locked login":     {rules: ofLogin, locked: true},
		"a new group":        {rules: ofLogin + "host all +web all md5", role: states.Role{MemberOf: map[string]states.Membership{"web": {}}}},
		"a line to be added": {rules: ofLogin, role: declared, steps: []states.Step{{SQL: "-- pg_hba: add host all app 10.0.0.0/8 scram-sha-256"}}},
		"a line by hand":     {rules: ofLogin, role: declared, want: "no line admits app there"},
	} {
		catalog := protocol.Catalog{OpenDatabases: []string{"shop"}, Roles: map[string]protocol.CatalogRole{
			"app": {}, "app_a": {Login: !c.locked, MemberOf: []protocol.CatalogMembership{{Group: "app"}}},
		}}
		server := hba.Server{File: "pg_hba.conf", Rules: hba.Parse("pg_hba.conf", c.rules, 170000, nil), Changed: c.changed}
		got := retiring("app", c.role, pillar.SecretVault, c.steps...).whyNotAdmitted(server, catalog, "app_a", "app")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

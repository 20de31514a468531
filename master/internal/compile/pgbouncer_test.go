package compile

import (
	"strings"
	"testing"
)

func TestTheAuthUserIsADeclaredUserWithOneName(t *testing.T) {
	state := valid(t, "users: {auth: }\npgbouncer: {auth_user: auth}")
	if got := state.Resources[0]; state.Desired.PgBouncer.AuthUser != "auth" || got.Address.String()+string(got.After) != `pgbouncer.auth_user{"auth_user":"auth"}` {
		t.Errorf("policies see %s as %s", got.Address, got.After)
	}
	for body, want := range map[string]string{
		"pgbouncer: {auth_user: auth}":                      `role "auth" is not declared`,
		"pgbouncer: {auth_user: postgres}":                  "protected role",
		"pgbouncer: {auth_user: pg_monitor}":                "is a group",
		"pgbouncer: {auth_user: g}\ngroups: {g: }":          "is a group",
		"pgbouncer: {authuser: u}":                          `did you mean "auth_user"`,
		"databases: {d: {schemas: {pgpillar_pgbouncer: }}}": "holds PgBouncer's lookup function",

		"pgbouncer: {auth_user: u}\nusers: {u: {password: {generate: true, overlap: true}}}": "alternating logins",
	} {
		if _, err := compiled(t, body); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngot %v, want %s", body, err, want)
		}
	}
}

package apply_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
)

func TestAPlanWarnsOfANewLoginThatPgHBAKeepsOut(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", "CREATE ROLE ann LOGIN; CREATE ROLE app LOGIN; CREATE ROLE lost LOGIN; CREATE ROLE left_ro IN ROLE ro; GRANT ro TO mid; CREATE ROLE adm LOGIN CREATEROLE")
	b.LoadHBA("local all adm trust", "host all +ro 10.0.0.0/8 md5", "host t ann,app 10.1.0.0/16 md5", "host later early all md5", "local all by_peer,with_password peer")
	for state, want := range map[string]string{
		`{roles: {lost: {login: true}, idle: {login: true, ensure: disabled}, by_peer: {login: true}}}`:           `^$`,
		`{roles: {bob: {login: true, member_of: {mid: {}}}, mid: {ensure: unmanaged}}}`:                           `^$`,
		`{roles: {early: {login: true}}, databases: {later: {}}}`:                                                 `^$`,
		`{roles: {early: {login: true}}}`:                                                                         `^user.early: no line of pg_hba.conf admits it`,
		`{roles: {left_ro: {login: true}}}`:                                                                       `^user.left_ro: no line`,
		`{roles: {with_password: {login: true, password: {}}}}`:                                                   `^user.with_password: no line`,
		`{roles: {anna: {login: true, renamed_from: ann}}}`:                                                       "^user.anna: .* admits ann, and no line admits anna there; add `host t \\+anna 10.1.0.0/16 md5` above .*:5$",
		`{roles: {app: {login: true, overlap: true}, app_a: {login: true, login_of: app, member_of: {app: {}}}}}`: "^user.app_a: .* add `host t \\+app 10.1.0.0/16 md5`",
	} {
		warnings := slices.DeleteFunc(b.plan(release(t, state)).Warnings, func(text string) bool { return !strings.Contains(text, "pg_hba") })
		match(t, state, want, strings.Join(warnings, "\n"))
	}
	b.configure(apply.Config{DSN: b.DSN("postgres") + " user=adm"})
	match(t, "the warnings", `unknown whether pg_hba admits bob: .* may not read`, fmt.Sprint(b.plan(release(t, `{roles: {bob: {login: true}}}`)).Warnings))
}

func TestDoctorReportsTrustAndInvalidLines(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	match(t, "the checks", `pg_hba ok .* trust ok on a socket`, fmt.Sprint(b.engine.Examine(t.Context())))
	b.LoadHBA("host all all 10.0.0.0/8 trust", "hostssl all all all md5", "host all all 10.0.0.0/33 md5")
	if err := os.Chmod(b.Dir, 0o755); err != nil {
		t.Fatal(err)
	}
	match(t, "the checks", `pg_hba failed \S+:5 is invalid \(invalid CIDR mask in address\), so .* next start will fail[^{]*`+
		`\{ trust warning .* over TCP with no password: \S+:3 .* trust warning any system user .*:1 `, fmt.Sprint(b.engine.Examine(t.Context())))
}

package apply_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestNoVerifierIsShownAnywhere(t *testing.T) {
	t.Parallel()
	b := newBed(t, "log_statement=all", "log_min_duration_statement=0", "log_min_duration_sample=0",
		"log_transaction_sample_rate=1", "log_lock_waits=on", "deadlock_timeout=1ms", "shared_preload_libraries=pg_stat_statements")
	var log bytes.Buffer
	b.configure(apply.Config{LockTimeout: 5e6, Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	r := withPassword(t, withPassword(t, release(t, "{roles: {app: {login: true}}}"), "app", "canary"), "ro", "canary")
	// An open change to ro makes its password statement wait, and then fail.
	must(b.Connect("t").Exec(t.Context(), "BEGIN; ALTER ROLE ro CONNECTION LIMIT 1"))(t)

	plan, result := b.plan(r), b.apply(r)
	match(t, "the problems", `^group.ro: .*\[55P03\]\n$`, problemsOf(result.Problems))
	if err := b.Login("app", "canary"); err != nil {
		t.Errorf("logging in: %v", err)
	}
	match(t, "the server's log", `CREATE ROLE "app"`, b.Log())
	verifier := r.Desired.Roles["app"].Password.Verifier.Reveal()
	key := verifier[strings.LastIndex(verifier, ":")+1:]
	for place, text := range map[string]string{
		"the server's log":   b.Log(),
		"our log":            log.String(),
		"pg_stat_statements": b.SQL("t", "CREATE EXTENSION pg_stat_statements SCHEMA public; SELECT query FROM pg_stat_statements"),
		"the results":        string(must(json.Marshal([]any{plan, result, b.drain()}))(t)),
	} {
		if strings.Contains(text, key) {
			t.Errorf("%s shows the verifier", place)
		}
	}
}

func TestAPasswordIsSetOnlyWhereItDiffers(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("t", "CREATE ROLE app LOGIN PASSWORD 'right'; SET password_encryption = md5; ALTER ROLE ro PASSWORD 'old'")
	salts := must(b.engine.Salts(t.Context()))(t)
	delete(salts, secret.NewSalts)
	if len(salts) != 1 {
		t.Fatalf("got salts %v, want app's alone", salts)
	}

	unresolved := release(t, "{roles: {app: {login: true, password: {}}, ro: {password: {}}, rw: {password: {}}}}")
	match(t, "the plan", `^ALTER ROLE "ro" PASSWORD '\*+'\nALTER ROLE "rw" PASSWORD '\*+'\n$`, sqlOf(b.plan(unresolved).Steps))
	if result := b.apply(unresolved); len(result.Applied) > 0 || len(result.Problems) != 3 {
		t.Errorf("unresolved passwords gave %+v", result)
	}

	r := release(t, "{roles: {app: {login: true}}}")
	r.Desired.Roles["app"] = states.Role{Login: true, Password: &states.Password{Verifier: must(secret.NewVerifier(secret.NewText("right"), salts["app"]))(t)}}
	match(t, "the statements", "^$", sqlOf(b.converge(r).Applied))
	b.converge(withPassword(t, r, "app", "new"))
	if b.Login("app", "new") != nil || b.Login("app", "right") == nil {
		t.Error("the password did not change")
	}
}

func TestRetiringAndDisablingEndSessions(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r, sessions := release(t, "{roles: {a: {login: true}, b: {login: true}, c: {login: true}}}"), map[string]*pgx.Conn{}
	for _, role := range []string{"a", "b", "c"} {
		r = withPassword(t, r, role, "x")
	}
	b.converge(r)
	for _, role := range []string{"a", "b", "c"} {
		sessions[role] = must(pgx.Connect(t.Context(), b.DSN("t")+" password=x user="+role))(t)
		defer sessions[role].Close(t.Context())
	}
	b.converge(release(t, "{roles: {b: {login: true, ensure: disabled}, c: {login: true}}}"))
	for role, session := range sessions {
		if alive := session.Ping(t.Context()) == nil; alive != (role == "c") {
			t.Errorf("the session of %s is alive: %t", role, alive)
		}
	}
}

func TestABadConnectionStringIsNotQuoted(t *testing.T) {
	for _, dsn := range []string{"postgres://kim:hunter2@host:port/db", "password='hunter2", "password = hunter2 port=x"} {
		if _, err := apply.New(apply.Config{DSN: dsn}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", dsn, err)
		}
	}
}

func TestALesserAdministratorDoesWhatItMayAndIsToldTheRest(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("t", "CREATE ROLE admin LOGIN CREATEROLE CREATEDB PASSWORD 'x'")
	b.configure(apply.Config{DSN: b.DSN("postgres") + " user=admin password=x"})
	r := withPassword(t, release(t, `{
		roles: {app: {login: true, member_of: {readers: {}}, settings: {work_mem: [8MB], log_statement: [all]}}, readers: {}, boss: {superuser: true}},
		databases: {shop: {schemas: {sales: {}}, extensions: {hstore: {schema: sales}, dblink: {}}}, t: {comment: mine}},
		grants: {g: {to: [readers], database: shop, schemas: [sales], access: read}, h: {to: [readers], database: t, schemas: [s], access: read}}}`), "app", "one")

	match(t, "the plan's problems", "lacks CREATE on database postgres", problemsOf(b.plan(r).Problems))
	_, err := b.engine.Apply(t.Context(), r)
	match(t, "the error", "lacks CREATE on database postgres", fmt.Sprint(err))

	b.SQL("t", "GRANT CREATE ON DATABASE postgres TO admin")
	lacks := problemsOf(b.plan(r).Problems)
	match(t, "the plan's problems", `(?s)database.t: .*role "postgres".*dblink: .*SUPERUSER.*grant.h: .*role "own".*boss: .*SUPERUSER.*user.app: .*log_statement`, lacks)
	result := b.apply(r)
	if got := problemsOf(result.Problems); got != lacks || len(result.Pending) > 0 {
		t.Errorf("the apply's problems are not the plan's:\n%s%s", got, sqlOf(result.Pending))
	}
	b.holds("\\c shop\nhas_schema_privilege('app', 'sales', 'usage') AND to_regtype('sales.hstore') IS NOT NULL")
	match(t, "the warnings", "may log a verifier", strings.Join(result.Warnings, "\n"))

	match(t, "a second apply", "^$", sqlOf(b.apply(r).Applied))
	salts := must(b.engine.Salts(t.Context()))(t)
	delete(salts, secret.NewSalts)
	if len(salts) != 1 || salts["app"].Iterations != 4096 {
		t.Errorf("got salts %v", salts)
	}
	b.apply(withPassword(t, r, "app", "two"))
	if err := b.Login("app", "two"); err != nil {
		t.Errorf("logging in with the new password: %v", err)
	}
	delete(r.Desired.Roles, "app")
	b.apply(r)
	testbed.Eventually(t, b.is("NOT rolcanlogin AND NOT pg_has_role('app', 'readers', 'member') FROM pg_roles WHERE rolname = 'app'"))
	if b.hasPassword("app") {
		t.Error("the retired user has kept its password")
	}
}

func TestALesserAdministratorSendsNoVerifierThatWouldBeLogged(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("t", "CREATE ROLE admin LOGIN CREATEROLE PASSWORD 'x'; GRANT CREATE ON DATABASE postgres TO admin")
	b.configure(apply.Config{DSN: b.DSN("postgres") + " user=admin password=x"})
	r := withPassword(t, release(t, "{roles: {app: {login: true}}}"), "app", "one")
	for _, setting := range []string{"log_statement = ddl", "log_min_duration_statement = 0", "log_min_duration_sample = '20ms'", "log_transaction_sample_rate = 0.01"} {
		b.SQL("t", "ALTER ROLE admin RESET ALL; ALTER ROLE admin SET "+setting)
		match(t, "the problems", "user.app: .*would log the verifier; turn "+strings.Fields(setting)[0], problemsOf(b.apply(r).Problems))
		if b.hasPassword("app") || strings.Contains(b.Log(), "SCRAM-SHA-256$") {
			t.Fatalf("a verifier was sent under %s", setting)
		}
	}
	b.SQL("t", "ALTER ROLE admin RESET ALL; ALTER ROLE admin SET log_min_duration_statement = '1min'")
	b.converge(r)
	if b.Login("app", "one") != nil || strings.Contains(b.Log(), "SCRAM-SHA-256$") {
		t.Error("with logging off the password is not set, or is logged")
	}
}

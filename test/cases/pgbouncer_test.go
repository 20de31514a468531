package cases_test

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/internal/cli"
)

const pooledState = `pgpillar:
  users: {auth: {ensure: unmanaged}, bouncer: {}, kim: {password: kims-password}}
  databases: {fresh: {}}
  grants:
    all: {to: [ro, public], database: t, schemas: "*", access: execute}
    future: {to: rw, database: t, schemas: "*", access: execute, future_schemas: true, creators: postgres}
`

// lookupRights lists all who have a right on the lookup function or its schema, but the superuser who owns both.
const lookupRights = `SELECT string_agg(concat_ws(' ', grantee::regrole, privilege_type, nullif(is_grantable, false)), ', ' ORDER BY privilege_type)
  FROM pg_namespace n JOIN pg_proc ON pronamespace = n.oid, aclexplode(nspacl || proacl)
 WHERE nspname = 'pgpillar_pgbouncer' AND (grantee <> 10 OR nspowner <> 10 OR proowner <> 10)`

func TestTheLookupFunctionIsInstalledRepairedAndRemoved(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.SQL("postgres", fixture+`RESET ROLE; CREATE USER auth; CREATE DATABASE undeclared;
		CREATE USER boss SUPERUSER PASSWORD 'x'; CREATE USER streamer REPLICATION PASSWORD 'x'; CREATE USER rewind_user PASSWORD 'x';
		CREATE USER expired PASSWORD 'x' VALID UNTIL '2001-01-01'; CREATE ROLE closed PASSWORD 'x';`)
	apply := func(line string) {
		t.Helper()
		s.setPillar(baseState, pooledState+line)
		s.want(0, "apply", "--adopt")
		s.want(0, "plan", "--detailed-exitcode")
	}
	want := func(database, query, want string) {
		t.Helper()
		if got := s.SQL(database, query); got != want {
			t.Errorf("in %s, %s gives %q, want %q", database, query, got, want)
		}
	}
	wantOnly := func(user string, databases ...string) {
		t.Helper()
		for _, database := range databases {
			want(database, lookupRights, user+" EXECUTE, "+user+" USAGE")
			want(database, "SET ROLE "+user+"; SELECT string_agg(username || ' ' || left(verifier, 5), ', ') FROM pg_roles, pgpillar_pgbouncer.get_auth(rolname) WHERE verifier IS NOT NULL", "kim SCRAM")
		}
	}
	const line, mayConnect = "  pgbouncer: {auth_user: auth}\n", "SELECT string_agg(rolname, ' ') FROM pg_roles WHERE rolname IN ('auth', 'bouncer') AND has_database_privilege(oid, 'fresh', 'connect')"
	apply("")
	s.setPillar(baseState, pooledState+line)
	s.want(0, "plan").Says(t, "pgbouncer.auth_user", "lookup function in fresh", "CONNECT on database fresh for auth")
	apply(line)
	wantOnly("auth", "postgres", "t", "fresh")
	want("postgres", mayConnect, "auth")
	want("undeclared", lookupRights, "")

	const function = " FUNCTION pgpillar_pgbouncer.get_auth(text) "
	for _, drift := range []string{
		"ALTER" + function + "RESET search_path",
		"ALTER" + function + "OWNER TO mid",
		"ALTER SCHEMA pgpillar_pgbouncer OWNER TO mid; CREATE FUNCTION pgpillar_pgbouncer.get_auth(name) RETURNS int RETURN 1",
		"UPDATE pg_proc SET prosrc = replace(prosrc, 'NOT rolsuper', 'true') WHERE proname = 'get_auth'",
		"GRANT CREATE ON SCHEMA pgpillar_pgbouncer TO auth; REVOKE ALL ON" + function + "FROM auth",
		"GRANT ALL ON" + function + "TO auth WITH GRANT OPTION; SET ROLE auth; GRANT ALL ON" + function + "TO PUBLIC",
	} {
		s.SQL("t", drift)
		s.want(0, "apply")
		wantOnly("auth", "t")
	}

	if sls := unwrapped(cli.Want(t, 0, "import", "--dsn", s.DSN("postgres")).Stdout); !strings.Contains(sls, "pgbouncer: {auth_user: auth}") || !strings.Contains(sls, "lookup function in undeclared") || strings.Contains(sls, "pgpillar_pgbouncer") {
		t.Errorf("the import does not recognise the function:\n%s", sls)
	}

	apply("  pgbouncer: {auth_user: bouncer}\n")
	wantOnly("bouncer", "postgres", "t", "fresh")
	want("postgres", mayConnect, "bouncer")
	apply("")
	for _, database := range []string{"postgres", "t", "fresh"} {
		want(database, "SELECT to_regnamespace('pgpillar_pgbouncer')", "")
	}
	want("postgres", mayConnect+" UNION ALL SELECT datname FROM pg_database WHERE datacl::text ~ 'auth|bouncer'", "")
}

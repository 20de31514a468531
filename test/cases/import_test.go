package cases_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/test/internal/cli"
)

// importPillar makes what import prints the pillar, and holds that it describes the server exactly.
func (s server) importPillar() string {
	s.t.Helper()
	sls := cli.Want(s.t, 0, "import", "--dsn", s.DSN("postgres")).Stdout
	if strings.Contains(sls, "SCRAM-SHA-256") || strings.Contains(sls, "\ufffd") {
		s.t.Errorf("the import holds a verifier or a garbled name:\n%s", sls)
	}
	s.setPillar("", sls)
	s.want(0, "plan", "--detailed-exitcode")
	return sls
}

// adoptByImport holds that an untouched import is applied with no --adopt, and for no cause that import did not foresee.
func (s server) adoptByImport() string {
	s.t.Helper()
	sls := s.importPillar()
	if strings.Contains(unwrapped(sls), "a plan would otherwise") {
		s.t.Errorf("the description had to be corrected:\n%s", sls)
	}
	s.want(0, "apply")
	s.want(0, "plan", "--detailed-exitcode")
	return unwrapped(sls)
}

// unwrapped puts a file and its comments on one line.
func unwrapped(sls string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(sls, "\n#", " ")), " ")
}

func wantIn(t *testing.T, sls string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(sls, text) {
			t.Errorf("the import lacks %s:\n%s", text, sls)
		}
	}
}

func TestEachCasesServerIsAdoptedByItsImport(t *testing.T) {
	hasOwnServer := func(c testCase) bool { return c["setup.sql"] != "" }
	eachCase(t, hasOwnServer, func(t *testing.T, _ testCase, s server) { wantIn(t, s.adoptByImport(), " mid:") })
}

// everyRight lists the privileges and default privileges in a database.
const everyRight = `
SELECT name, grantee::regrole::text, privilege_type, is_grantable
  FROM (SELECT oid::regclass::text, coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r'::"char" END, relowner))
          FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'S')
        UNION ALL SELECT oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE oid >= 16384
        UNION ALL SELECT oid::regtype::text, coalesce(typacl, acldefault('T', typowner)) FROM pg_type WHERE oid >= 16384 AND typtype = 'd'
        UNION ALL SELECT concat_ws(' ', 'default', defaclrole::regrole, defaclnamespace::regnamespace, defaclobjtype), defaclacl FROM pg_default_acl
       ) o (name, acl), aclexplode(acl)
 ORDER BY 1, 2, 3, 4`

func TestTomorrowsTableGetsWhatItGetsOnAnUntouchedTwin(t *testing.T) {
	model, _ := newModel(t, "")
	const (
		readsAll    = "GRANT SELECT ON ALL TABLES IN SCHEMA s TO ro; "
		readsFuture = readsAll + "ALTER DEFAULT PRIVILEGES FOR ROLE own IN SCHEMA s GRANT SELECT ON TABLES TO ro; "
		midCreates  = "GRANT CREATE ON SCHEMA s TO mid; SET ROLE mid; CREATE TABLE s.of_mid(); RESET ROLE; "
		secured     = "SET ROLE own; CREATE TABLE s.p(a int) PARTITION BY LIST (a); ALTER TABLE s.p ENABLE ROW LEVEL SECURITY; " +
			`CREATE TABLE s."p*" PARTITION OF s.p FOR VALUES IN (1); RESET ROLE; `
		partition = "CREATE TABLE s.salaries PARTITION OF s.p DEFAULT"
		managed   = " ro: {} "
		unmanaged = " ro: {ensure: unmanaged} "
	)
	for name, c := range map[string]struct {
		today, tomorrow string
		reads           bool
		says            []string
	}{
		"all tables":      {today: readsAll, says: []string{managed, "objects: [t, t1, t2, t3, t4]"}},
		"all but one":     {today: readsAll + "REVOKE ALL ON s.t FROM ro", says: []string{managed, "objects: [t1, t2, t3, t4]"}},
		"all, for public": {today: "GRANT SELECT ON ALL TABLES IN SCHEMA s TO PUBLIC"},
		"all of each class": {
			today: "GRANT CONNECT ON DATABASE t TO ro; GRANT USAGE ON SCHEMA s TO ro; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA s TO ro; " +
				"GRANT SELECT, USAGE ON ALL SEQUENCES IN SCHEMA s TO ro; GRANT ALL ON ALL ROUTINES IN SCHEMA s TO ro; GRANT ALL ON TYPE s.d1, s.d2 TO ro; " +
				"REVOKE ALL ON ALL ROUTINES IN SCHEMA s FROM PUBLIC; REVOKE ALL ON TYPE s.d1, s.d2 FROM PUBLIC",
			says: []string{managed},
		},
		"names that look like patterns": {
			today: `CREATE TABLE s."s.salaries"(); CREATE TABLE s."""salaries"""(); CREATE TABLE s."sal*"(); CREATE TABLE s."s.t"(); ` +
				`GRANT SELECT ON s."s.salaries", s."""salaries""", s."sal*", s."s.t" TO ro`,
			says: []string{managed, `"s[.]salaries"`},
		},
		"defaults":                   {today: readsFuture, reads: true, says: []string{managed, "{to: ro, database: t, schemas: s, privileges: {tables: select}}"}},
		"defaults, but not a member": {today: readsFuture + "GRANT own TO mid", reads: true, says: []string{managed, "creators: own"}},
		"defaults of the owner and its member": {
			today:    readsFuture + "GRANT own TO mid; ALTER DEFAULT PRIVILEGES FOR ROLE mid IN SCHEMA s GRANT SELECT ON TABLES TO ro",
			tomorrow: "SET ROLE mid; CREATE TABLE s.salaries()", reads: true, says: []string{managed, "{to: ro, database: t, schemas: s, privileges: {tables: select}}"},
		},
		"defaults, and a table without": {today: readsFuture + "REVOKE ALL ON s.t FROM ro", reads: true, says: []string{managed, "future_only: true"}},
		"defaults of one of two creators": {
			today: midCreates + readsFuture, tomorrow: "SET ROLE mid; CREATE TABLE s.salaries()", says: []string{managed, "future_only: true"},
		},
		"defaults for the database": {today: "ALTER DEFAULT PRIVILEGES FOR ROLE own GRANT SELECT ON TABLES TO ro", reads: true, says: []string{managed, "future_schemas: true future_only: true"}},
		"defaults for the database, and all its tables": {
			today:    readsAll + "ALTER DEFAULT PRIVILEGES FOR ROLE own GRANT SELECT ON TABLES TO ro; ALTER DEFAULT PRIVILEGES FOR ROLE own GRANT USAGE ON SCHEMAS TO ro; GRANT CREATE ON DATABASE t TO own",
			tomorrow: "CREATE SCHEMA more; CREATE TABLE more.t(); CREATE TABLE s.salaries()", reads: true, says: []string{managed, "t_ro_tables:", "t_ro_future_schema:"},
		},
		"future routines are closed": {today: "ALTER DEFAULT PRIVILEGES FOR ROLE own REVOKE EXECUTE ON ROUTINES FROM PUBLIC", says: []string{"t_public_future_routines:"}},
		"defaults for public at both levels": {
			today: "ALTER DEFAULT PRIVILEGES FOR ROLE own GRANT SELECT ON TABLES TO PUBLIC; GRANT INSERT ON ALL TABLES IN SCHEMA s TO PUBLIC; " +
				"ALTER DEFAULT PRIVILEGES FOR ROLE own IN SCHEMA s GRANT INSERT ON TABLES TO PUBLIC",
			reads: true,
		},
		"partitions under row security":  {today: secured + "CREATE TABLE s.p2(); " + readsAll + "REVOKE ALL ON s.p2 FROM ro", tomorrow: partition, says: []string{managed}},
		"defaults under row security":    {today: secured + readsFuture, tomorrow: partition, reads: true, says: []string{unmanaged, "row security"}},
		"defaults of a role that passes": {today: secured + readsFuture + "ALTER ROLE ro BYPASSRLS", tomorrow: partition, reads: true, says: []string{" ro: {bypassrls: true} "}},
		"an extension's objects": {
			today: "CREATE EXTENSION pg_buffercache SCHEMA s; " + readsFuture + "GRANT ALL ON ALL ROUTINES IN SCHEMA s TO ro", reads: true,
			says: []string{managed, "pg_buffercache: {schema: s}", `"pg_buffercache_pages()"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, twin := model.startCopy(t), model.startCopy(t)
			both := func(script string) { s.SQL("postgres", script); twin.SQL("postgres", script) }
			both(fixture + `CREATE TABLE s.t1(id serial); CREATE TABLE s.t2(id serial); CREATE TABLE s.t3(); CREATE TABLE s.t4();
				CREATE FUNCTION s.f() RETURNS int RETURN 1; CREATE FUNCTION s.g() RETURNS int RETURN 1; CREATE DOMAIN s.d1 int; CREATE DOMAIN s.d2 int;
				RESET ROLE; ` + c.today)
			wantIn(t, s.adoptByImport(), c.says...)

			if c.tomorrow == "" {
				c.tomorrow = "CREATE TABLE s.salaries(id serial)"
			}
			both("\\c t\nSET ROLE own; CREATE FUNCTION s.f(int) RETURNS int RETURN 1; CREATE DOMAIN s.d3 int; ALTER TABLE s.t ADD id serial; " + c.tomorrow)
			s.want(0, "apply")
			if diff := cmp.Diff(twin.SQL("t", everyRight), s.SQL("t", everyRight)); diff != "" {
				t.Errorf("the rights differ (-twin +imported):\n%s", diff)
			}
			if reads := s.SQL("t", "SELECT has_table_privilege('ro', 's.salaries', 'select')") == "t"; reads != c.reads {
				t.Errorf("that ro reads salaries is %t", reads)
			}
		})
	}
}

func TestAnImportBuildsTheSameDatabasesOnAnotherServer(t *testing.T) {
	t.Parallel()
	source, fresh := startServer(t), startServer(t)
	source.SQL("postgres", `CREATE ROLE app LOGIN; CREATE ROLE guest LOGIN; CREATE DATABASE plain;
		CREATE DATABASE closed; REVOKE ALL ON DATABASE closed FROM PUBLIC; GRANT CONNECT ON DATABASE closed TO app;
		CREATE DATABASE half; REVOKE CONNECT ON DATABASE half FROM PUBLIC;
		CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C';
		CREATE DATABASE mixed TEMPLATE template0 LC_COLLATE 'C' LC_CTYPE 'C.utf8'`)
	if source.major() >= 15 {
		source.SQL("postgres", "CREATE DATABASE icu TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'de-DE-u-co-phonebk' LOCALE 'C'")
	}
	if source.major() >= 17 {
		source.SQL("postgres", `CREATE DATABASE builtin TEMPLATE template0 LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8' LOCALE 'C';
			CREATE DATABASE builtin_c TEMPLATE template0 LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C' LOCALE 'C.utf8'`)
	}
	// As if initdb had been given other options.
	fresh.SQL("postgres", "UPDATE pg_database SET encoding = 0, datcollate = 'POSIX', datctype = 'POSIX' WHERE datname = 'template0'")
	fresh.setPillar("", source.importPillar())
	fresh.want(0, "apply")

	const databases = `SELECT to_jsonb(d) - '{oid,datdba,datacl,datfrozenxid,datminmxid,datlastsysoid}'::text[],
		has_database_privilege('app', oid, 'connect'), has_database_privilege('guest', oid, 'connect'), has_database_privilege('guest', oid, 'temp')
		FROM pg_database d WHERE NOT datistemplate ORDER BY datname`
	if diff := cmp.Diff(source.SQL("postgres", databases), fresh.SQL("postgres", databases)); diff != "" {
		t.Errorf("the databases differ (-source +fresh):\n%s", diff)
	}
}

func TestAnImportLeavesOutWhatNoPillarCanName(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.SQL("postgres", `CREATE ROLE "zoë"; CREATE ROLE on_table; CREATE ROLE on_column; CREATE ROLE on_schema; CREATE ROLE on_sequence;
		CREATE ROLE member; CREATE ROLE configured; CREATE ROLE commented; CREATE ROLE wide; CREATE ROLE orphan; CREATE ROLE gone;
		CREATE DATABASE old TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'; CREATE DATABASE l TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C';
		SELECT '"zoë"'::regrole::oid AS zoe \gset
		\c l
		CREATE TABLE public."année"(); SELECT format('GRANT SELECT ON public."année" TO %s', :zoe::regrole) \gexec
		CREATE SCHEMA lost AUTHORIZATION gone; ALTER DEFAULT PRIVILEGES FOR ROLE gone IN SCHEMA lost GRANT SELECT ON TABLES TO orphan;
		GRANT SELECT ON public."année" TO gone; DELETE FROM pg_shdepend WHERE refobjid = 'gone'::regrole; DROP ROLE gone;
		CREATE SEQUENCE public.q; GRANT SELECT (last_value) ON public.q TO on_sequence;
		\c old
		SET client_encoding = SQL_ASCII; SET search_path = public;
		SELECT replace($$CREATE ROLE "r?" ROLE member; CREATE SCHEMA "s?"; GRANT USAGE ON SCHEMA "s?" TO on_schema; CREATE SCHEMA owned AUTHORIZATION "r?";
			CREATE TABLE "t?"(); CREATE TABLE plain(a int, "c?" int); GRANT SELECT ON "t?", plain TO on_table, wide; GRANT SELECT (a, "c?") ON plain TO on_column;
			ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO wide; COMMENT ON ROLE commented IS '?';
			ALTER ROLE configured SET app.x = '?'$$, '?', E'\351'), E'CREATE DATABASE "d\351"' \gexec`)
	wantIn(t, s.adoptByImport(),
		`role "r\xe9" is left out`, `database "d\xe9" is left out`, `schema "s\xe9" in database "old" is left out`,
		`object "t\xe9" in database "old" is left out`, `column "c\xe9" in database "old" is left out`, "the comment on group.commented is left out",
		"on_table: {ensure: unmanaged}", "on_column: {ensure: unmanaged}", "on_schema: {ensure: unmanaged}", "on_sequence: {ensure: unmanaged}",
		"member: {ensure: unmanaged}", "configured: {ensure: unmanaged}", "orphan: {ensure: unmanaged}",
		"commented: {}", "wide: {}", "zoë: {}", "owned: {}", "lost: {}", "to: zoë database: l schemas: public objects: année", "objects: plain")
}

func TestAnImportIsSplitIntoAFileForEachDatabase(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.SQL("postgres", `CREATE ROLE app LOGIN; CREATE DATABASE "Shop.v2"; CREATE DATABASE "shop/v2"; CREATE DATABASE init;
		GRANT CREATE ON DATABASE "Shop.v2" TO app; GRANT CREATE ON TABLESPACE pg_default TO app`)
	out := filepath.Join(s.pillar, "existing")
	cli.Want(t, 0, "import", "--dsn", s.DSN("postgres"), "--out", out)
	cli.WriteTree(t, s.pillar, map[string]string{"top.sls": "base: {'*': [existing]}"})
	s.want(0, "apply")
	for name, want := range map[string]string{
		"roles.sls": "app_tablespaces:", "databases/shop_v2.sls": "Shop_v2_app_database:", "databases/shop_v2_2.sls": "shop/v2:", "databases/init.sls": "init:",
	} {
		text, err := os.ReadFile(filepath.Join(out, name))
		if err != nil {
			t.Fatal(err)
		}
		wantIn(t, string(text), want)
	}
	wantIn(t, cli.Want(t, 1, "import", "--dsn", s.DSN("postgres"), "--out", out).Stderr, "nothing is overwritten")
}

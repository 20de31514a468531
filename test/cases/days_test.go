package cases_test

import (
	"fmt"
	"strings"
	"testing"
)

// day applies a pillar, and holds that nothing is left to do.
func (s server) day(state string) {
	s.t.Helper()
	s.setPillar("", "pgpillar:\n"+state)
	s.want(0, "apply", "--adopt")
	s.want(0, "plan", "--detailed-exitcode")
}

func (s server) wantSQL(database, query, want string) {
	s.t.Helper()
	if got := s.SQL(database, query); got != want {
		s.t.Errorf("%s\ngives %q, want %q", query, got, want)
	}
}

func TestFutureOnlyKeepsWhatNewTablesGotAndNothingElse(t *testing.T) {
	t.Parallel()
	for _, ensure := range []string{"present", "unmanaged"} {
		s := startServer(t)
		s.SQL("postgres", fixture)
		base := "  groups: {own: {}, ro: {ensure: " + ensure + "}}\n  databases: {t: {}}\n"
		grant := func(label string) string {
			return base + "  grants: {" + label + ": {to: ro, database: t, schemas: s, access: read, future_only: true}}"
		}
		const readable = "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 's'::regnamespace AND has_table_privilege('ro', oid, 'select')"
		s.day(grant("later"))
		s.wantSQL("t", readable, "")

		s.SQL("t", "SET ROLE own; CREATE TABLE s.new(); GRANT SELECT ON s.t TO ro")
		s.day(grant("relabelled"))
		byHand := map[string]string{"unmanaged": "t"}[ensure]
		s.wantSQL("t", readable, strings.TrimSpace("new "+byHand))

		s.day(base)
		s.wantSQL("t", readable, byHand)
		s.wantSQL("t", "SELECT count(*) FROM pg_default_acl", "0")
	}
}

func TestARevertedRenameMakesNothingEmpty(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	world := func(name, keys string) string {
		return fmt.Sprintf("  groups: {%[1]s: {%[2]s}}\n  databases: {%[1]s: {schemas: {%[1]s: {owner: %[1]s, %[2]s}}, %[2]s}}", name, keys)
	}
	s.day(world("one", ""))
	s.SQL("one", "CREATE TABLE one.kept()")
	s.day(world("two", "renamed_from: one"))

	s.setPillar("", "pgpillar:\n"+world("one", ""))
	for range 2 {
		if said := s.want(1, "apply").String(); strings.Count(said, "add `renamed_from: two`") < 3 {
			t.Errorf("the role, the database and the schema are not all refused:\n%s", said)
		}
	}
	s.wantSQL("two", "SELECT to_regrole('one'), to_regnamespace('one'), (SELECT count(*) FROM pg_database WHERE datname = 'one')", "||0")

	s.day(world("one", "renamed_from: two"))
	s.day(world("one", ""))
	s.wantSQL("one", "SELECT 'one.kept'::regclass, to_regrole('two')", "one.kept|")
}

func TestAPublicationEndsWithItsDatabasesLine(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.SQL("postgres", fixture+"RESET ROLE; CREATE PUBLICATION by_hand; CREATE PUBLICATION handed_over")
	s.day("  groups: {own: {}}\n  databases: {t: {publications: {cdc: {tables: s.t, publish: insert}, handed_over: {ensure: unmanaged}}}}")
	s.SQL("t", "ALTER PUBLICATION cdc RENAME TO hidden")
	s.day("  groups: {own: {}}")
	s.wantSQL("t", "SELECT string_agg(pubname, ' ' ORDER BY pubname) FROM pg_publication", "by_hand handed_over")
}

func TestFutureOnlyKeepsWhatTheFirstTableOfASchemaGot(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.SQL("postgres", fixture+"DROP TABLE s.t")
	const later = "  groups: {own: {}, ro: {}}\n  databases: {t: {}}\n  grants:\n    later: {to: ro, database: t, schemas: s, access: read, future_only: true}\n"
	s.day(later + "    for_now: {to: ro, database: t, schemas: s, access: read}")
	s.SQL("t", "SET ROLE own; CREATE TABLE s.first()")
	s.day(later)
	s.wantSQL("t", "SELECT has_table_privilege('ro', 's.first', 'select')", "t")
}

func TestFutureOnlyKnowsAnOlderTableThatHasMoved(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.SQL("postgres", fixture+"RESET ROLE; CREATE SCHEMA other AUTHORIZATION own; CREATE TABLE other.old()")
	const later = "  groups: {own: {}, ro: {}}\n  databases: {t: {}}\n  grants: {later: {to: ro, database: t, schemas: [s, other], access: read, future_only: true}}"
	s.day(later)
	s.SQL("t", "GRANT SELECT ON other.old TO ro; ALTER TABLE other.old SET SCHEMA s")
	s.day(later)
	s.wantSQL("t", "SELECT has_table_privilege('ro', 's.old', 'select')", "f")
}

func TestAnExceptedTableStaysOutWhenItsSchemaIsRenamed(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.SQL("postgres", fixture)
	world := func(schema, keys string) string {
		return fmt.Sprintf("  groups: {own: {}, ro: {}}\n  databases: {t: {schemas: {%[1]s: {%[2]s}}}}\n"+
			"  grants: {reads: {to: ro, database: t, schemas: %[1]s, except: %[1]s.t, access: read}}", schema, keys)
	}
	s.day(world("s", ""))
	s.SQL("t", "ALTER TABLE s.t RENAME TO archive; CREATE TABLE s.t()")
	for _, keys := range []string{"renamed_from: s", ""} {
		s.day(world("fresh", keys))
		s.wantSQL("t", "SELECT has_table_privilege('ro', 'fresh.archive', 'select')", "f")
	}
}

func TestARenamedTableStaysPublishedWhenItsSchemaIsRenamed(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.SQL("postgres", fixture)
	const world = "  databases: {t: {schemas: {%[1]s: {%[2]s}}, publications: {cdc: {tables: %[1]s.t, publish: insert}}}}"
	s.day(fmt.Sprintf(world, "s", ""))
	s.SQL("t", "ALTER TABLE s.t RENAME TO moved")
	s.day(fmt.Sprintf(world, "fresh", "renamed_from: s"))
	s.wantSQL("t", "SELECT schemaname, tablename FROM pg_publication_tables", "fresh|moved")
}

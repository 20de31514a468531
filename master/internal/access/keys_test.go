package access_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

func (s *story) catalog() protocol.Catalog {
	return fake.Must(s.engine.ReadCatalog(s.t.Context(), protocol.CatalogRequest{}))
}

func (s *story) forecast(sls string) []protocol.AccessChange {
	next := fake.Must(compile.Cluster(fake.Must(pillar.ParseYAML("s.sls", []byte("pgpillar:\n"+sls)))))
	return fake.Must(access.Change{Before: s.Pillar.Desired, After: next.Desired, Now: time.Now()}.Effects(s.catalog()))
}

func sentences(changes []protocol.AccessChange) (lines []string) {
	for _, change := range changes {
		lines = append(lines, change.String())
	}
	return lines
}

// change releases a pillar, and wants both the forecast and the server to show these changes.
func (s *story) change(t *testing.T, commit, sls string, want ...string) {
	t.Helper()
	before, forecast := s.catalog(), s.forecast(sls)
	s.release(commit, sls)
	if diff := cmp.Diff(access.Compare(before, s.catalog()), forecast); diff != "" {
		t.Errorf("%s (-the server +the forecast):\n%s", commit, diff)
	}
	wantLines(t, commit, sentences(forecast), want...)
}

func newStory(t *testing.T, settings ...string) *story {
	t.Helper()
	b := newBed(t, settings...)
	return &story{bed: b, Cluster: b.cluster()}
}

func TestPublicationsInThePillar(t *testing.T) {
	t.Parallel()
	s := newStory(t, "wal_level=logical")
	sls := func(replication bool, publications string) string {
		return fmt.Sprintf("  users: {cdc: {replication: %t}, kim: }\n  databases:\n    d:\n      schemas: {app: }\n      publications: {%s}\n", replication, publications) +
			"  grants: {in: {to: [cdc, kim], database: d, privileges: {database: connect}}}"
	}
	s.release("start", sls(true, ""))
	s.SQL("d", `SET search_path = app; CREATE TABLE a (); CREATE TABLE b (); CREATE TABLE kid () INHERITS (b);
		CREATE TABLE pay (x int) PARTITION BY LIST (x); CREATE TABLE pay_1 PARTITION OF pay DEFAULT;
		SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', t) FROM unnest('{a, b, kid, pay, pay_1}'::text[]) t \gexec`)
	s.change(t, "new", sls(true, "p: {tables: [app.a]}"), "cdc gains SELECT on table a in d.app, through publication p")
	s.change(t, "more", sls(true, "p: {tables: [app.a, app.pay]}"), "cdc gains SELECT on 2 tables in d.app, through publication p")
	wantLines(t, "the first table", s.origins("app.a"), "cdc, released:2:start, released:6:new = released:6:new")
	wantLines(t, "a partition of the second", s.origins("app.pay_1"), "cdc, released:2:start, released:6:more = released:6:more")
	s.change(t, "a parent", sls(true, "p: {tables: [app.a, app.b]}"),
		"cdc gains SELECT on table b in d.app, through publication p", "cdc loses SELECT on 2 tables in d.app, through publication p")
	s.change(t, "no reader", sls(false, "p: {tables: [app.a]}"), "cdc loses SELECT on 2 tables in d.app, through publication p")
	s.change(t, "all", sls(true, "p: {tables: [app.a]}, q: {all_tables: true}"),
		"cdc gains SELECT on table a in d.app, through publication p", "cdc gains SELECT on 4 tables in d.app, through publication q")
	s.change(t, "deleted", sls(true, ""), "cdc loses SELECT on table a in d.app, through publication p", "cdc loses SELECT on 4 tables in d.app, through publication q")

	s.SQL("d", "CREATE PUBLICATION theirs FOR TABLE ONLY app.b")
	s.change(t, "unmanaged", sls(true, "theirs: {ensure: unmanaged, tables: [app.a]}"), "cdc gains SELECT on table a in d.app, through publication theirs")
	wantLines(t, "added by hand", s.origins("app.b"), "cdc, released:2:all, not in the pillar:0: = not in the pillar:0:")
	s.change(t, "forgotten", sls(true, ""))
}

func TestFutureOnlyExplainsAndKeepsOnlyWhatDefaultsGave(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	const base = "  users: {kim: }\n  databases: {d: {owner: postgres, schemas: {app: }}}\n"
	const future = base + "  grants: {later: {to: kim, database: d, schemas: app, access: read, future_only: true}}"
	s.release("start", base)
	s.SQL("d", "CREATE TABLE app.old ()")
	s.change(t, "future", future)
	s.SQL("d", "CREATE TABLE app.new (); GRANT SELECT ON app.old TO kim")
	wantLines(t, "a new table", s.origins("app.new"), "kim, released:4:future = released:4:future")
	wantLines(t, "an old one", s.origins("app.old"), "kim, not in the pillar:0: = not in the pillar:0:")
	s.change(t, "again", future, "kim loses SELECT on table old in d.app")
	s.SQL("d", "CREATE ROLE other; ALTER TABLE app.new OWNER TO other")
	s.change(t, "with another owner", future)
	s.change(t, "deleted", base, "kim loses SELECT on table new in d.app")
	s.change(t, "for all", strings.Replace(future, "true", "false", 1), "kim gains SELECT on 2 tables in d.app")
	s.change(t, "narrowed", future, "kim loses SELECT on 2 tables in d.app")
	s.change(t, "deleted again", base)

	const everywhere = base + "  grants: {later: {to: kim, database: d, schemas: '*', access: read, future_only: true, future_schemas: true}}"
	s.change(t, "everywhere", everywhere)
	s.SQL("d", "CREATE SCHEMA fresh; CREATE TABLE fresh.t ()")
	wantLines(t, "in a new schema", s.origins("fresh.t"), "kim, released:4:everywhere = released:4:everywhere")
	s.change(t, "everywhere again", everywhere)
	s.change(t, "execute", base+"  grants: {calls: {to: kim, database: d, schemas: '*', access: execute}}", "kim loses SELECT on table t in d.fresh")
}

func TestOwnsObjectsMovesTheOwnersAccess(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	const sls = "  users: {kim: , lee: }\n  grants: {use: {to: [kim, lee], database: d, schemas: app, privileges: {database: connect, schema: usage}}}\n  databases: {d: {schemas: {app: {owner: kim, owns_objects: %t}}}}"
	s.release("start", fmt.Sprintf(sls, false))
	s.SQL("d", "CREATE TABLE app.t (); ALTER TABLE app.t OWNER TO lee; CREATE VIEW app.stays AS SELECT 1; ALTER VIEW app.stays OWNER TO lee")
	all := "SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER"
	if s.version >= 170000 {
		all += ", MAINTAIN"
	}
	s.change(t, "owns", fmt.Sprintf(sls, true), "kim gains "+all+" on table t in d.app", "lee loses "+all+" on table t in d.app")
	wantLines(t, "the new owner", s.origins("app.t"), "kim, released:4:owns = released:4:owns")
}

func TestARenameChangesNoAccessAndNoOrigin(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.release("start", `  users: {ann: {member_of: ro}, lee: }
  groups: {ro: }
  databases: {c: {schemas: {old: }}}
  grants: {reads: {to: ro, database: c, schemas: old, access: read}}`)
	s.SQL("c", "CREATE TABLE old.t ()")
	const renamed = `  users: {anna: {renamed_from: ann, member_of: readers}, lee: {%s}}
  groups: {readers: {renamed_from: ro}}
  databases: {d: {renamed_from: c, schemas: {app: {renamed_from: old}}}}
  grants: {reads: {to: readers, database: d, schemas: app, access: read}}`
	wantLines(t, "renames alone", sentences(s.forecast(fmt.Sprintf(renamed, ""))))
	sls := fmt.Sprintf(renamed, "member_of: readers")
	wantLines(t, "with a new member", sentences(s.forecast(sls)), "lee gains SELECT on table t in d.app, through readers")
	s.release("renamed", sls)
	wantLines(t, "the origins", s.origins("app.t"), "anna, released:2:start, released:5:start = released:2:start", "lee, released:2:renamed, released:5:start = released:2:renamed")
	s.change(t, "afterwards", sls)
}

func TestPrivilegesOutsideSchemas(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.SQL("postgres", "CREATE DATABASE d; CREATE ROLE stray LOGIN")
	s.SQL("d", `CREATE FOREIGN DATA WRAPPER w; CREATE SERVER billing FOREIGN DATA WRAPPER w; CREATE SERVER other FOREIGN DATA WRAPPER w;
		GRANT USAGE ON FOREIGN SERVER billing TO stray; CREATE TABLE public.billing ()`)
	sls := `  users: {kim: {member_of: etl}}
  groups: {etl: }
  databases: {d: }
  grants:
    remote: {to: etl, database: d, objects: "bill*", privileges: {foreign_servers: usage}}
    space: {to: kim, objects: "*default", privileges: {tablespaces: create}, expires: 2999-01-01}
`
	want := []string{"kim  tablespaces pg_default [CREATE] released:7", "etl d foreign_servers billing [USAGE] released:6", "stray d foreign_servers billing [USAGE] not in the pillar:0"}
	if s.version >= 150000 {
		sls += "    logs: {to: etl, objects: log_statement, privileges: {parameters: all}}"
		want = slices.Insert(want, 1, "etl  parameters log_statement [SET ALTER SYSTEM] released:8")
	}
	s.release("start", "  databases: {d: }")
	s.change(t, "one", sls)
	var rows []string
	for r := range s.Review(t.Context()).Rows {
		if r.Kind == protocol.RowPrivilege {
			rows = append(rows, fmt.Sprintf("%s %s %s %s %s %s:%d", r.Role, r.Database, r.Class, r.Object, r.Rights, r.Origin.Status, r.Origin.Line))
		}
	}
	wantLines(t, "the report", rows, want...)

	for _, c := range []struct {
		class          states.Class
		database, name string
		want           string
	}{
		{states.ClassForeignServers, "d", "billing", "[membership etl > grant billing]"},
		{states.ClassForeignServers, "d", "other", "[]"},
		{states.ClassLanguages, "d", "plpgsql", "[public plpgsql]"},
		{states.ClassTablespaces, "", "pg_default", "[grant pg_default]"},
		{states.ClassLanguages, "d", "c", `[]there is no trusted language "c"`},
		{states.ClassParameters, "", "work_mem", `[]there is no grant on parameter "work_mem"`},
		{states.ClassTablespaces, "d", "pg_default", "[]a tablespace belongs to no database, so name none"},
	} {
		answer := s.WhoCan(t.Context(), protocol.WhoCanRequest{Class: c.class, Database: c.database, Table: c.name, Privilege: c.class.Privileges()[0]})
		wantLines(t, c.name, []string{fmt.Sprint(outline(answer, "kim")) + answer.Error}, c.want)
	}
}

package access_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func (b *bed) whoCan(table string) protocol.TableAccess {
	return b.cluster().WhoCan(b.t.Context(), protocol.WhoCanRequest{Database: "postgres", Table: table, Privilege: "SELECT"})
}

// outline has a line for each path of a role.
func outline(answer protocol.TableAccess, role string) (lines []string) {
	for _, path := range answer.Paths {
		var parts []string
		for _, step := range path.Steps {
			parts = append(parts, strings.Join(append([]string{string(step.Kind), step.To}, step.Columns...), " "))
		}
		if path.Role == role {
			lines = append(lines, strings.Join(slices.Concat([]string{strings.Join(parts, " > ")}, path.Blocked, path.Caveats), " ! "))
		}
	}
	return lines
}

func wantLines(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestWhoCan(t *testing.T) {
	t.Parallel()
	b := newBed(t)

	t.Run("each path is listed, with what blocks or limits it", func(t *testing.T) {
		b.SQL("postgres", `CREATE ROLE keeper LOGIN; CREATE ROLE readers; CREATE ROLE red IN ROLE readers; CREATE ROLE blue IN ROLE readers;
			CREATE ROLE twice LOGIN IN ROLE red, blue; CREATE ROLE setter LOGIN NOINHERIT IN ROLE red; CREATE ROLE outsider LOGIN;
			CREATE ROLE late LOGIN BYPASSRLS VALID UNTIL '2001-02-03Z' IN ROLE pg_read_all_data; CREATE ROLE viewer LOGIN;
			CREATE SCHEMA s AUTHORIZATION keeper; CREATE TABLE s.t (a int, b int); ALTER TABLE s.t OWNER TO keeper, ENABLE ROW LEVEL SECURITY;
			REVOKE SELECT ON s.t FROM keeper; GRANT USAGE ON SCHEMA s TO readers; GRANT SELECT ON s.t TO readers; GRANT SELECT (b) ON s.t TO outsider;
			CREATE VIEW public.v AS TABLE s.t; CREATE MATERIALIZED VIEW public.m AS TABLE public.v WITH NO DATA;
			CREATE VIEW public.broken AS TABLE s.t; ALTER VIEW public.broken OWNER TO keeper; GRANT SELECT ON public.v, public.m, public.broken TO viewer`)
		answer := b.whoCan("s.t")
		const limited = " ! row security on s.t limits the rows"
		for role, want := range map[string][]string{
			"twice":    {"membership blue > membership readers > grant s.t" + limited, "membership red > membership readers > grant s.t" + limited},
			"setter":   {"set_role red > membership readers > grant s.t" + limited},
			"readers":  {"grant s.t ! cannot log in" + limited},
			"outsider": {"column_grant s.t b ! no USAGE on schema s" + limited},
			"late":     {"membership pg_read_all_data > predefined_role s.t ! its password expired on 2001-02-03, but other ways of logging in still work"},
			"keeper": {
				"owner s.t ! the owner has revoked its own SELECT",
				"owner public.broken > view s.t ! view public.broken works as keeper, which lacks SELECT on s.t",
			},
			"viewer": {
				"grant public.v > view s.t",
				"grant public.broken > view s.t ! view public.broken works as keeper, which lacks SELECT on s.t",
				"grant public.m > materialized_view public.v > view s.t ! public.m is not populated",
			},
		} {
			wantLines(t, role, outline(answer, role), want...)
		}
		wantLines(t, "caveats", answer.Caveats, "keeper can grant SELECT on s.t, as its owner")
	})

	t.Run("what the catalog cannot settle is a caveat", func(t *testing.T) {
		b.SQL("postgres", `CREATE TABLE public.c (a int); CREATE ROLE c_readers; GRANT SELECT ON public.c TO c_readers;
			CREATE ROLE maker LOGIN CREATEROLE; CREATE ROLE copier LOGIN REPLICATION; CREATE ROLE shell LOGIN IN ROLE pg_execute_server_program;
			CREATE FUNCTION public.peek(int) RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1';
			CREATE FUNCTION public.harmless() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1'; ALTER FUNCTION public.harmless OWNER TO maker;
			CREATE TABLE public.inbox (a int); CREATE RULE r AS ON INSERT TO public.inbox DO ALSO SELECT a FROM public.c`)
		power := "maker can join any role but a superuser, by CREATEROLE"
		if b.version >= 160000 {
			power = "maker can grant c_readers to anyone, by ADMIN"
			b.SQL("postgres", "GRANT c_readers TO maker WITH ADMIN true, INHERIT false, SET false")
		}
		got := b.whoCan("public.c").Caveats
		want := []string{
			power, "copier can copy all data, by REPLICATION", "shell can reach the server's files, by pg_execute_server_program",
			"a rule on public.inbox touches public.c with the rights of postgres",
			"SECURITY DEFINER routine public.peek(integer) runs as postgres, which has SELECT; it can be called by public",
		}
		wantLines(t, "caveats", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
	})

	t.Run("names are found as typed, quoted or folded", func(t *testing.T) {
		b.SQL("postgres", `CREATE SCHEMA "a.b"; CREATE SCHEMA a; CREATE TABLE "a.b".c (); CREATE TABLE a."b.c" ();
			CREATE TABLE a."Mixed" (); CREATE TABLE a.mixed (); CREATE TABLE a."x""; --é" ()`)
		for typed, want := range map[string]string{
			`"a.b".c`: `"a.b".c`, `a."b.c"`: `a."b.c"`, `a.b.c`: `a.b.c could be a."b.c" or "a.b".c; write it as one of these`,
			`a.Mixed`: `a."Mixed"`, `A.MIXED`: `a.mixed`, `a.x"; --é`: `a."x""; --é"`, `a."x""; --é"`: `a."x""; --é"`,
			`a."MIXED"`: `there is no table or view a."MIXED" in database "postgres"; did you mean a."Mixed"?`,
			`mixed`:     `name a database, and the table with its schema, as in public.mixed`, "pg_catalog.pg_authid": "pg_catalog.pg_authid",
		} {
			if answer := b.whoCan(typed); answer.Table+answer.Error != want {
				t.Errorf("%s gives %s%s, want %s", typed, answer.Table, answer.Error, want)
			}
		}
	})

	t.Run("views that read each other end in an answer", func(t *testing.T) {
		b.SQL("postgres", "CREATE VIEW public.hen AS SELECT 1 AS a; CREATE VIEW public.egg AS TABLE public.hen; CREATE OR REPLACE VIEW public.hen AS TABLE public.egg")
		wantLines(t, "postgres", outline(b.whoCan("public.hen"), "postgres")[:1], "superuser public.hen ! public.hen is defined by itself")
	})

	t.Run("a dense graph gives a bounded list that hides no grant", func(t *testing.T) {
		script := "CREATE TABLE public.d (); CREATE ROLE g0; CREATE ROLE zealot LOGIN IN ROLE g0; GRANT SELECT ON public.d TO g0, zealot;"
		for i, groups := 1, "g0"; i < 60; i++ {
			script += fmt.Sprintf("CREATE ROLE g%d IN ROLE %s; GRANT g%[1]d TO zealot;", i, groups)
			groups += fmt.Sprint(", g", i)
		}
		b.SQL("postgres", script)
		answer := b.whoCan("public.d")
		lines := outline(answer, "zealot")
		if len(lines) != 20 || lines[0] != "membership g0 > grant public.d" || lines[19] != "grant public.d" || !answer.Paths[len(answer.Paths)-1].Truncated {
			t.Errorf("of 2^59 paths, these are listed: %q", lines)
		}
	})
}

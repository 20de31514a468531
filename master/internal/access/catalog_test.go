package access_test

import (
	"fmt"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

func TestUnusualCatalogsAreReadRight(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", `CREATE ROLE "zoë" LOGIN; CREATE ROLE ann LOGIN; CREATE ROLE gone; SELECT '"zoë"'::regrole::oid AS zoe \gset
		CREATE DATABASE old TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'; CREATE DATABASE l TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C';
		SET search_path = public; CREATE TABLE lost(); ALTER TABLE lost OWNER TO gone; GRANT SELECT ON lost TO ann;
		DELETE FROM pg_shdepend WHERE refobjid = 'gone'::regrole; DROP ROLE gone;
		CREATE SEQUENCE q; GRANT SELECT (last_value) ON q TO ann;
		CREATE VIEW a AS SELECT 1 x; CREATE VIEW b AS TABLE a; CREATE OR REPLACE VIEW a AS TABLE b; GRANT SELECT, INSERT ON a TO ann;
		\c l
		CREATE TABLE public."année"(); SELECT format('GRANT SELECT ON public."année" TO %s', :zoe::regrole) \gexec
		\c old
		SET client_encoding = SQL_ASCII;
		SELECT replace('CREATE ROLE "r?" LOGIN; CREATE TABLE public."t?"(); GRANT SELECT ON public."t?" TO "r?"', '?', E'\351'), E'CREATE DATABASE "d\351"' \gexec`)
	for _, c := range []struct {
		database, table string
		privilege       states.Privilege
		role, want      string
	}{
		{"l", "public.année", "SELECT", "zoë", `grant public."année"`},
		{"old", `public.t\xe9`, "SELECT", `r\xe9`, `grant public."t\xe9"`},
		{"postgres", "public.lost", "SELECT", "ann", "grant public.lost"},
		{"postgres", "public.q", "SELECT", "ann", "column_grant public.q last_value"},
		{"postgres", "public.a", "SELECT", "ann", "grant public.a ! public.a is defined by itself"},
		{"postgres", "public.a", "INSERT", "ann", "grant public.a ! public.a cannot be written to"},
	} {
		answer := b.cluster().WhoCan(t.Context(), protocol.WhoCanRequest{Database: c.database, Table: c.table, Privilege: c.privilege})
		wantLines(t, c.table+answer.Error, outline(answer, c.role), c.want)
	}
	answer := b.cluster().WhoCan(t.Context(), protocol.WhoCanRequest{Database: "postgres", Table: "public.q", Privilege: "DELETE"})
	wantLines(t, "another class's privilege", []string{answer.Error}, `"DELETE" is not a privilege on a sequence; choose one of SELECT USAGE UPDATE`)

	review := b.cluster().Review(t.Context())
	got := review.Errors
	for r := range review.Rows {
		if r.Kind == protocol.RowAccess && r.Role != "postgres" {
			got = append(got, fmt.Sprint(r.Role, " ", r.Database, " ", r.Tables))
		}
	}
	wantLines(t, "the report", got, "ann postgres [a]", "ann postgres [lost]", `r\xe9 old [t\xe9]`, "zoë l [année]")
}

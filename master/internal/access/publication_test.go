package access_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// streamed is all that a login gets from the slot, by a plain or a replication connection, and as itself or as role rep.
func (b *bed) streamed(login string) (data []byte) {
	const peek = `SELECT encode(data, 'escape') FROM pg_logical_slot_peek_binary_changes('slot', NULL, NULL, 'proto_version', '1',
		'publication_names', (SELECT string_agg(pubname, ',') FROM pg_publication))`
	for _, mode := range []string{"", " replication=database"} {
		conn, err := pgconn.Connect(b.t.Context(), b.DSN("d")+" user="+login+mode)
		if err != nil {
			continue
		}
		for _, sql := range []string{peek, "SET ROLE rep; " + peek} {
			results, _ := conn.Exec(b.t.Context(), sql).ReadAll() // A refusal gives no rows.
			for _, result := range results {
				data = append(data, bytes.Join(slices.Concat(result.Rows...), nil)...)
			}
		}
		_ = conn.Close(b.t.Context())
	}
	return data
}

func (b *bed) whoCanIn(database, table string) protocol.TableAccess {
	return b.cluster().WhoCan(b.t.Context(), protocol.WhoCanRequest{Database: database, Table: table, Privilege: "SELECT"})
}

func TestAPublicationsReadersAreThoseWhoReallyGetItsRows(t *testing.T) {
	t.Parallel()
	b := newBed(t, "wal_level=logical")
	b.SQL("postgres", `CREATE DATABASE d; REVOKE CONNECT ON DATABASE d FROM PUBLIC; CREATE ROLE rep REPLICATION; CREATE ROLE team IN ROLE rep;
		CREATE ROLE own LOGIN REPLICATION; CREATE ROLE limited LOGIN REPLICATION CONNECTION LIMIT 0; CREATE ROLE outside LOGIN REPLICATION;
		CREATE ROLE setter LOGIN IN ROLE team; CREATE ROLE shut LOGIN CONNECTION LIMIT 0 IN ROLE team; CREATE ROLE plain LOGIN; CREATE ROLE heir LOGIN;
		GRANT CONNECT ON DATABASE d TO own, limited, setter, shut, plain, heir`)
	if b.version >= 160000 {
		b.SQL("postgres", "GRANT rep TO heir WITH SET false")
	}
	b.SQL("d", `CREATE SCHEMA s; CREATE SCHEMA o; SET search_path = s; CREATE TABLE t (a text, b int); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
		CREATE TABLE pay (a text) PARTITION BY LIST (a); CREATE TABLE o.pay_1 PARTITION OF pay DEFAULT;
		CREATE TABLE base (a text); CREATE TABLE o.kid () INHERITS (base); CREATE UNLOGGED TABLE fast (a text);
		SELECT pg_create_logical_replication_slot('slot', 'pgoutput')`)
	// Each table, and the leaves whose rows it shows.
	tables := map[string][]string{
		"s.t": {"s.t"}, "s.pay": {"o.pay_1"}, "o.pay_1": {"o.pay_1"}, "s.base": {"s.base", "o.kid"}, "o.kid": {"o.kid"}, "s.fast": {"s.fast"},
	}
	forms := []string{"TABLE s.t", "TABLE s.pay", "TABLE o.pay_1", "TABLE ONLY s.base", "TABLE o.kid", "ALL TABLES", "ALL TABLES WITH (publish = 'truncate')",
		"TABLE s.pay WITH (publish_via_partition_root)"}
	if b.version >= 150000 {
		forms = append(forms, "TABLES IN SCHEMA s", "TABLES IN SCHEMA o")
	}
	reads := 0
	for _, form := range forms {
		script := "DROP PUBLICATION IF EXISTS p; CREATE PUBLICATION p FOR " + form + "; SELECT pg_replication_slot_advance('slot', pg_current_wal_lsn()); SET synchronous_commit = on;"
		for _, leaf := range []string{"s.fast", "s.t", "o.pay_1", "s.base", "o.kid"} {
			script += fmt.Sprintf("INSERT INTO %s VALUES ('<%[1]s>');", leaf)
		}
		b.SQL("d", script)
		cluster := b.frozen(protocol.CatalogRequest{Database: "d"})
		for _, login := range []string{"postgres", "own", "limited", "outside", "setter", "shut", "plain", "heir"} {
			data := b.streamed(login)
			for table, leaves := range tables {
				answer := cluster.WhoCan(t.Context(), protocol.WhoCanRequest{Database: "d", Table: table, Privilege: "SELECT"})
				listed := slices.ContainsFunc(answer.Paths, func(p protocol.Path) bool {
					return p.Role == login && p.Blocked == nil && slices.ContainsFunc(p.Steps, func(s protocol.Step) bool { return s.Kind == protocol.StepPublication && s.From == "p" })
				})
				if got := slices.ContainsFunc(leaves, func(leaf string) bool { return bytes.Contains(data, []byte("<"+leaf+">")) }); got != listed {
					t.Errorf("FOR %s: %s gets rows of %s: %t, but is listed: %t", form, login, table, got, listed)
				} else if got {
					reads++
				}
			}
		}
	}
	if reads == 0 {
		t.Error("nobody read anything")
	}

	b.SQL("d", "DROP PUBLICATION p; CREATE PUBLICATION p FOR TABLE s.pay WITH (publish = 'insert, delete'); CREATE PUBLICATION empty")
	const changes = " ! it shows rows as they change (insert, delete), and row security does not apply"
	answer := b.whoCanIn("d", "o.pay_1")
	wantLines(t, "setter", outline(answer, "setter"), "membership team > set_role rep > replication  > publication s.pay > parent o.pay_1"+changes)
	wantLines(t, "outside", outline(answer, "outside"), "replication  > publication s.pay > parent o.pay_1 ! no CONNECT on database d"+changes)
	if !slices.Contains(answer.Caveats, "limited, outside, own can copy all data, by REPLICATION") {
		t.Errorf("the caveats are %q", answer.Caveats)
	}
	var rows []string
	for r := range b.cluster().Review(t.Context()).Rows {
		if r.Kind == protocol.RowPublication || r.Kind == protocol.RowAccess && r.Role == "setter" {
			rows = append(rows, fmt.Sprint(r.Kind, " ", r.Object, r.Role, " ", r.Schema, r.Tables, r.Rights, r.Readers))
		}
	}
	const readers = "[limited own postgres setter]"
	wantLines(t, "the report", rows, "publication empty [] [INSERT UPDATE DELETE TRUNCATE] "+readers, "publication p o[pay_1] [INSERT DELETE] "+readers,
		"publication p s[pay] [INSERT DELETE] "+readers, "access setter o[pay_1] [SELECT] []", "access setter s[pay] [SELECT] []")

	if b.version >= 150000 {
		b.SQL("d", "CREATE PUBLICATION part FOR TABLE s.t (b) WHERE (b > 0) WITH (publish = 'insert')")
		wantLines(t, "some columns and rows", outline(b.whoCanIn("d", "s.t"), "own"),
			"replication  > publication s.t b ! it shows rows as they change (insert), and row security does not apply ! a row filter of the publication limits the rows")
	}
}

func TestAPublicationIsBlockedWithoutLogicalDecoding(t *testing.T) {
	t.Parallel()
	b := newBed(t, "wal_level=replica")
	b.SQL("postgres", "CREATE ROLE own LOGIN REPLICATION; CREATE TABLE public.t (); CREATE PUBLICATION p FOR TABLE public.t WITH (publish = 'truncate')")
	wantLines(t, "own", outline(b.whoCan("public.t"), "own"), "replication  > publication public.t ! wal_level is replica, not logical ! publication p publishes no rows")
}

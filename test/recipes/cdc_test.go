package recipes_test

import (
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/internal/cli"
)

// pg_recvlogical stands in for Debezium: both create a slot and stream from it over the replication protocol.
func TestChangeDataCaptureStreamsThePublishedTable(t *testing.T) {
	t.Parallel()
	r := readRecipe(t, "Change data capture")
	pillar, connector, exception := r.nextFile(), properties(r.next("properties")), r.nextFile()
	c := startProd(t, "wal_level=logical")
	c.createInvoices()
	c.as("orders_migrator", "orders").can("CREATE TABLE cards (number text)")
	c.wantBlocked(pillar, "builtin.role_attributes")
	c.apply(exception)
	c.wantEmptyPlan()

	debezium := c.as("debezium", "orders")
	slot := func(args ...string) string {
		return succeeds(t, debezium.command("pg_recvlogical", append([]string{"--dbname", "orders", "--slot", "debezium", "--no-loop"}, args...)...))
	}
	slot("--create-slot", "--plugin", connector["plugin.name"])
	debezium.reads("BEGIN; LOCK invoices IN ACCESS SHARE MODE; SELECT note FROM invoices; COMMIT", "first invoice")
	end := c.as("orders_app", "orders").can(`INSERT INTO cards VALUES ('card number');
		INSERT INTO invoices (note) VALUES ('second invoice');
		UPDATE invoices SET note = 'corrected invoice' WHERE id = 1;
		SELECT pg_current_wal_lsn()`)
	changes := slot("--start", "--endpos", end, "--file", "-", "--option", "proto_version=1", "--option", "publication_names="+connector["publication.name"])
	cli.Result{Stdout: changes}.Says(t, "second invoice", "corrected invoice")
	if strings.Contains(changes, "card number") {
		t.Errorf("the stream has a table that is not published: %q", changes)
	}

	debezium.cannot("TABLE cards", "permission denied for table cards")
	debezium.cannot("DELETE FROM invoices", "permission denied for table invoices")
	debezium.cannot("CREATE PUBLICATION mine", "permission denied for database orders")
	debezium.cannot("ALTER PUBLICATION cdc ADD TABLE cards", "must be owner of publication")

	c.as("orders_migrator", "orders").can("ALTER TABLE invoices RENAME TO bills")
	c.apply()
	debezium.reads("SELECT tablename FROM pg_publication_tables", "bills")
	c.as("orders_migrator", "orders").can("CREATE TABLE invoices(id int PRIMARY KEY)")
	c.apply()
	debezium.reads("SELECT tablename FROM pg_publication_tables", "invoices")

	c.remove(pillar.name)
	c.apply()
	debezium.cannot("SELECT", "password authentication failed")
	if left := c.SQL("orders", "SELECT pubname FROM pg_publication UNION ALL SELECT 'slot ' || slot_name FROM pg_replication_slots"); left != "slot debezium" {
		t.Errorf("want only the slot to stay, got %q", left)
	}
}

func properties(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[key] = value
	}
	return values
}

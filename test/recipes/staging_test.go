package recipes_test

import (
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

// startProdWithData has the backup users, and objects of several kinds for a restore to bring along.
func startProdWithData(t *testing.T) *cluster {
	t.Helper()
	backup := borrowRecipe(t, "Backup")
	users, _, exceptions := backup.nextFile(), backup.next("sh"), backup.nextFile()
	c := newCluster(t, prod, testbed.StartPostgres(t), testbed.StartVault(t))
	c.apply(users, exceptions)
	c.createInvoices()
	c.as("orders_migrator", "orders").can(`CREATE TYPE state AS ENUM ('open');
		CREATE VIEW notes AS SELECT note FROM invoices;
		CREATE MATERIALIZED VIEW amounts AS SELECT amount FROM invoices;
		CREATE FUNCTION definer() RETURNS name SECURITY DEFINER LANGUAGE sql RETURN current_user`)
	return c
}

// wantOwnLogins wants staging's users to work on the data of prod, and prod's passwords to fail.
func (c *cluster) wantOwnLogins(source *cluster) {
	c.t.Helper()
	c.wantEmptyPlan()
	app, migrator := c.as("orders_app", "orders"), c.as("orders_migrator", "orders")
	app.reads("SELECT note, definer() FROM notes", "first invoice|orders_owner")
	app.reads("INSERT INTO invoices (amount) VALUES (2); SELECT revenue()", "42")
	migrator.can(`ALTER TABLE invoices ADD COLUMN paid bool; ALTER TYPE state ADD VALUE 'paid'; REFRESH MATERIALIZED VIEW amounts;
		DROP VIEW notes; DROP FUNCTION revenue; CREATE TABLE newer AS SELECT 1`)
	app.reads("TABLE newer", "1")
	for _, user := range []string{"orders_app", "orders_migrator", "backup", "base_backup"} {
		source.as(user, "orders").on(c).cannot("SELECT", "password authentication failed")
	}
}

func TestADumpOfProdIsRepairedInStaging(t *testing.T) {
	t.Parallel()
	script := readRecipe(t, "Restoring prod into staging").next("sh")
	source := startProdWithData(t)
	c := newCluster(t, staging, testbed.StartPostgres(t), source.vault)
	c.apply()

	restore := shell(t, t.TempDir(), script, source.as("backup", "orders"))
	restore.Env = append(restore.Env, "PROD="+source.Dir, "STAGING="+c.Dir)
	succeeds(t, restore)
	c.as("orders_app", "orders").cannot("TABLE orders.invoices", "permission denied")

	c.apply()
	c.wantOwnLogins(source)
}

func TestACopyOfProdLosesItsPasswordsWhenItIsAdopted(t *testing.T) {
	t.Parallel()
	source := startProdWithData(t)
	source.Stop()
	c := newCluster(t, staging, source.StartCopy(t), source.vault)

	c.pgpillar(exitBlocked, "apply").Says(t, prod, "--adopt")
	source.as("orders_app", "orders").on(c).reads("SELECT revenue()", "40")

	c.pgpillar(0, "apply", "--adopt")
	c.wantOwnLogins(source)
}

package recipes_test

import (
	"path/filepath"
	"testing"

	"github.com/pgpillar/pgpillar/test/internal/cli"
)

func TestBackupsHoldRowsThatRowSecurityHides(t *testing.T) {
	t.Parallel()
	r := readRecipe(t, "Backup")
	users, script, exceptions := r.nextFile(), r.next("sh"), r.nextFile()
	c := startProd(t)
	c.wantBlocked(users, "builtin.role_attributes", "builtin.role_memberships")
	c.apply(exceptions)
	c.allowReplication()
	c.createInvoices()
	c.as("orders_migrator", "orders").can("ALTER TABLE invoices ENABLE ROW LEVEL SECURITY")
	app, backup, base := c.as("orders_app", "orders"), c.as("backup", "orders"), c.as("base_backup", "orders")
	app.reads("SELECT count(*) FROM invoices", "0")

	dir := t.TempDir()
	succeeds(t, shell(t, dir, script, backup, base))
	restored := succeeds(t, backup.command("pg_restore", "--file", "-", filepath.Join(dir, "orders.dump")))
	cli.Result{Stdout: restored}.Says(t, "first invoice")
	succeeds(t, base.command("pg_verifybackup", filepath.Join(dir, "base")))

	backup.cannot("DELETE FROM invoices", "permission denied for table invoices")
	base.cannot("SELECT", `permission denied for database "orders"`)
	fails(t, backup.command("pg_basebackup", "--pgdata", filepath.Join(dir, "other")), "to start")
	backup.reads("SELECT left(rolpassword, 5) FROM pg_authid WHERE rolname = 'orders_app'", "SCRAM")

	object := app.can("SELECT lo_create(0)")
	fails(t, backup.command("pg_dump"), "permission denied for large object")
	app.can("SELECT lo_unlink(" + object + ")")

	c.apply(users.without(t, ", bypassrls: true"))
	fails(t, backup.command("pg_dump"), "row-level security")
}

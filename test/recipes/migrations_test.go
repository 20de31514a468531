package recipes_test

import "testing"

// createInvoices runs the page's migration, and adds an invoice of 40 as the service.
func (c *cluster) createInvoices() {
	c.t.Helper()
	c.as("orders_migrator", "orders").can(borrowRecipe(c.t, "Migrations").next("sql"))
	c.as("orders_app", "orders").can("INSERT INTO invoices (amount, note) VALUES (40, 'first invoice')")
}

func TestTheServiceUsesWhatAMigrationCreates(t *testing.T) {
	t.Parallel()
	c := startProd(t)
	c.createInvoices()

	app := c.as("orders_app", "orders")
	app.reads("UPDATE invoices SET amount = 42; SELECT revenue()", "42")
	app.cannot("CREATE TABLE mine ()", "permission denied for schema orders")
	app.cannot("ALTER TABLE invoices DROP COLUMN note", "must be owner")
	app.cannot("TRUNCATE invoices", "permission denied for table invoices")
	c.as("orders_migrator", "orders").cannot("CREATE ROLE mine", "permission denied to create role")
}

func TestAMigrationsGrantStaysOnlyIfItIsDeclared(t *testing.T) {
	t.Parallel()
	r := readRecipe(t, "Migrations")
	migration, declared := r.next("sql"), r.nextFile()
	c := startProd(t)
	c.apply(declared).Says(t, "revenue()")
	migrator, analyst := c.as("orders_migrator", "orders"), c.as("analyst", "orders")
	const call, denied = "SELECT revenue()", "permission denied for function revenue"

	migrator.can(migration + "CREATE FUNCTION other() RETURNS int LANGUAGE sql RETURN 1; INSERT INTO invoices (amount) VALUES (40)")
	c.wantEmptyPlan()
	analyst.reads(call, "40")
	analyst.cannot("SELECT other()", "permission denied for function other")

	c.apply(declared.without(t, `objects: "revenue()", `))
	migrator.can("CREATE FUNCTION newer() RETURNS int LANGUAGE sql RETURN 2")
	analyst.reads("SELECT other() + newer()", "3")

	c.apply(declared.before(t, "  grants:"))
	analyst.cannot(call, denied)
	migrator.can("GRANT EXECUTE ON FUNCTION revenue() TO orders_ro")
	analyst.reads(call, "40")
	c.apply()
	analyst.cannot(call, denied)

	c.apply(declared)
	analyst.reads(call, "40")
}

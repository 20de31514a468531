package recipes_test

import "testing"

func TestAnApplicationIsRemovedInSteps(t *testing.T) {
	t.Parallel()
	r := readRecipe(t, "Removing an application")
	original, disabled, absent := borrowRecipe(t, "Recipes").nextFile(), r.nextFile(), r.nextFile()
	c := startProd(t)
	c.apply(billing())
	c.createInvoices()
	app, migrator := c.as("orders_app", "orders"), c.as("orders_migrator", "orders")
	session := app.connect()

	c.apply(disabled)
	if session.Ping(t.Context()) == nil {
		t.Error("the service's session is still open")
	}
	app.cannot("SELECT", "not permitted to log in")
	migrator.cannot("SELECT", "not permitted to log in")

	c.apply(original)
	app.reads("SELECT revenue()", "40")

	c.remove(original.name)
	c.apply()
	app.cannot("SELECT", "password authentication failed")

	c.apply(original)
	app.cannot("SELECT", "password authentication failed")
	app, migrator = c.as("orders_app", "orders"), c.as("orders_migrator", "orders")
	app.reads("SELECT revenue()", "40")
	migrator.can("ALTER TABLE invoices ADD COLUMN paid bool")
	c.remove(original.name)
	c.apply()

	c.wantBlocked(absent, "builtin.drops")
	if note := c.SQL("orders", "SELECT note FROM orders.invoices"); note != "first invoice" {
		t.Fatalf("before the drop, the data is %q", note)
	}
	c.pgpillar(0, "apply", "--override", "orders has ended")
	if left := c.SQL("postgres", "SELECT rolname FROM pg_roles WHERE rolname ~ 'orders' UNION SELECT datname FROM pg_database WHERE datname ~ 'orders'"); left != "" {
		t.Errorf("these were not dropped:\n%s", left)
	}

	c.remove(absent.name)
	for _, user := range []string{app.user, migrator.user} {
		must(t, c.vault.Client.KVv2("secret").DeleteMetadata(t.Context(), "pdb/"+prod+"/"+user))
	}
	c.apply()
	c.wantEmptyPlan()
	c.as("billing_migrator", "billing").can("CREATE TABLE payments ()")

	// The name is free again, and the old password is of no use.
	c.apply(original)
	c.as("orders_app", "orders").cannot("TABLE invoices", "does not exist")
	app.cannot("SELECT", "password authentication failed")
}

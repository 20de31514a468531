package recipes_test

import (
	"fmt"
	"testing"
)

func TestTheServiceReadsAForeignTable(t *testing.T) {
	t.Parallel()
	r := readRecipe(t, "postgres_fdw")
	pillar, byTheDBA, migration, policy := r.nextFile(), r.next("sql"), r.next("sql"), r.nextFile()
	c := startProd(t)
	c.wantBlocked(pillar, "builtin.extensions")
	c.apply(policy).Says(t, "grant.billing_server")
	c.as("billing_migrator", "billing").can("CREATE TABLE payments AS SELECT 40 AS amount")

	c.SQL("orders", fmt.Sprintf("\\set host '%s'\n\\set password '%s'\n%s", c.Dir, c.password("billing_remote"), byTheDBA))
	migrator, app := c.as("orders_migrator", "orders"), c.as("orders_app", "orders")
	migrator.cannot(migration, "permission denied for foreign server billing")
	c.apply()
	migrator.can(migration)
	c.wantEmptyPlan()

	app.reads("SELECT amount FROM payments", "40")
	app.cannot("DELETE FROM payments", "remote SQL command: DELETE FROM billing.payments")
	app.reads("SELECT count(umoptions) FROM pg_user_mappings", "0")
	c.as("orders_app", "billing").cannot("SELECT", `permission denied for database "billing"`)
	migrator.cannot("CREATE SERVER mine FOREIGN DATA WRAPPER postgres_fdw", "permission denied for foreign-data wrapper")
}

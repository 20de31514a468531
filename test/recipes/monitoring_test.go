package recipes_test

import "testing"

// billing is a second app.
func billing() file { return file{"billing.sls", "pgpillar: {apps: {billing: }}"} }

func TestMonitoringSeesEveryDatabaseAndNoTable(t *testing.T) {
	t.Parallel()
	c := startProd(t)
	c.apply(readRecipe(t, "Monitoring").nextFile())
	c.apply(billing())

	for _, app := range []string{"orders", "billing"} {
		c.as(app+"_migrator", app).can("CREATE TABLE secrets (id int)")
		_, err := c.as(app+"_app", app).connect().Exec(t.Context(), "SELECT 'at work'")
		must(t, err)

		monitor := c.as("monitor", app)
		monitor.reads("SELECT query FROM pg_stat_activity WHERE usename = '"+app+"_app'", "SELECT 'at work'")
		monitor.reads("SELECT relname FROM pg_stat_user_tables", "secrets")
		monitor.cannot("TABLE "+app+".secrets", "permission denied for schema "+app)
	}
	c.as("monitor", "postgres").cannot("TABLE pgpillar.state", "permission denied for schema pgpillar")
}

package recipes_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestPgauditLogsOneUsersStatements(t *testing.T) {
	t.Parallel()
	testbed.NeedsServer(t)
	shared := succeeds(t, exec.Command(filepath.Join(binDir(t), "pg_config"), "--sharedir"))
	if _, err := os.Stat(filepath.Join(shared, "extension", "pgaudit.control")); err != nil {
		testbed.Missing(t, err)
	}
	r := readRecipe(t, "pgaudit")
	// With the class role, pgaudit would also log the statements that set passwords.
	c := startProd(t, "shared_preload_libraries=pgaudit", "pgaudit.log=role", "log_line_prefix=%u ")
	c.createInvoices()
	c.wantBlocked(r.nextFile(), "builtin.superuser_settings")
	c.apply(r.nextFile())
	c.wantEmptyPlan()

	anna := c.as("anna", "orders")
	anna.cannot("SET pgaudit.log = none", "permission denied to set parameter")
	anna.cannot("ALTER ROLE anna RESET pgaudit.log", "permission denied to set parameter")
	anna.can("ALTER ROLE anna RESET ALL")
	anna.can("SELECT note FROM invoices; UPDATE invoices SET amount = 0; CREATE TEMP TABLE notes ()")

	log := c.Log()
	for _, want := range []string{"anna .*AUDIT: .*READ,SELECT.*SELECT note FROM invoices", "anna .*AUDIT: .*WRITE,UPDATE", "anna .*AUDIT: .*DDL,CREATE TABLE", "postgres .*AUDIT: .*CREATE ROLE"} {
		if !regexp.MustCompile(want).MatchString(log) {
			t.Errorf("the log lacks %q:\n%s", want, log)
		}
	}
	for _, unwanted := range []string{"first invoice", "SCRAM-SHA-256$", "PASSWORD", anna.password} {
		if strings.Contains(log, unwanted) {
			t.Errorf("the log has %q:\n%s", unwanted, log)
		}
	}
}

package apply

import (
	"context"
	"fmt"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/checkup"
)

// Examine says what is wrong with the server, the session's rights and the ledger. It writes nothing.
func (e *Engine) Examine(ctx context.Context) (checks checkup.List) {
	c, err := e.dial(ctx)
	if err != nil {
		checks.Fail("postgresql", strings.Join(strings.Fields(err.Error()), " "), e.suggestFix(err))
		return checks
	}
	defer c.close()
	role := "primary"
	if c.standby {
		role = "replica"
	}
	checks.Pass("postgresql", fmt.Sprintf("%d.%d, %s", c.version/10000, c.version%10000, role))
	c.examineLogin(&checks)
	c.examineLedger(&checks)
	return append(checks, c.examineHBA(ctx)...)
}

// suggestFix also reads the server's message, because all login failures have the same SQLSTATE.
func (e *Engine) suggestFix(err error) string {
	role, text := e.template.User, err.Error()
	switch state := sqlState(err); {
	case state == "28000" && strings.Contains(text, "does not exist"):
		return fmt.Sprintf("on the leader, run: CREATE ROLE %q LOGIN SUPERUSER", role)
	case state == "28000" && strings.Contains(text, "not permitted to log in"):
		return fmt.Sprintf("on the leader, run: ALTER ROLE %q LOGIN", role)
	case state == "28000" && strings.Contains(text, "Peer authentication"):
		return fmt.Sprintf("peer authentication needs the system user to be called %s; name the right role in `dsn`, or map the two in pg_ident.conf", role)
	case strings.HasPrefix(state, "28"):
		return "let `dsn` use the socket, and " + addPeerRule(role)
	case strings.Contains(text, "permission denied") && state == "":
		return "give the agent's user access to the socket's folder, or add /var/run/postgresql to unix_socket_directories"
	case strings.Contains(text, "failed to connect"):
		return "start PostgreSQL; if it runs, check the host and port in `dsn`, or in patroni.yml"
	}
	return ""
}

func addPeerRule(role string) string {
	return fmt.Sprintf("add `local all %s peer` above the existing rules: in Patroni's postgresql.pg_hba list if it has one, and otherwise in pg_hba.conf. "+
		"Do not start a new list, because Patroni replaces the whole file with it; see step 2 of docs/install.md", role)
}

func (c *cluster) examineLogin(checks *checkup.List) {
	switch {
	case c.template.Password != "":
		checks.Warn("login", "a password for "+c.admin+" is stored on the node", "use the socket with no password; before that, "+addPeerRule(c.admin))
	case strings.HasPrefix(c.template.Host, "/"):
		checks.Pass("login", c.admin+", over the socket and with no password")
	default:
		checks.Pass("login", c.admin+", over TCP and with no password")
	}
	if c.superuser {
		checks.Pass("superuser", c.admin+" is a superuser")
	} else {
		checks.Warn("superuser", c.admin+" is not a superuser, so it cannot notice a changed password, and some changes will be refused", fmt.Sprintf("on the leader, run: ALTER ROLE %q SUPERUSER", c.admin))
	}
}

func (c *cluster) examineLedger(checks *checkup.List) {
	switch refusal := c.checkRelease(bundle.Release{Cluster: c.config.Cluster}); {
	case c.head.Lacks != "":
		checks.Fail("ledger", c.missingRight(), "grant that, or make it a superuser")
	case refusal != nil:
		checks.Fail("ledger", refusal.Reason, "")
	case !c.head.Exists:
		checks.Pass("ledger", "none yet; the first apply makes it")
	case c.head.Commit == "":
		checks.Pass("ledger", "no release is recorded yet")
	default:
		checks.Pass("ledger", fmt.Sprintf("commit %.8s", c.head.Commit))
	}
	const fix = "the agent sends them when it reaches the master and the audit trail has room; its log says why it cannot"
	switch found := fmt.Sprintf("events waiting in the ledger: %d; changes stop at %d", c.head.Backlog, c.config.MaxBacklog); {
	case c.head.Backlog >= c.config.MaxBacklog:
		checks.Fail("backlog", found, fix)
	case c.head.Backlog > c.config.MaxBacklog/2:
		checks.Warn("backlog", found, fix)
	default:
		checks.Pass("backlog", found)
	}
}

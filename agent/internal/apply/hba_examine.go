package apply

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

func (c *cluster) examineHBA(ctx context.Context) checkup.List {
	server, err := c.readHBA(ctx)
	if err != nil {
		server.Unread = err.Error()
	}
	return hbaChecks(server, c.hasPrivateSocket(ctx))
}

// hasPrivateSocket tells whether the server has one socket, in a folder that only its owner can enter.
func (c *cluster) hasPrivateSocket(ctx context.Context) bool {
	var folders string
	err := c.visit(ctx, states.LedgerDatabase, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT current_setting('unix_socket_directories')").Scan(&folders)
	})
	if err != nil || strings.Contains(folders, ",") || !strings.HasPrefix(c.template.Host, "/") {
		return false
	}
	folder, err := os.Stat(c.template.Host)
	return err == nil && folder.Mode()&0o011 == 0
}

func hbaChecks(server hba.Server, privateSocket bool) (checks checkup.List) {
	const name, fixFile = "pg_hba", "fix it before any restart or failover; if Patroni has a pg_hba list, fix it there"
	switch {
	case server.Denied:
		checks.Warn(name, server.Unread, "until the agent's role is one, rotations do not check that the next login is admitted")
	case server.Unread != "":
		checks.Fail(name, server.Unread, fixFile)
	case len(server.Invalid) > 0:
		for _, rule := range server.Invalid {
			checks.Fail(name, fmt.Sprintf("%s is invalid (%s), so reloads are ignored and the next start will fail", rule.Place(), rule.Fault), fixFile)
		}
	case len(server.Rules) == 0:
		checks.Fail(name, server.File+" has no rules, so reloads are ignored and the next start will fail", fixFile)
	case server.Changed != "":
		checks.Warn(name, server.Doubt(), "")
	default:
		checks.Pass(name, server.File+" is valid and loaded")
	}
	var overTCP, onSocket []string
	for _, rule := range server.Rules {
		if text := fmt.Sprintf("%s (%s)", rule.Place(), rule); rule.Method == hba.Trust && rule.Type == hba.Local {
			onSocket = append(onSocket, text)
		} else if rule.Method == hba.Trust && !asksForCertificate(rule) {
			overTCP = append(overTCP, text)
		}
	}
	if overTCP != nil {
		checks.Warn("trust", "anyone at these addresses can log in over TCP with no password: "+strings.Join(overTCP, ", "), "change these first, to scram-sha-256 or cert")
	}
	if onSocket != nil && privateSocket {
		checks.Pass("trust", "on a socket that only its folder's owner can reach: "+strings.Join(onSocket, ", "))
	} else if onSocket != nil {
		checks.Warn("trust", "any system user who can reach the socket can log in with no password: "+strings.Join(onSocket, ", "), "use peer")
	}
	return checks
}

// asksForCertificate is true of what is the same as the method cert.
func asksForCertificate(rule hba.Rule) bool {
	return strings.Contains(strings.Join(rule.Options, " "), "clientcert=verify-full")
}

package apply

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/catalog"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

//go:embed logins.sql
var loginsQuery string

// ReadLogins reads what decides whether a user and its logins can connect. It writes nothing, and works on a standby.
func (e *Engine) ReadLogins(ctx context.Context, user string) (found protocol.Logins, _ error) {
	c, err := e.dial(ctx)
	if err != nil {
		return found, err
	}
	defer c.close()
	var passwords map[string]string
	err = c.visit(ctx, states.LedgerDatabase, func(conn *pgx.Conn) error {
		err := conn.QueryRow(ctx, loginsQuery, user, states.Logins(user)).Scan(&found)
		if err == nil && c.readsVerifiers {
			passwords, err = catalog.Passwords(ctx, conn)
		}
		return err
	})
	if err != nil {
		return found, fmt.Errorf("reading the roles: %w", err)
	}
	for name, role := range found.Roles {
		role.Password = passwords[name]
		found.Roles[name] = role
	}
	found.HBA, err = c.readHBA(ctx)
	return found, err
}

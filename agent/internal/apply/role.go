package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// The row that came with creating a role makes nobody a member. A lesser administrator is not told of passwords.
const lookUpSQL = `SELECT rolcanlogin,
       EXISTS (SELECT FROM pg_auth_members m WHERE roleid = r.oid AND NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}'),
       EXISTS (SELECT FROM pg_stat_activity WHERE usesysid = r.oid)
  FROM pg_roles r WHERE rolname = $1::text`

// LookUpRole tells what kind of role a lock would apply to. A role that cannot log in is still a user if the ledger knows it as one,
// or if it has no members and has a password or a session.
func (e *Engine) LookUpRole(ctx context.Context, name string) (kind protocol.RoleKind, err error) {
	err = e.withSharedSession(ctx, func(ctx context.Context, c *cluster, conn *pgx.Conn) error {
		var login, hasMembers, connected, hasPassword, known bool
		err := conn.QueryRow(ctx, lookUpSQL, name).Scan(&login, &hasMembers, &connected)
		if err == nil && c.readsVerifiers {
			err = conn.QueryRow(ctx, "SELECT rolpassword IS NOT NULL FROM pg_authid WHERE rolname = $1::text", name).Scan(&hasPassword)
		}
		if err == nil && c.head.Usable() {
			err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pgpillar.managed WHERE type = 'user' AND name = $1)", name).Scan(&known)
		}
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			kind, err = protocol.KindMissing, nil
		case slices.Contains(c.protected, name):
			kind = protocol.KindProtected
		case login, known, slices.Contains(c.head.LockedLogins, name), !hasMembers && (hasPassword || connected):
			kind = protocol.KindUser
		default:
			kind = protocol.KindGroup
		}
		return err
	})
	return kind, err
}

// A lesser administrator is not told when a session began, and counts it. Nor is it told the port.
const sessionsSQL = `SELECT coalesce(client_port, 0) FROM pg_stat_activity
 WHERE usename = $1 AND leader_pid IS NULL AND ($2 OR backend_start < $3 IS NOT FALSE)`

// Session is a connection to PostgreSQL. ClientPort is -1 on a Unix socket, and 0 if it is not known.
type Session struct {
	Role       string
	ClientPort int
}

// Sessions lists those on this node that each role began before its instant, or all if that is zero.
func (e *Engine) Sessions(ctx context.Context, before map[string]time.Time) (sessions []Session, err error) {
	err = e.withSharedSession(ctx, func(ctx context.Context, _ *cluster, conn *pgx.Conn) error {
		for role, instant := range before {
			session := Session{Role: role}
			rows, _ := conn.Query(ctx, sessionsSQL, role, instant.IsZero(), instant)
			if _, err := pgx.ForEachRow(rows, []any{&session.ClientPort}, func() error {
				sessions = append(sessions, session)
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	})
	return sessions, err
}

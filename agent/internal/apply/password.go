package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/states"
)

const insufficientPrivilege = "42501"

// visitSilently gives a session whose statements reach neither the server's log
// nor its views. It serves passwords only, and ends with them.
func (c *cluster) visitSilently(ctx context.Context, database string, use func(*pgx.Conn) error) error {
	return c.visitOnce(ctx, database, func(conn *pgx.Conn) error {
		for _, setting := range []string{
			"log_statement = none",
			"log_min_error_statement = panic",
			"log_min_duration_statement = -1",
			"log_min_duration_sample = -1",
			"log_transaction_sample_rate = 0",
			"log_min_messages = panic",
			"debug_print_parse = off",
			"track_activities = off",
			"pg_stat_statements.track_utility = off",
			"pgaudit.log = none",
		} {
			// A lesser administrator sets what it may, and its plan has warned of the rest.
			if _, err := conn.Exec(ctx, "SET "+setting); err != nil && (c.superuser || sqlState(err) != insufficientPrivilege) {
				return fmt.Errorf("keeping the password out of the server's log: %w", err)
			}
		}
		return use(conn)
	})
}

func (t *transaction) stampPasswords(ctx context.Context) error {
	if t.batches[0].Kind != states.Confidential {
		return nil
	}
	passwords := map[string]states.Password{}
	for _, statement := range t.statements {
		role := statement.Step.Address.Name
		passwords[role] = *t.release.Desired.Roles[role].Password
	}
	return t.write(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		err := ledger.TimePasswords(ctx, conn, slices.Collect(maps.Keys(passwords)))
		if err != nil || t.readsVerifiers {
			return err
		}
		return ledger.Stamp(ctx, conn, passwords)
	})
}

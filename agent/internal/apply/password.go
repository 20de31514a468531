package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

const insufficientPrivilege = "42501"

// visitWithoutLogging gives a session whose statements reach neither the server's log
// nor its views. It serves passwords only, and ends with them.
func (c *cluster) visitWithoutLogging(ctx context.Context, database string, use func(*pgx.Conn) error) error {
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
			// A lesser administrator sets what it may, and its plan has no verifier that the rest would log.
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
		passwords[statement.Step.Address.Name] = statement.Password
	}
	return t.write(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		err := ledger.TimePasswords(ctx, conn, slices.Collect(maps.Keys(passwords)))
		if err != nil || t.readsVerifiers {
			return err
		}
		return ledger.Stamp(ctx, conn, passwords)
	})
}

// Salts gives the salt of each role's SCRAM verifier, and under secret.NewSalts the server's
// iterations. An administrator that cannot read verifiers gets the salts of those that it has set.
func (e *Engine) Salts(ctx context.Context) (map[string]secret.Salt, error) {
	c, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer c.close()
	salts, err := c.storedSalts(ctx)
	if err != nil {
		return nil, err
	}
	var iterations *int
	if err = c.ledgerConn.QueryRow(ctx, "SELECT current_setting('scram_iterations', true)::int").Scan(&iterations); iterations != nil {
		salts[secret.NewSalts] = secret.Salt{Iterations: *iterations}
	}
	return salts, err
}

func (c *cluster) storedSalts(ctx context.Context) (map[string]secret.Salt, error) {
	if !c.readsVerifiers {
		stamps, err := c.readStamps(ctx, c.ledgerConn)
		return stamps.Salts(), err
	}
	salts := map[string]secret.Salt{}
	var role, stored string
	rows, _ := c.ledgerConn.Query(ctx, "SELECT rolname, rolpassword FROM pg_authid WHERE rolpassword IS NOT NULL") // ForEachRow has the error.
	_, err := pgx.ForEachRow(rows, []any{&role, &stored}, func() error {
		if verifier, err := secret.ParseVerifier(secret.NewText(stored)); err == nil {
			salts[role] = verifier.Salt()
		}
		return nil
	})
	return salts, err
}

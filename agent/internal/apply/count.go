package apply

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// A lesser administrator is not told when a session began, and counts it.
const countSQL = `SELECT count(*) FROM pg_stat_activity
 WHERE usename = $1 AND leader_pid IS NULL AND ($2 OR backend_start < $3 IS NOT FALSE)`

// CountSessions counts those on this node that each role began before its instant, or all if that is zero.
func (e *Engine) CountSessions(ctx context.Context, before map[string]time.Time) (total int, err error) {
	err = e.briefly(ctx, func(ctx context.Context, _ *cluster, conn *pgx.Conn) error {
		for role, instant := range before {
			var count int
			if err := conn.QueryRow(ctx, countSQL, role, instant.IsZero(), instant).Scan(&count); err != nil {
				return err
			}
			total += count
		}
		return nil
	})
	return total, err
}

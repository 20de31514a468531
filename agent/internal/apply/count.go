package apply

import (
	"context"
	"time"
)

// A lesser administrator is not told when a session began, and counts it.
const countSQL = `SELECT count(*) FROM pg_stat_activity
 WHERE usename = $1 AND leader_pid IS NULL AND ($2 OR backend_start < $3 IS NOT FALSE)`

// CountSessions counts those on this node that each role began before its instant, or all if that is zero.
func (e *Engine) CountSessions(ctx context.Context, before map[string]time.Time) (total int, err error) {
	c, err := e.dial(ctx)
	if err != nil {
		return 0, err
	}
	defer c.close()
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	for role, instant := range before {
		var count int
		if err := c.home.QueryRow(ctx, countSQL, role, instant.IsZero(), instant).Scan(&count); err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

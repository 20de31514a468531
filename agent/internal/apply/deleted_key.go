package apply

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// RecordDeletedKeys adds them to the cluster's own ledger. It creates none, so a cluster that is only observed stays as it is.
func (e *Engine) RecordDeletedKeys(ctx context.Context, keys []protocol.DeletedKey) error {
	return e.withSharedSession(ctx, func(ctx context.Context, c *cluster, conn *pgx.Conn) error {
		if err := c.mayWrite(ctx); err != nil || !c.head.Current() || c.cloneOf() != "" {
			return err
		}
		return ledger.AddDeletedKeys(ctx, conn, keys)
	})
}

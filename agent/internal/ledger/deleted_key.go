package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// ReadDeletedKeys needs a ledger that is Current.
func ReadDeletedKeys(ctx context.Context, conn *pgx.Conn) ([]protocol.DeletedKey, error) {
	rows, _ := conn.Query(ctx, "SELECT node, proof FROM pgpillar.deleted_key") // CollectRows has the error.
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[protocol.DeletedKey])
	if err != nil {
		return nil, fmt.Errorf("reading the ledger's deleted keys: %w", err)
	}
	return keys, nil
}

// AddDeletedKeys skips those that the ledger has. It does not need the ledger's lock.
func AddDeletedKeys(ctx context.Context, conn *pgx.Conn, keys []protocol.DeletedKey) error {
	batch := &pgx.Batch{}
	for _, key := range keys {
		batch.Queue("INSERT INTO pgpillar.deleted_key (node, proof) VALUES ($1, $2) ON CONFLICT DO NOTHING", key.Node, key.Proof)
	}
	return conn.SendBatch(ctx, batch).Close()
}

package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/states"
)

// RecordOrders notes the orders in force, and the roles whose LOGIN only a lock has taken.
func RecordOrders(ctx context.Context, conn *pgx.Conn, orders states.Orders, shut []string) error {
	_, err := conn.Exec(ctx, "UPDATE pgpillar.orders SET orders = $1::text::json, shut = $2::text::json", encode(orders), encode(shut))
	return err
}

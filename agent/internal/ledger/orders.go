package ledger

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/states"
)

// RecordOrders notes the orders in force, and the roles whose LOGIN only a lock has taken.
func RecordOrders(ctx context.Context, conn *pgx.Conn, orders states.Orders, shut []string) error {
	ordersText, err := json.Marshal(orders)
	if err != nil {
		return err
	}
	shutText, _ := json.Marshal(shut) // These are strings.
	_, err = conn.Exec(ctx, "UPDATE pgpillar.orders SET orders = $1::text::json, shut = $2::text::json", string(ordersText), string(shutText))
	return err
}

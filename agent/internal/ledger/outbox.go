package ledger

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/audit"
)

const (
	// A batch fits in one message to the master.
	maxBatchEvents = 200
	maxBatchBytes  = 512 << 10

	appendSQL = `INSERT INTO pgpillar.outbox (event)
		SELECT event FROM json_array_elements($1::text::json) WITH ORDINALITY e (event, position) ORDER BY position`
)

func encode(events []audit.Event) string {
	text, _ := json.Marshal(append([]audit.Event{}, events...)) // An event is strings and a time of now.
	return string(text)
}

// Append puts events in the outbox.
func Append(ctx context.Context, conn *pgx.Conn, events ...audit.Event) error {
	_, err := conn.Exec(ctx, appendSQL, encode(events))
	return err
}

// Trim keeps only the newest events, unless an agent has ever applied a release and so will come for them.
func Trim(ctx context.Context, conn *pgx.Conn, keep int) error {
	_, err := conn.Exec(ctx, `DELETE FROM pgpillar.outbox
		WHERE id <= (SELECT id FROM pgpillar.outbox ORDER BY id DESC OFFSET $1 LIMIT 1)
		  AND (SELECT epoch = 0 AND counter = 0 FROM pgpillar.state)`, keep)
	return err
}

// Drain hands the outbox to send, oldest first, and deletes each batch that send accepts.
func Drain(ctx context.Context, conn *pgx.Conn, send func(context.Context, []audit.Event) error) error {
	for {
		var (
			ids    []int64
			events []audit.Event
			id     int64
			event  audit.Event
		)
		rows, _ := conn.Query(ctx, `SELECT id, event FROM (
				SELECT id, event, sum(octet_length(event::text)) OVER w AS bytes, row_number() OVER w AS position
				  FROM (SELECT * FROM pgpillar.outbox ORDER BY id LIMIT $1) oldest WINDOW w AS (ORDER BY id)
			) sized WHERE bytes <= $2 OR position = 1 ORDER BY id`, maxBatchEvents, maxBatchBytes) // ForEachRow has the error.
		_, err := pgx.ForEachRow(rows, []any{&id, &event}, func() error {
			ids, events, event = append(ids, id), append(events, event), audit.Event{}
			return nil
		})
		if err != nil || len(events) == 0 {
			return err
		}
		if err := send(ctx, events); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, "DELETE FROM pgpillar.outbox WHERE id = ANY ($1)", ids); err != nil {
			return err
		}
	}
}

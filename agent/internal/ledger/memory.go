package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

// ReadManaged gives that part of the memory.
func ReadManaged(ctx context.Context, conn *pgx.Conn) ([]states.Managed, error) {
	rows, _ := conn.Query(ctx, `SELECT type, database, name, standing, role_oid FROM pgpillar.managed
		ORDER BY type COLLATE "C", database COLLATE "C", name COLLATE "C"`) // CollectRows has the error.
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (m states.Managed, err error) {
		err = row.Scan(&m.Address.Type, &m.Address.Database, &m.Address.Name, &m.Standing, &m.OID)
		return m, err
	})
}

// ReadMemory gives what Record was last given, or what format 2 has of that.
func ReadMemory(ctx context.Context, conn *pgx.Conn, head Head) (memory states.Memory, err error) {
	if memory.Managed, err = ReadManaged(ctx, conn); err != nil {
		return memory, err
	}
	var text []byte
	if head.Current() {
		if err := conn.QueryRow(ctx, "SELECT memory::text FROM pgpillar.memory").Scan(&text); err != nil {
			return memory, err
		}
	}
	if text == nil {
		times, err := ReadPasswordTimes(ctx, conn)
		return memory.WithInheritedPasswords(slices.Collect(maps.Keys(times))), err
	}
	if err := json.Unmarshal(text, &memory); err != nil {
		return memory, fmt.Errorf("table pgpillar.memory was altered: %w", err)
	}
	return memory, nil
}

// SameMemory tells whether the two would be stored alike.
func SameMemory(a, b states.Memory) bool {
	return slices.Equal(a.Managed, b.Managed) && encode(a) == encode(b)
}

// Record notes the current release. A zero generation leaves the ledger's alone.
func Record(ctx context.Context, conn *pgx.Conn, generation bundle.Generation, commit string, memory states.Memory) error {
	batch := &pgx.Batch{}
	if generation != (bundle.Generation{}) {
		batch.Queue("UPDATE pgpillar.state SET epoch = $1, counter = $2, commit = $3", generation.Epoch, generation.Counter, commit)
	}
	queueMemory(batch, memory)
	return conn.SendBatch(ctx, batch).Close()
}

func queueMemory(batch *pgx.Batch, memory states.Memory) {
	var types, databases, names, standings []string
	var oids []uint32
	for _, m := range memory.Managed {
		types, databases = append(types, string(m.Address.Type)), append(databases, m.Address.Database)
		names, standings, oids = append(names, m.Address.Name), append(standings, string(m.Standing)), append(oids, m.OID)
	}
	batch.Queue("DELETE FROM pgpillar.managed")
	batch.Queue("INSERT INTO pgpillar.managed SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::oid[])",
		types, databases, names, standings, oids)
	batch.Queue("UPDATE pgpillar.memory SET memory = $1::text::json, expiries = $2::timestamptz[]", encode(memory), append([]time.Time{}, memory.Expiries()...))
}

// Adopt makes another cluster's ledger that of this one, in one transaction. The events that
// waited in it are the source's to publish. They are set aside, in case the source is gone.
func Adopt(ctx context.Context, conn *pgx.Conn, cluster string, memory states.Memory, orders states.Orders) error {
	batch := &pgx.Batch{}
	batch.Queue(`WITH waiting AS (DELETE FROM pgpillar.outbox RETURNING id, event), unsettled AS (DELETE FROM pgpillar.intent RETURNING events)
		INSERT INTO pgpillar.source_event
		SELECT cluster, event FROM pgpillar.state, ((SELECT event FROM waiting ORDER BY id) UNION ALL SELECT json_array_elements(events) FROM unsettled) e`)
	batch.Queue("UPDATE pgpillar.state SET cluster = $1, epoch = 0, counter = 0, commit = ''", cluster)
	batch.Queue("UPDATE pgpillar.chain SET name = '', number = 0, hash = ''")
	batch.Queue("UPDATE pgpillar.orders SET orders = $1::text::json", encode(orders))
	batch.Queue("DELETE FROM pgpillar.deleted_key")
	queueMemory(batch, memory)
	return conn.SendBatch(ctx, batch).Close()
}

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	watchPause = 200 * time.Millisecond
	// invalidAuthorization is the SQLSTATE of NOLOGIN.
	invalidAuthorization = "28000"
	// positionSQL fails in recovery.
	positionSQL = `SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int, (pg_current_wal_insert_lsn() - '0/0')::bigint`
)

// sample is what a leader allowed at some time from began to ended.
type sample struct {
	began, ended time.Time
	timeline     int
	// position is in the WAL, and not before anything that the sample shows.
	position int64
	allowed  map[access]bool
}

// watcher tries each access on the leader, which is the server that takes writes on the latest timeline.
type watcher struct {
	w *world

	mu      sync.Mutex
	samples []sample
}

func startWatcher(w *world) *watcher {
	watcher := &watcher{w: w}
	var running sync.WaitGroup
	for _, n := range w.nodes {
		running.Go(func() {
			for ctx := w.t.Context(); ctx.Err() == nil; time.Sleep(watchPause) {
				if s, err := sampleLeader(ctx, n); err == nil {
					watcher.add(s)
				}
			}
		})
	}
	w.t.Cleanup(running.Wait)
	return watcher
}

func (w *watcher) add(s sample) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.samples) == 0 || s.timeline >= w.samples[len(w.samples)-1].timeline {
		w.samples = append(w.samples, s)
	}
}

func (w *watcher) taken() []sample {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.samples)
}

// sampleLeader fails on a standby, and on a server that a fault has met.
func sampleLeader(ctx context.Context, n *node) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	s := sample{began: time.Now(), allowed: map[access]bool{}}
	conn, err := pgx.Connect(ctx, n.DSN("postgres"))
	if err != nil {
		return s, err
	}
	defer conn.Close(ctx)
	var standby bool
	if err := conn.QueryRow(ctx, "SELECT pg_is_in_recovery()").Scan(&standby); err != nil || standby {
		return s, errors.Join(err, errors.New("not a leader"))
	}
	for _, a := range accesses() {
		if s.allowed[a], err = try(ctx, n, conn, a); err != nil {
			return s, err
		}
	}
	err = conn.QueryRow(ctx, positionSQL).Scan(&s.timeline, &s.position)
	s.ended = time.Now()
	return s, err
}

func try(ctx context.Context, n *node, superuser *pgx.Conn, a access) (allowed bool, err error) {
	if a.leased {
		err = superuser.QueryRow(ctx, "SELECT pg_has_role($1, 'oncall', 'member')", a.user).Scan(&allowed)
		return allowed, err
	}
	conn, err := pgx.Connect(ctx, n.DSN("postgres")+" user="+a.user)
	if refusal := (*pgconn.PgError)(nil); errors.As(err, &refusal) && refusal.Code == invalidAuthorization {
		return false, nil
	} else if err != nil {
		return false, err
	}
	conn.Close(ctx)
	return true, nil
}

// await is the bound on lateness: a sample that begins after an instant must soon show the access as it should be.
func (w *watcher) await(a access, allowed bool, after time.Time) error {
	for ; time.Since(after) < patience && w.w.t.Context().Err() == nil; time.Sleep(poll) {
		samples := w.taken()
		if last := len(samples) - 1; last >= 0 && samples[last].began.After(after) && samples[last].allowed[a] == allowed {
			return nil
		}
	}
	return fmt.Errorf("%s should be %s since %s, and no leader has shown that", a, verdict(allowed), after.UTC().Format(clock))
}

func verdict(allowed bool) string {
	if allowed {
		return "allowed"
	}
	return "refused"
}

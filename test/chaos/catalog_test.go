package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
)

// rows asks a node in a session of its own, as any session may have been ended by a fault.
func rows[T any](w *world, n *node, to pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), 10*time.Second)
	defer cancel()
	conn, err := pgx.Connect(ctx, n.DSN("shop"))
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	found, _ := conn.Query(ctx, sql, args...) // CollectRows has the error.
	return pgx.CollectRows(found, to)
}

func (w *world) holds(n *node, head int) error {
	got, err := rows(w, n, pgx.RowTo[string], catalogSQL)
	if want := catalog(head); err == nil && !slices.Equal(got, want) {
		// The newest users show what is missing, and a difference of all of them takes long to make.
		from := max(0, min(len(got), len(want))-2*recentUsers)
		return fmt.Errorf("the catalog of %s is not at commit %d:\n%s", n.Name, head, cmp.Diff(want[from:], got[from:]))
	}
	return err
}

func (w *world) awaitCatalog(n *node, head int) {
	w.t.Helper()
	w.await(poll, func() error { return w.holds(n, head) })
}

// converge waits until the leader's catalog is exactly the last commit, and returns that leader.
// Meanwhile there is no further commit, which could set off what a recovery has failed to.
func (w *world) converge() (leader *node) {
	w.t.Helper()
	w.pillar.mu.Lock()
	defer w.pillar.mu.Unlock()
	w.await(poll, func() error {
		leader = w.leader()
		return w.holds(leader, w.pillar.head)
	})
	return leader
}

// convergeAfterPromotion times the recovery from the moment that the new leader's log gives.
func (w *world) convergeAfterPromotion(old *node) {
	w.t.Helper()
	w.await(poll, func() error {
		if w.leader() == old {
			return fmt.Errorf("%s still leads", old.Name)
		}
		return nil
	})
	leader := w.converge()
	converged := time.Now()
	if promotions := leader.promotions(); len(promotions) > 0 {
		promoted := promotions[len(promotions)-1]
		w.t.Logf("    %s was promoted at %s, and converged %.2f s later", leader.Name, promoted.UTC().Format(clock), converged.Sub(promoted).Seconds())
		w.note("promotion to converged", converged.Sub(promoted))
	}
}

package apply

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/states"
)

// journal is the one session that all of an engine's calls share: for writing to the ledger, and for
// what must work on a server with no connection to spare. Each use is short. Its commits wait for no standby.
type journal struct {
	// turn is held during a use, and guards the fields after keepers.
	turn    chan struct{}
	keepers atomic.Int32
	conn    *pgx.Conn
	// failing are the batches whose failure the last attempt to end access has recorded.
	failing map[batchKey]bool
}

// Keep leaves a session open between calls until release is called, so that a lock needs no free connection slot.
func (e *Engine) Keep() (release func()) {
	j := e.journal
	j.keepers.Add(1)
	return func() {
		if j.keepers.Add(-1) == 0 {
			j.turn <- struct{}{}
			j.leave()
		}
	}
}

// leave ends a use.
func (j *journal) leave() {
	if j.keepers.Load() == 0 || !isIdle(j.conn) {
		hangUp(j.conn)
		j.conn = nil
	}
	<-j.turn
}

func (c *sessions) useJournal(ctx context.Context, use func(*pgx.Conn) error) (err error) {
	j := c.journal
	select {
	case j.turn <- struct{}{}:
		defer j.leave()
	case <-ctx.Done():
		return ctx.Err()
	}
	if j.conn == nil || j.conn.Ping(ctx) != nil {
		hangUp(j.conn)
		if j.conn, err = c.connect(ctx, states.LedgerDatabase); err != nil {
			return err
		}
		if err := commitLocally(ctx, j.conn); err != nil {
			hangUp(j.conn)
			return err
		}
	}
	return use(j.conn)
}

// briefly is dial for work that is short, and needs no other session.
func (e *Engine) briefly(ctx context.Context, work func(context.Context, *cluster, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	c := e.newCluster()
	return c.useJournal(ctx, func(conn *pgx.Conn) error {
		if err := c.identify(ctx, conn); err != nil {
			return err
		}
		return work(ctx, c, conn)
	})
}

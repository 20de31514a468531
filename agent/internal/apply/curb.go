package apply

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// ErrBacklog stops changes, so that the ledger does not grow without bound and no event has to be dropped.
var ErrBacklog = errors.New("too many audit events")

// full is never true of a ledger that no agent has written, from which nobody takes events.
func (r *run) full() bool {
	return r.head.Backlog >= r.config.MaxBacklog && r.head.Generation != wire.Generation{}
}

func (r *run) curb(ctx context.Context, observing bool) (err error) {
	r.release.Desired = r.enforceable(r.release, time.Now())
	if r.release.Generation = (wire.Generation{}); r.release.Desired.Check(r.protected) != nil {
		r.release.Desired = states.Desired{}
	}
	if err := r.takeTurn(ctx); err != nil {
		return err
	}
	if refusal := r.judge(r.release); refusal != nil {
		return refusal
	}
	if r.options, err = r.cluster.options(ctx, r.lock, r.release); err != nil {
		return err
	}
	if observing {
		r.options.Memory = r.options.Memory.WithoutLines()
	}
	return r.endAccess(ctx)
}

// enforceable takes the pillar's own expiries out of a release that only observes, or that the ledger has left behind.
// A later commit may have put them off. What is left keeps a membership that the pillar declares from ending with a lease.
func (c *cluster) enforceable(release wire.Release, now time.Time) states.Desired {
	if release.Mode == states.Observe || c.head.Generation.Compare(release.Generation) > 0 {
		return release.Desired.WithoutExpired(now)
	}
	return release.Desired
}

// endAccess leaves the ledger's generation and its memory as they are.
func (r *run) endAccess(ctx context.Context) error {
	r.options.Curb, r.result.Curbed = true, true
	script, err := r.plan(ctx)
	if err == nil {
		err = r.recordOrders(ctx, script)
	}
	if err != nil {
		return err
	}
	if err = r.converge(ctx, script); r.ran {
		err = errors.Join(err, r.emit(ctx, r.summary(err)))
	}
	return err
}

// recordOrders comes before their statements, so that whoever leads next, and a direct apply, keep to them.
func (r *run) recordOrders(ctx context.Context, script states.Script) error {
	if reflect.DeepEqual(r.options.Orders, r.head.Orders.Merge(states.Orders{}, r.options.Now)) && slices.Equal(script.Shut, r.head.Shut) {
		return nil
	}
	return r.write(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return ledger.RecordOrders(ctx, conn, r.options.Orders, script.Shut)
	})
}

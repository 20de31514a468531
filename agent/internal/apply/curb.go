package apply

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// ErrBacklog stops changes, so that the ledger does not grow without bound and no event has to be dropped.
var ErrBacklog = errors.New("too many audit events")

// full is never true of a ledger that no agent has written, from which nobody takes events.
func (r *run) full() bool {
	return r.head.Backlog >= r.config.MaxBacklog && r.head.Generation != wire.Generation{}
}

// Curb carries out only expiry and locks. It is for when there is no release, one that Apply has refused, or one that only observes.
func (e *Engine) Curb(ctx context.Context, release wire.Release) (states.Result, error) {
	return e.run(ctx, forEndings(release), true, func(r *run, ctx context.Context) error {
		r.release.Generation = wire.Generation{}
		r.release.Desired = r.endable(release)
		if err := r.takeTurn(ctx); err != nil {
			return err
		}
		if err := r.prepareEndings(ctx, r.lock, release); err != nil {
			return err
		}
		return r.endAccess(ctx)
	})
}

// forEndings gives a release under which access may be ended, whatever its mode.
func forEndings(release wire.Release) wire.Release {
	release.Mode = states.Additive
	return release.Unattended()
}

// endable is as much of a release as can be relied on to end access.
func (c *cluster) endable(release wire.Release) states.Desired {
	if desired := c.enforceable(release, time.Now()); desired.Check(c.protected) == nil {
		return desired
	}
	return states.Desired{}
}

// prepareEndings takes the release as it was given.
func (r *run) prepareEndings(ctx context.Context, conn *pgx.Conn, release wire.Release) (err error) {
	if refusal := r.judge(wire.Release{Cluster: release.Cluster}); refusal != nil {
		return refusal
	}
	r.release.Desired = r.endable(release)
	r.options, err = r.cluster.options(ctx, conn, r.release)
	if release.Mode == states.Observe {
		r.options.Memory = r.options.Memory.WithoutLines()
	}
	return err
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
	if err != nil {
		return err
	}
	err = r.converge(ctx, script)
	if r.ran {
		err = errors.Join(err, r.emit(ctx, r.summary(err)))
	}
	return err
}

// countPostponed follows endAccess under a suspension, and uses its snapshot.
func (r *run) countPostponed() error {
	if r.snapshot == nil {
		return nil
	}
	options := r.options
	options.Curb, options.DryRun, options.Failed = false, true, nil
	script, err := states.Prepare(r.release.Desired, r.snapshot, options)
	r.result.Postponed = len(script.Plan.Steps)
	return err
}

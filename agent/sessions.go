package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states"
)

const (
	// sweepPace is the time between sweeps while access that has ended is still in force on this node.
	sweepPace = time.Second
	// lagPace is the longest time between sweeps while a release has not reached this node.
	lagPace = 5 * time.Second
)

// watchSessions needs no master and no leader, only the clock and the local server.
func (a *Agent) watchSessions(ctx context.Context) {
	var (
		expiry, nudge time.Time
		retry, lag    = firstRetry, firstRetry
	)
	for wait := time.Duration(0); a.unswept.Wait(ctx, wait); {
		sweep, err := a.sweep(ctx)
		now, overdue := time.Now(), len(sweep.Overdue) > 0
		expired := !expiry.IsZero() && !now.Before(expiry)
		if expired || overdue && now.After(nudge) {
			// Each attempt that fails adds to the audit trail, so they grow rare.
			nudge, retry = now.Add(retry), min(2*retry, a.config.Interval)
			a.runSoon(audit.ByExpiry)
		}
		if err == nil || expired {
			expiry = sweep.Next
		}
		switch wait = a.config.Interval; {
		case overdue && expired:
			wait = sweepPace / 4
		case overdue, err != nil && a.hasDeadlines():
			wait = sweepPace
		case sweep.Lagging:
			wait, lag = lag, min(2*lag, lagPace)
		default:
			retry, lag = firstRetry, firstRetry
		}
		if !expiry.IsZero() {
			wait = min(wait, time.Until(expiry))
		}
	}
}

// hasDeadlines tells whether a server that does not answer is worth asking again soon.
func (a *Agent) hasDeadlines() bool {
	return len(a.memory.get().Armed) > 0 || len(a.heldOrders().Locked()) > 0
}

func (a *Agent) sweep(ctx context.Context) (apply.Sweep, error) {
	a.sweeping.Lock()
	defer a.sweeping.Unlock()
	release := a.current()
	if (release.Mode == states.Observe || a.heldRelease() == nil) && release.Orders.Latest().IsZero() {
		return apply.Sweep{}, nil
	}
	sweep, err := a.engine.Sweep(ctx, release, a.memory.get().Armed)
	for _, user := range slices.Sorted(maps.Keys(sweep.Ended)) {
		a.log.Info("sessions ended", "user", user, "count", sweep.Ended[user])
		a.record(audit.SessionsEnded, states.Address{Type: states.TypeUser, Name: user}.String(), audit.Data{
			Outcome: audit.Succeeded, Generation: release.Generation.String(), Message: fmt.Sprintf("sessions ended: %d", sweep.Ended[user]),
		})
	}
	if err == nil {
		err = a.memory.update(func(seen *seen) { seen.Armed = sweep.Armed })
	}
	return sweep, err
}

package agent

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states"
)

// schedule decides when the guard looks again.
type schedule struct {
	interval time.Duration
	// expiry is the next that is known, and resumes the next end of a hold or a suspension.
	expiry, resumes time.Time
	// lag and retry grow for as long as their cause lasts. No drift check is asked for again before nudged.
	lag, retry *backoff.ExponentialBackOff
	nudged     time.Time
}

func newSchedule(interval time.Duration) schedule {
	return schedule{interval: interval, lag: doubling(firstRetry, lagPace), retry: doubling(firstRetry, interval)}
}

// due tells whether an instant has come. Zero is never.
func due(instant, now time.Time) bool { return !instant.IsZero() && !now.Before(instant) }

// after takes the outcome of a look, and gives the instant of the next. Deadlines says that a server that does not answer is worth asking again soon.
func (s *schedule) after(sweep apply.Sweep, failed, deadlines bool, now time.Time) time.Time {
	if !failed {
		s.expiry, s.resumes = sweep.Next, sweep.Resumes
	}
	wait := s.interval
	switch {
	case len(sweep.Overdue) > 0:
		wait = min(s.lag.NextBackOff()/2, sweepPace)
	case sweep.Revived, failed && deadlines:
		wait = sweepPace
	case sweep.Lagging:
		wait = s.lag.NextBackOff()
	default:
		s.lag.Reset()
		s.retry.Reset()
	}
	return states.Sooner(states.Sooner(now.Add(wait), sweep.Again), states.Sooner(s.expiry, s.resumes))
}

// mayNudge tells whether to ask for a drift check. Each that fails adds to the audit trail, so they grow rare.
func (s *schedule) mayNudge(now time.Time) bool {
	if now.Before(s.nudged) {
		return false
	}
	s.nudged = now.Add(s.retry.NextBackOff())
	return true
}

func (g *guard) watch(ctx context.Context) {
	s := newSchedule(g.interval)
	for _, armed := range g.memory.get().Armed {
		s.expiry = states.Sooner(s.expiry, armed.At)
	}
	for ctx.Err() == nil {
		began := time.Now()
		if due(s.expiry, began) {
			s.expiry = time.Time{}
			g.keepPending(cause{trigger: audit.ByExpiry}, true)
		}
		if due(s.resumes, began) {
			s.resumes = time.Time{}
			g.repair.Raise()
		}
		sweep, err := g.enforce(ctx)
		// What came due during the look is no longer to come, and has not been dealt with.
		if now := time.Now(); due(s.expiry, now) || due(s.resumes, now) {
			continue
		}
		if sweep.Revived && s.mayNudge(time.Now()) {
			g.repair.Raise()
		}
		deadlines := len(g.memory.get().Armed) > 0 || !g.current().Orders.Latest().IsZero()
		g.sleep(ctx, s.after(sweep, err != nil && sweep.OrdersVersion == "", deadlines, time.Now()), sweep, err != nil)
	}
}

// sleep ends early if the guard is woken. A standby also watches the ledger, where alone it can learn of an order that was given on the leader's node.
func (g *guard) sleep(ctx context.Context, until time.Time, last apply.Sweep, failed bool) {
	if failed && last.OrdersVersion != "" {
		until = states.Sooner(until, time.Now().Add(sweepPace))
	}
	var poll <-chan time.Time
	if last.Standby && last.OrdersVersion != "" {
		poll = time.Tick(sweepPace)
	}
	for timer := time.After(time.Until(until)); ; {
		select {
		case <-ctx.Done():
		case <-g.wake:
		case <-timer:
		case <-poll:
			if version, err := g.engine.OrdersVersion(ctx); err != nil || version == last.OrdersVersion {
				continue
			}
		}
		return
	}
}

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
	// lag and retry grow while their cause lasts. No drift check is requested before nextRequest.
	lag, retry  *backoff.ExponentialBackOff
	nextRequest time.Time
}

func newSchedule(interval time.Duration) schedule {
	return schedule{interval: interval, lag: doubling(firstRetry, maxLagInterval), retry: doubling(firstRetry, interval)}
}

// due tells whether an instant has come. Zero is never.
func due(instant, now time.Time) bool { return !instant.IsZero() && !now.Before(instant) }

// after returns the time of the next check. deadlines is true if a server that failed should be asked again soon.
func (s *schedule) after(status apply.SessionStatus, failed, deadlines bool, now time.Time) time.Time {
	if !failed {
		s.expiry, s.resumes = status.Next, status.Resumes
	}
	wait := s.interval
	switch {
	case len(status.Overdue) > 0:
		wait = min(s.lag.NextBackOff()/2, recheckInterval)
	case status.Revived, failed && deadlines:
		wait = recheckInterval
	case status.Lagging:
		wait = s.lag.NextBackOff()
	default:
		s.lag.Reset()
		s.retry.Reset()
	}
	return states.Sooner(states.Sooner(now.Add(wait), status.Again), states.Sooner(s.expiry, s.resumes))
}

// mayRequestCheck tells whether to ask for a drift check. Each failed check adds audit events, so the waits grow.
func (s *schedule) mayRequestCheck(now time.Time) bool {
	if now.Before(s.nextRequest) {
		return false
	}
	s.nextRequest = now.Add(s.retry.NextBackOff())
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
		status, err := g.enforce(ctx)
		// Something became due during the check, and has not been handled.
		if now := time.Now(); due(s.expiry, now) || due(s.resumes, now) {
			continue
		}
		if status.Revived && s.mayRequestCheck(time.Now()) {
			g.repair.Raise()
		}
		deadlines := len(g.memory.get().Armed) > 0 || !g.current().Orders.Latest().IsZero()
		g.sleep(ctx, s.after(status, err != nil && status.OrdersVersion == "", deadlines, time.Now()), status, err != nil)
	}
}

// sleep ends early if the guard is woken. A standby also watches the ledger, where alone it can learn of an order that was given on the leader's node.
func (g *guard) sleep(ctx context.Context, until time.Time, last apply.SessionStatus, failed bool) {
	if failed && last.OrdersVersion != "" {
		until = states.Sooner(until, time.Now().Add(recheckInterval))
	}
	var poll <-chan time.Time
	if last.Standby && last.OrdersVersion != "" {
		poll = time.Tick(recheckInterval)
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

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// access is what orders give and take: a user's LOGIN or, if it is leased, their membership of oncall.
type access struct {
	user   string
	leased bool
}

// accesses lists them all. The first two belong to the streams of orders, and the others to a fault.
func accesses() []access {
	return []access{
		{"stream_lock", false}, {"stream_lease", true},
		{"lost_lock", false}, {"lost_unlock", false}, {"lost_lease", true}, {"lost_revoke", true}, {"lost_end", true},
	}
}

func (a access) String() string {
	if a.leased {
		return a.user + "'s lease"
	}
	return a.user + "'s login"
}

// statement is how the SQL begins that gives or takes it.
func (a access) statement(gives bool) string {
	switch {
	case a.leased && gives:
		return fmt.Sprintf(`GRANT "oncall" TO %q`, a.user)
	case a.leased:
		return fmt.Sprintf(`REVOKE "oncall" FROM %q`, a.user)
	case gives:
		return fmt.Sprintf(`ALTER ROLE %q LOGIN`, a.user)
	}
	return fmt.Sprintf(`ALTER ROLE %q NOLOGIN`, a.user)
}

// order is a command that the master has recorded.
type order struct {
	access
	kind audit.Type
	// reason is that of no other order.
	reason string
	// began is the start of the first try, and answered the end of the last.
	began, answered time.Time
	outcome         protocol.OrderOutcome
}

func (o order) gives() bool { return o.kind == audit.Unlocked || o.kind == audit.Leased }

// operator gives orders, and remembers them. Its methods return errors, as they run beside the test's goroutine.
type operator struct {
	w *world

	mu     sync.Mutex
	count  int
	orders []order
}

func (o *operator) given() []order {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.orders)
}

// allows tells what the last order about an access comes to.
func (o *operator) allows(a access) bool {
	allowed := !a.leased
	for _, p := range promises(o.given()) {
		if p.access == a && p.from.Before(time.Now()) {
			allowed = p.allowed
		}
	}
	return allowed
}

// set gives or takes an access unless that has been ordered already, and waits until the leader shows it.
func (o *operator) set(a access, allowed bool) (err error) {
	switch {
	case o.allows(a) == allowed:
	case a.leased && allowed:
		_, err = o.give(a, audit.Leased, "grant", "--role", "oncall", "--for", "24h")
	case a.leased:
		_, err = o.give(a, audit.LeaseRevoked, "revoke", "--role", "oncall")
	case allowed:
		_, err = o.give(a, audit.Unlocked, "unlock")
	default:
		_, err = o.give(a, audit.Locked, "lock")
	}
	if err != nil {
		return err
	}
	return o.w.watcher.await(a, allowed, time.Now())
}

// lease returns once the lease is recorded, and gives its end.
func (o *operator) lease(a access, length time.Duration) (time.Time, error) {
	given, err := o.give(a, audit.Leased, "grant", "--role", "oncall", "--for", length.String())
	if err != nil {
		return time.Time{}, err
	}
	return given.outcome.Lease.Expires, nil
}

// give tries until the order is recorded, as there may be no master, or no leader to judge a lease.
func (o *operator) give(a access, kind audit.Type, verb string, flags ...string) (order, error) {
	o.mu.Lock()
	o.count++
	given := order{access: a, kind: kind, reason: fmt.Sprint("order ", o.count), began: time.Now()}
	o.mu.Unlock()
	args := append([]string{"access", verb, "shop", a.user, "--reason", given.reason, "--format", "json", "--config", filepath.Join(o.w.dir, "operator.yaml")}, flags...)
	for ctx := o.w.t.Context(); ; time.Sleep(orderPause) {
		output, err := exec.CommandContext(ctx, "pgpillar", args...).Output()
		given.outcome, given.answered = protocol.OrderOutcome{}, time.Now()
		if json.Unmarshal(output, &given.outcome) == nil && given.outcome.State != protocol.OrderRefused && given.outcome.State != protocol.OrderBlocked {
			break
		}
		if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
			output = append(output, exit.Stderr...)
		}
		if ctx.Err() != nil || time.Since(given.began) > 2*patience {
			return given, fmt.Errorf("access %s %s is not taken: %w: %s", verb, a.user, err, output)
		}
	}
	if given.outcome.State != protocol.OrderDone {
		o.w.t.Logf("    %s access %s %s: %s: %.80q", given.began.UTC().Format(clock), verb, a.user, given.outcome.State, given.outcome.Details)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.orders = append(o.orders, given)
	return given, nil
}

const (
	orderPause = 500 * time.Millisecond
	shortLease = 3 * time.Second
)

// stream locks and unlocks one user, and gives another leases that end and leases that are revoked, until it is stopped.
func (o *operator) stream() (stop func()) {
	login, lease := accesses()[0], accesses()[1]
	set := func(a access, allowed bool) func() error { return func() error { return o.set(a, allowed) } }
	runOut := func() error {
		end, err := o.lease(lease, shortLease)
		if err != nil {
			return err
		}
		return o.w.watcher.await(lease, false, end)
	}
	ctx, cancel := context.WithCancel(o.w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { o.repeat(ctx, set(login, false), set(login, true)) })
	running.Go(func() { o.repeat(ctx, runOut, set(lease, true), set(lease, false)) })
	stop = func() { cancel(); running.Wait() }
	o.w.t.Cleanup(stop)
	return stop
}

// repeat begins no step while the commits are held back, since an order too sets off an apply.
func (o *operator) repeat(ctx context.Context, steps ...func() error) {
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * orderPause):
		}
		o.w.pillar.awaitFlow()
		if err := steps[i%len(steps)](); err != nil {
			if o.w.t.Context().Err() == nil {
				o.w.t.Error(err)
			}
			return
		}
	}
}

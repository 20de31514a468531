package agent

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// replayWait is how long a replica waits for a lock to reach it before it answers that it has not.
const replayWait = 5 * time.Second

func (a *Agent) ordersPath() string { return filepath.Join(a.config.StateDir, ordersFile) }

func (a *Agent) loadOrders() error {
	kept, err := a.load(a.ordersPath(), wire.ToObey)
	if kept != nil {
		a.orders = kept.Orders
	}
	return err
}

func (a *Agent) heldOrders() states.Orders {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.orders
}

func (a *Agent) obey(ctx context.Context, _ mtls.Identity, sealed wire.Sealed) (done wire.Obedience, err error) {
	given, err := a.recipient.Open(sealed, wire.ToObey)
	if err != nil {
		a.refuse(given, err)
		return done, err
	}
	a.mu.Lock()
	if !given.Orders.Latest().Before(a.orders.Latest()) {
		err = renameio.WriteFile(a.ordersPath(), sealed, 0o600)
	}
	// Even with a full disk, a lock holds for as long as the process does.
	a.orders = a.orders.Merge(given.Orders, time.Now())
	a.mu.Unlock()
	// The first sweep does not wait for an apply that is under way.
	a.unswept.Raise()
	held, runErr := a.carryOut(ctx, given.Actor, given.Concerning)
	sweep, sweepErr := a.awaitSwept(ctx, given.Concerning)
	sweep.Held = held
	return sweep.Obedience, errors.Join(err, runErr, sweepErr)
}

// carryOut fails for the user that the order is about, and not for the troubles that the release has anyway. held is Obedience.Held.
func (a *Agent) carryOut(ctx context.Context, actor, user string) (held string, _ error) {
	a.applying.Lock()
	defer a.applying.Unlock()
	release := a.current()
	release.Actor, release.Trigger = actor, audit.ByOperator
	result, err := a.apply(ctx, release)
	if cutOff(result, err) {
		a.due.Raise()
	}
	switch {
	case errors.Is(err, apply.ErrNotPrimary):
		return "", nil
	case release.Mode == states.Observe:
		return "the release in force only observes", nil
	case errors.Is(err, apply.ErrBacklog), errors.As(err, new(*apply.Refusal)):
		return err.Error(), nil
	case result.Curbed && err == nil:
		return "the cluster is suspended, or has no release", nil
	}
	for _, problem := range result.Problems {
		if problem.Address == (states.Address{Type: states.TypeUser, Name: user}) {
			err = errors.Join(err, errors.New(problem.Message))
		}
	}
	return "", err
}

func (a *Agent) awaitSwept(ctx context.Context, user string) (apply.Sweep, error) {
	deadline, logins := time.Now().Add(replayWait), a.current().Desired.WithLogins([]string{user})
	concerned := func(role string) bool { return slices.Contains(logins, role) }
	for tick := time.Tick(100 * time.Millisecond); ; <-tick {
		switch sweep, err := a.sweep(ctx); {
		case err != nil || !slices.ContainsFunc(sweep.Overdue, concerned):
			return sweep, err
		case time.Now().After(deadline):
			return sweep, errors.New("the change has not reached this server yet; until it does, the user's sessions are ended each second")
		}
	}
}

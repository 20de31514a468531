package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/states"
)

const (
	// recheckInterval is the time between checks while access that should have ended still works on this node.
	recheckInterval = time.Second
	// maxLagInterval is the longest time between checks while a release has not reached this node.
	maxLagInterval = 5 * time.Second
)

// cause is why something is done, for the audit trail. The zero cause is drift.
type cause struct {
	trigger audit.Trigger
	// actor is empty for the node itself.
	actor string
}

// guard ends access on time: LOGIN and memberships on the leader, and sessions on every node.
// It needs only the clock and the local server, and waits for no apply and no master.
type guard struct {
	engine   *apply.Engine
	pooler   *pooler
	memory   *memory
	metrics  metrics
	log      *slog.Logger
	node     string
	interval time.Duration
	// current gives the held release with the held orders.
	current func() bundle.Release
	record  func(kind audit.Type, subject string, data audit.Data)
	// repair asks for a drift check, and sent is told that events wait in the ledger.
	repair, sent daemon.Signal

	wake daemon.Signal
	// changed is set when access has been ended. overdue lists the roles whose access should have ended, as last checked.
	changed atomic.Bool
	overdue atomic.Pointer[[]string]
	// logged is the last error that was logged.
	logged atomic.Value
	grants *grantRevoker

	// pendingMu guards the cause for ending access, which stays until none is overdue. forced ends access without checking first.
	pendingMu sync.Mutex
	pending   cause
	forced    bool

	// mu is held while access is ended, and guards the rest.
	mu sync.Mutex
	// grantsUntil is the time up to which expired grants have been handled.
	grantsUntil time.Time
	// problems are those of the last attempt on roles.
	problems []states.Problem
}

func (a *Agent) newGuard() *guard {
	g := &guard{
		engine: a.engine, pooler: a.pooler, memory: a.memory, metrics: a.metrics, log: a.log, node: a.recipient.Node.String(), interval: a.config.Interval,
		current: a.current, record: a.record, repair: a.checkDue, sent: a.eventsDue, wake: daemon.NewSignal(),
	}
	g.grants = newGrantRevoker(max(a.config.Interval, time.Minute), func(ctx context.Context, database string) (states.Result, error) {
		release := g.release(cause{trigger: audit.ByExpiry})
		result, err := g.engine.EndGrants(ctx, release, database)
		g.note(release, result, err)
		return result, err
	})
	return g
}

// expect wakes the guard, and gives the cause to record for any access that it ends.
func (g *guard) expect(why cause, forced bool) {
	g.pendingMu.Lock()
	defer g.pendingMu.Unlock()
	if forced || !g.forced {
		g.pending, g.forced = why, forced
	}
	g.wake.Raise()
}

func (g *guard) takePending() (why cause, forced bool) {
	g.pendingMu.Lock()
	defer g.pendingMu.Unlock()
	why, forced = g.pending, g.forced
	g.pending, g.forced = cause{}, false
	return why, forced
}

// keepPending puts back a cause that has not been dealt with, unless another has come.
func (g *guard) keepPending(why cause, forced bool) {
	g.pendingMu.Lock()
	defer g.pendingMu.Unlock()
	g.pending, g.forced = cmp.Or(g.pending, why), g.forced || forced
}

// enforce ends what is overdue on this node, and says what still is.
func (g *guard) enforce(ctx context.Context) (status apply.SessionStatus, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	why, forced := g.takePending()
	var endErr error
	if forced {
		endErr = g.endAccess(ctx, why)
	}
	status, err = g.terminateSessions(ctx)
	// A session that was just terminated may have blocked the first attempt.
	if err == nil && !status.Standby && len(status.Overdue) > 0 && (!forced || len(status.Ended) > 0) {
		endErr = g.endAccess(ctx, why)
		status, err = g.terminateSessions(ctx)
	}
	err = cmp.Or(err, endErr)
	if err != nil || len(status.Overdue) > 0 {
		g.keepPending(why, forced && endErr != nil)
	}
	return status, err
}

// endAccess does nothing on a node that does not lead.
func (g *guard) endAccess(ctx context.Context, why cause) error {
	if err := g.endAs(ctx, g.release(why)); !errors.Is(err, apply.ErrNotPrimary) {
		return err
	}
	return nil
}

func (g *guard) release(why cause) bundle.Release {
	release := g.current()
	release.Trigger, release.Actor = cmp.Or(why.trigger, audit.ByDrift), cmp.Or(why.actor, g.node)
	return release
}

// endAs needs g.mu. The events are those of an order that is given on this node.
func (g *guard) endAs(ctx context.Context, release bundle.Release, events ...audit.Event) error {
	revocation, err := g.engine.EndAccess(ctx, release, g.grantsUntil, events...)
	if !revocation.Until.IsZero() {
		g.grantsUntil = revocation.Until
	}
	g.grants.add(revocation.Databases)
	g.note(release, revocation.Result, err)
	g.problems = revocation.Problems
	return err
}

// note counts and logs what a run has done.
func (g *guard) note(release bundle.Release, result states.Result, err error) {
	if errors.Is(err, apply.ErrNotPrimary) {
		return
	}
	g.metrics.applied(release, result)
	g.sent.Raise()
	if len(result.Applied) > 0 {
		g.changed.Store(true)
		g.log.Info("access ended", "trigger", release.Trigger, "statements", len(result.Applied))
	}
	found := problems(result, err)
	if text := fmt.Sprint(found); g.logged.Swap(text) != text && len(found) > 0 {
		g.log.Error("could not end access", "problems", found)
	}
}

func (g *guard) terminateSessions(ctx context.Context) (apply.SessionStatus, error) {
	release := g.current()
	status, err := g.engine.TerminateSessions(ctx, release, g.memory.get().Armed)
	g.pooler.follow(status.Cutoffs)
	for _, user := range slices.Sorted(maps.Keys(status.Ended)) {
		g.log.Info("sessions ended", "user", user, "count", status.Ended[user])
		g.record(audit.SessionsEnded, states.Address{Type: states.TypeUser, Name: user}.String(), audit.Data{
			Outcome: audit.Succeeded, Generation: release.Generation.String(), Message: fmt.Sprintf("sessions ended: %d", status.Ended[user]),
		})
	}
	if err != nil {
		return status, err
	}
	g.overdue.Store(&status.Overdue)
	if err := g.memory.update(func(seen *nodeRecord) { seen.Armed = status.Armed }); err != nil {
		g.log.Error("could not save the upcoming expiries", "error", err)
	}
	return status, nil
}

// awaitAccessEnded returns once nothing is overdue on this node for the logins, and those of them that are locked have no session.
func (g *guard) awaitAccessEnded(ctx context.Context, logins []string) (apply.SessionStatus, error) {
	deadline := time.Now().Add(replayWait)
	concerned := func(role string) bool { return slices.Contains(logins, role) }
	for pauses := doubling(10*time.Millisecond, recheckInterval/4); ; {
		status, err := g.enforce(ctx)
		if err != nil {
			return status, err
		}
		if !slices.ContainsFunc(status.Overdue, concerned) {
			return status, g.awaitSessions(ctx, slices.DeleteFunc(slices.Clone(status.Locked), func(role string) bool { return !concerned(role) }), deadline)
		}
		if time.Now().After(deadline) || !daemon.Sleep(ctx, pauses.NextBackOff()) {
			return status, fmt.Errorf("%s; until it has, the user's sessions are ended each second", g.whyOverdue(concerned))
		}
	}
}

func (g *guard) whyOverdue(concerned func(role string) bool) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, problem := range g.problems {
		if concerned(problem.Address.Name) {
			return "the change has not been made: " + problem.Message
		}
	}
	return "the change has not reached this server yet"
}

// awaitSessions waits for those that have been told to end.
func (g *guard) awaitSessions(ctx context.Context, roles []string, deadline time.Time) error {
	all := map[string]time.Time{}
	for _, role := range roles {
		all[role] = time.Time{}
	}
	for len(all) > 0 {
		sessions, err := g.engine.Sessions(ctx, all)
		if err != nil || len(sessions) == 0 {
			return err
		}
		if time.Now().After(deadline) || !daemon.Sleep(ctx, 10*time.Millisecond) {
			return fmt.Errorf("the user cannot log in, but still has sessions that were told to end (%d)", len(sessions))
		}
	}
	return nil
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/agent/internal/pgbouncer"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

const pausedFile = "pgbouncer.json"

// PgBouncers is the `pgbouncer` key. An empty list that is not nil says that no PgBouncer on this node serves the cluster.
type PgBouncers = pgbouncer.Consoles

// pooler ends PgBouncer's clients wherever the guard ends sessions. It has its own loop, so a console that hangs delays no revocation.
type pooler struct {
	consoles PgBouncers
	node     *pgbouncer.Node
	log      *slog.Logger
	interval time.Duration
	record   func(user, message string)

	wake daemon.Signal
	// ending is held while clients are ended.
	ending sync.Mutex

	mu sync.Mutex
	// standing is what the guard last found. once is kept until every console has carried it out.
	standing, once pgbouncer.Cutoffs
	// failure is that of the last attempt, or empty.
	failure string
}

func (a *Agent) newPooler() (*pooler, error) {
	node, err := pgbouncer.Open(a.config.PgBouncer, filepath.Join(a.config.StateDir, pausedFile), a.log)
	return &pooler{
		consoles: a.config.PgBouncer, node: node, log: a.log, interval: a.config.Interval, wake: daemon.NewSignal(), once: pgbouncer.Cutoffs{},
		record: func(user, message string) {
			a.record(audit.SessionsEnded, states.Address{Type: states.TypeUser, Name: user}.String(), audit.Data{
				Outcome: audit.Succeeded, Generation: a.current().Generation.String(), Message: message,
			})
		},
	}, err
}

// follow takes what the guard has just found, and does not wait.
func (p *pooler) follow(cutoffs []apply.Cutoff) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.standing = pgbouncer.Cutoffs{}
	for _, cutoff := range cutoffs {
		if cutoff.Once {
			p.once.Add(cutoff.User, cutoff.Before)
		} else {
			p.standing.Add(cutoff.User, cutoff.Before)
		}
	}
	p.wake.Raise()
}

// due returns the cutoffs whose second is over, and when that of the next one is.
func (p *pooler) due(now time.Time) (cutoffs pgbouncer.Cutoffs, next time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cutoffs = pgbouncer.Cutoffs{}
	for _, some := range []pgbouncer.Cutoffs{p.standing, p.once} {
		for user, before := range some {
			cutoffs.Add(user, before)
		}
	}
	for user, before := range cutoffs {
		if at := pgbouncer.SettledAt(before); at.After(now) {
			next = states.Sooner(next, at)
			delete(cutoffs, user)
		}
	}
	return cutoffs, next
}

// end returns the cutoffs that it has worked on, and when more are due.
func (p *pooler) end(ctx context.Context) (cutoffs pgbouncer.Cutoffs, next time.Time, _ error) {
	p.ending.Lock()
	defer p.ending.Unlock()
	cutoffs, next = p.due(time.Now())
	ended, err := p.node.End(ctx, cutoffs)
	for _, one := range ended {
		p.log.Info("clients ended", "user", one.User, "count", one.Clients, "pgbouncer", one.Console)
		p.record(one.User, one.String())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.failure = ""
		maps.DeleteFunc(p.once, func(user string, before time.Time) bool {
			done, found := cutoffs[user]
			return found && (done.IsZero() || !done.Before(before))
		})
	case ctx.Err() == nil && err.Error() != p.failure:
		p.failure = err.Error()
		p.log.Error("could not end PgBouncer's clients", "error", err)
	}
	return cutoffs, next, err
}

func (p *pooler) run(ctx context.Context) {
	var last pgbouncer.Cutoffs
	for retries := doubling(firstRetry, maxLagInterval); ctx.Err() == nil; {
		cutoffs, next, err := p.end(ctx)
		wait := p.interval
		switch {
		case errors.Is(err, pgbouncer.ErrLoggingIn):
			wait = recheckInterval / 4
		case err != nil:
			wait = retries.NextBackOff()
		case !maps.EqualFunc(cutoffs, last, time.Time.Equal):
			wait = recheckInterval // A client whose password was being looked up had no name yet.
			fallthrough
		default:
			retries.Reset()
		}
		last = cutoffs
		p.wake.Wait(ctx, time.Until(states.Sooner(next, time.Now().Add(wait))))
	}
}

// lastFailure is empty unless clients that should be gone may still be connected.
func (p *pooler) lastFailure() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failure
}

// awaitEnded is nil once the logins' clients are known to be gone. It runs after the guard has found that their access has ended.
func (p *pooler) awaitEnded(ctx context.Context, logins []string) error {
	for deadline := time.Now().Add(replayWait); ; {
		done, next, err := p.end(ctx)
		waits := !next.IsZero() && slices.ContainsFunc(logins, func(login string) bool { return p.isWaiting(login, done) })
		if !waits && !errors.Is(err, pgbouncer.ErrLoggingIn) || time.Now().After(deadline) || !daemon.Sleep(ctx, recheckInterval/10) {
			if err = cmp.Or(err, ctx.Err(), p.consoles.Unlisted()); err != nil {
				return fmt.Errorf("access to PostgreSQL has ended, but pooled clients may still be connected: %w", err)
			}
			return nil
		}
	}
}

func (p *pooler) isWaiting(user string, done pgbouncer.Cutoffs) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, standing := p.standing[user]
	_, once := p.once[user]
	_, isDone := done[user]
	return (standing || once) && !isDone
}

// count fails with wire.ErrUnchecked unless it has found a client, or has asked every PgBouncer of this node.
func (p *pooler) count(ctx context.Context, before pgbouncer.Cutoffs) (int, error) {
	for _, instant := range before {
		// A client that connects after the answer must not fall under the cutoff.
		if wait := time.Until(pgbouncer.SettledAt(instant)); wait > 0 && len(p.consoles) > 0 {
			daemon.Sleep(ctx, min(wait, time.Second))
		}
	}
	count, err := p.node.Count(ctx, before)
	if err = cmp.Or(err, p.consoles.Unlisted()); err != nil && count == 0 {
		return 0, fmt.Errorf("its pooled clients %w: %w", wire.ErrUnchecked, err)
	}
	return count, nil
}

// countSessions counts PgBouncer's clients only if PostgreSQL has no session, since a busy client is in both.
func (a *Agent) countSessions(ctx context.Context, before map[string]time.Time) (int, error) {
	sessions, err := a.engine.Sessions(ctx, before)
	if err != nil {
		return 0, err
	}
	if len(sessions) > 0 {
		// With an error it finds fewer, and the others count as in use.
		spare, _ := a.pooler.node.SpareConnections(ctx)
		if count := countInUse(sessions, spare, before); count > 0 {
			return count, nil
		}
	}
	return a.pooler.count(ctx, before)
}

// countInUse leaves out the connections that PgBouncer keeps for a login that drains. They serve nobody, and can stay for hours.
// Under a cutoff they count, because they must end.
func countInUse(sessions []apply.Session, spare []pgbouncer.Connection, before map[string]time.Time) (count int) {
	spare = slices.Clone(spare)
	for _, session := range sessions {
		i := slices.Index(spare, pgbouncer.Connection{User: session.Role, Port: session.ClientPort})
		if i >= 0 && before[session.Role].IsZero() {
			spare = slices.Delete(spare, i, i+1)
		} else {
			count++
		}
	}
	return count
}

// pooledUsers lists the users that PgBouncer should look up on the server. Its own auth user belongs in auth_file.
func pooledUsers(desired states.Desired) (users []string) {
	for name, role := range desired.Roles {
		if role.Login && role.Ensure != states.Unmanaged && cmp.Or(role.LoginOf, name) != desired.PgBouncer.AuthUser {
			users = append(users, name)
		}
	}
	slices.Sort(users)
	return users
}

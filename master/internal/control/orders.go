package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// obeyTimeout keeps one stuck node from holding up the answer about all. The node goes on by itself.
const obeyTimeout = 30 * time.Second

// ordersRecord is what the store keeps for a cluster.
type ordersRecord struct {
	states.Orders
	Requests []wire.LeaseRequest `json:"requests,omitempty"`
}

func (c *Controller) ordersOf(cluster string) ordersRecord {
	record, _ := c.orders.Get(cluster)
	record.Orders = record.Merge(states.Orders{}, time.Now())
	record.Requests = slices.DeleteFunc(slices.Clone(record.Requests), func(r wire.LeaseRequest) bool { return time.Since(r.Since) > requestLife })
	return record
}

// give records an order: first its event, and then the order that issue gives for the instant it is told. The caller holds c.ordering.
func (c *cluster) give(ctx context.Context, event audit.Event, issue func(now time.Time) states.Orders) error {
	record := c.ordersOf(c.name)
	now := time.Now().UTC().Truncate(time.Millisecond)
	if latest := record.Latest(); !now.After(latest) {
		now = latest.Add(time.Millisecond)
	}
	if err := c.Trail.RecordAll(ctx, []audit.Event{event}); err != nil {
		return err
	}
	record.Orders = record.Merge(issue(now), now)
	return c.orders.Put(ctx, c.name, record)
}

func (c *cluster) orderEvent(kind audit.Type, operator mtls.Identity, request wire.OrderRequest) audit.Event {
	var subject string
	if request.User != "" {
		subject = states.Address{Type: states.TypeUser, Name: request.User}.String()
	}
	return audit.New(audit.MasterSource, kind, subject, audit.Data{
		Actor: operator.String(), Trigger: audit.ByOperator, Outcome: audit.Succeeded, Cluster: c.name, Role: request.Role, Reason: request.Reason,
	})
}

// onOrdered works on the chosen clusters with no fetch and outside their turns, for an order must wait neither for git nor for an apply.
func (c *Controller) onOrdered(request wire.OrderRequest, work func(*cluster, fleet.Cluster) wire.OrderOutcome) ([]wire.OrderOutcome, error) {
	b := c.currentBranch()
	listed := b.fleet
	if b.rules.accepted != nil {
		listed = b.rules.accepted.Fleet
	}
	for _, name := range []string{request.User, request.Role} {
		if len(name) > 63 || strings.ContainsRune(name, 0) {
			return nil, fmt.Errorf("%q cannot be the name of a role", name)
		}
	}
	if len(request.Reason) > maxReason {
		return nil, fmt.Errorf("a reason may have %d bytes at most", maxReason)
	}
	clusters, err := c.choose(listed, request.Target)
	return release.ForEach(clusters, 8*atOnce, func(chosen fleet.Cluster) wire.OrderOutcome {
		outcome := work(c.cluster(chosen.Name), chosen)
		outcome.Cluster = chosen.Name
		return outcome
	}), err
}

const maxReason = 1000

func refused(err error) wire.OrderOutcome {
	if release.IsBlocked(err) {
		return wire.OrderOutcome{State: wire.OrderBlocked, Details: release.Lines(err)}
	}
	return wire.OrderOutcome{State: wire.OrderRefused, Details: release.Lines(err)}
}

var errObserved = errors.New("the cluster's mode is observe, in which pgpillar changes nothing")

// decree records an order, and has the nodes carry it out.
func (c *cluster) decree(ctx context.Context, event audit.Event, user string, issue func(time.Time) states.Orders) wire.OrderOutcome {
	c.ordering.Lock()
	err := c.give(ctx, event, issue)
	c.ordering.Unlock()
	if err != nil {
		return refused(err)
	}
	return c.command(ctx, event.Type, event.Data.Actor, user)
}

// Lock shuts a user out of the chosen clusters, on one operator's word.
func (c *Controller) Lock(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	if request.User == "" {
		return nil, errors.New("name the user to lock")
	}
	return c.onOrdered(request, func(c *cluster, listed fleet.Cluster) wire.OrderOutcome {
		if listed.Mode == states.Observe {
			return refused(errObserved)
		}
		if inForce := c.released.Load(); inForce != nil {
			if role, declared := inForce.Desired.Roles[request.User]; declared && !role.Login {
				return refused(fmt.Errorf("%q is a group, and a lock does not reach its members; lock each of them", request.User))
			}
		}
		return c.decree(ctx, c.orderEvent(audit.Locked, operator, request), request.User, func(now time.Time) states.Orders {
			return states.Orders{Locks: []states.Lock{{User: request.User, Reason: request.Reason, By: operator.String(), Since: now}}}
		})
	})
}

// Unlock also asks the leader, whose ledger knows of locks that a restored master does not.
func (c *Controller) Unlock(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		if !slices.Contains(c.ordersAt(c.probe(ctx, c.name)).Locked(), request.User) {
			return wire.OrderOutcome{State: wire.OrderIdle, Details: []string{"the user is not locked"}}
		}
		return c.decree(ctx, c.orderEvent(audit.Unlocked, operator, request), request.User, func(now time.Time) states.Orders {
			return states.Orders{Locks: []states.Lock{{User: request.User, Reason: request.Reason, By: operator.String(), Since: now, Lifted: true}}}
		})
	})
}

// ordersAt adds to the master's orders those in the leader's ledger. That is for showing and for lifting, and is never sent on.
func (c *cluster) ordersAt(nodes []node) states.Orders {
	primary, _ := primaryOf(nodes)
	return c.ordersOf(c.name).Merge(primary.status.Orders, time.Now())
}

// Suspend freezes the chosen clusters.
func (c *Controller) Suspend(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	return c.setSuspension(ctx, operator, request, audit.Suspended)
}

// Resume lets them go on.
func (c *Controller) Resume(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	return c.setSuspension(ctx, operator, request, audit.Resumed)
}

func (c *Controller) setSuspension(ctx context.Context, operator mtls.Identity, request wire.OrderRequest, kind audit.Type) ([]wire.OrderOutcome, error) {
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		if kind == audit.Resumed && !c.ordersAt(c.probe(ctx, c.name)).Suspension.Active {
			return wire.OrderOutcome{State: wire.OrderIdle, Details: []string{"the cluster is not suspended"}}
		}
		defer c.wake.Raise()
		return c.decree(ctx, c.orderEvent(kind, operator, request), "", func(now time.Time) states.Orders {
			return states.Orders{Suspension: states.Suspension{Active: kind == audit.Suspended, Reason: request.Reason, By: operator.String(), Since: now}}
		})
	})
}

// command sends the orders to every node at once.
func (c *cluster) command(ctx context.Context, kind audit.Type, actor, user string) wire.OrderOutcome {
	nodes := c.nodes(c.name)
	if len(nodes) == 0 {
		return wire.OrderOutcome{State: wire.OrderUnreachable, Details: []string{"the cluster has no agent"}}
	}
	answers, failures := make([]wire.Obedience, len(nodes)), make([]error, len(nodes))
	var commands sync.WaitGroup
	for i, n := range nodes {
		commands.Go(func() { answers[i], failures[i] = c.tell(ctx, n, actor, user) })
	}
	commands.Wait()
	outcome := wire.OrderOutcome{State: wire.OrderDone}
	for i, err := range failures {
		silent := errors.Is(err, wire.ErrNoAnswer) || errors.Is(err, wire.ErrLost) || errors.Is(err, context.DeadlineExceeded)
		if silent && outcome.State != wire.OrderFailed {
			outcome.State = wire.OrderUnreachable
		}
		if err != nil && !silent {
			outcome.State = wire.OrderFailed
		}
		if errors.Is(err, wire.ErrNoAnswer) {
			err = wire.ErrNoAnswer
		}
		if err != nil {
			outcome.Details = append(outcome.Details, nodes[i].id.Name+": "+err.Error())
		}
	}
	held := slices.IndexFunc(answers, func(a wire.Obedience) bool { return a.Held != "" })
	switch {
	case held >= 0 && (kind == audit.Unlocked || kind == audit.Leased):
		return wire.OrderOutcome{State: wire.OrderWaiting, Details: []string{"it is recorded, and takes effect once this is over: " + answers[held].Held}}
	case kind != audit.Locked:
	case slices.ContainsFunc(answers, func(a wire.Obedience) bool { return slices.Contains(a.Protected, user) }):
		return wire.OrderOutcome{State: wire.OrderFailed, Details: []string{"the role is protected, and pgpillar never changes it"}}
	case outcome.State == wire.OrderDone && !slices.ContainsFunc(answers, func(a wire.Obedience) bool { return !slices.Contains(a.Missing, user) }):
		return wire.OrderOutcome{State: wire.OrderIdle, Details: []string{"there is no such role; if the pillar creates it, it will be locked"}}
	}
	return outcome
}

func (c *cluster) tell(ctx context.Context, n node, actor, user string) (wire.Obedience, error) {
	ctx, cancel := context.WithTimeout(ctx, obeyTimeout)
	defer cancel()
	return askSealed(ctx, n, wire.Obey, wire.ToObey, wire.Release{Cluster: c.name, Actor: actor, Trigger: audit.ByOperator, Orders: c.ordersOf(c.name).Orders, Concerning: user})
}

// remind sends the orders to a node that has missed some, in the background.
func (c *cluster) remind(id mtls.Identity, report wire.NodeReport) {
	if !report.Obeyed.Before(c.ordersOf(c.name).Latest()) {
		return
	}
	for _, n := range c.nodes(c.name) {
		if n.id == id {
			c.mu.Lock()
			c.spawn(func(ctx context.Context) {
				if _, err := c.tell(ctx, n, masterActor, ""); err != nil && ctx.Err() == nil {
					c.Logger.Warn("a node has not carried out its orders", "node", id.String(), "error", err)
				}
			})
			c.mu.Unlock()
		}
	}
}

// inForceNow leaves out what has ended or been lifted.
func inForceNow(orders states.Orders) states.Orders {
	var left states.Orders
	for _, lease := range orders.Leases {
		if lease.Expires.After(time.Now()) {
			left.Leases = append(left.Leases, lease)
		}
	}
	for _, lock := range orders.Locks {
		if !lock.Lifted {
			left.Locks = append(left.Locks, lock)
		}
	}
	if orders.Suspension.Active {
		left.Suspension = orders.Suspension
	}
	return left
}

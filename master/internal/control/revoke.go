package control

import (
	"context"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// RevokeLease ends a lease now, or withdraws the request for one. It needs no approval.
func (c *Controller) RevokeLease(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		withdrawn, err := c.withdraw(ctx, operator, request)
		runsIn := func(orders states.Orders) bool {
			return slices.ContainsFunc(orders.InForce(time.Now()).Leases, func(l states.Lease) bool { return l.User == request.User && l.Role == request.Role })
		}
		seen := c.ordersOf(c.name).Orders
		if !runsIn(seen) {
			seen = c.ordersAt(c.probe(ctx, c.name))
		}
		switch {
		case err != nil:
			return refused(err)
		case runsIn(seen):
			return c.revoke(ctx, c.orderEvent(audit.LeaseRevoked, operator, request), request.User, seen)
		case withdrawn:
			return wire.OrderOutcome{State: wire.OrderDone, Details: []string{"the request is withdrawn"}}
		}
		return idle("there is no such lease")
	})
}

func (c *cluster) withdraw(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) (withdrawn bool, _ error) {
	c.ordering.Lock()
	defer c.ordering.Unlock()
	if !slices.ContainsFunc(c.ordersOf(c.name).Requests, func(r wire.LeaseRequest) bool { return r.User == request.User && r.Role == request.Role }) {
		return false, nil
	}
	event := c.orderEvent(audit.LeaseRevoked, operator, request)
	event.Data.Message = "the request is withdrawn"
	if err := c.Trail.RecordAll(ctx, []audit.Event{event}); err != nil {
		return false, err
	}
	return true, c.setRequest(ctx, wire.LeaseRequest{User: request.User, Role: request.Role}, false)
}

func (c *cluster) revoke(ctx context.Context, event audit.Event, user string, seen states.Orders) wire.OrderOutcome {
	return c.decree(ctx, event, user, seen, func(now, since time.Time) states.Orders {
		return states.Orders{Leases: []states.Lease{{User: user, Role: event.Data.Role, Expires: now, Reason: event.Data.Reason, By: event.Data.Actor, Since: since}}}
	})
}

// revokeOrphans ends the leases whose user or group the release in force has shut out, so that a revert does not bring them back.
func (c *cluster) revokeOrphans(ctx context.Context) {
	inForce := c.released.Load()
	for _, lease := range c.ordersOf(c.name).InForce(time.Now()).Leases {
		if inForce != nil && !inForce.Desired.CanLease(lease.User, lease.Role) {
			event := c.orderEvent(audit.LeaseRevoked, mtls.Identity{}, wire.OrderRequest{User: lease.User, Role: lease.Role, Reason: "the pillar no longer has the user or the group"})
			event.Data.Actor, event.Data.Trigger, event.Data.Commit = masterActor, audit.ByCommit, inForce.Commit
			c.revoke(ctx, event, lease.User, states.Orders{}) // If it cannot be recorded, the next round tries again.
		}
	}
}

package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// Hold has one resource of the chosen clusters left as it is, for a time.
func (c *Controller) Hold(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	if err := request.CheckHold(); err != nil {
		return nil, err
	}
	return c.onOrdered(request, func(c *cluster, listed fleet.Cluster) wire.OrderOutcome {
		inForce, err := c.lastGood(ctx)
		switch {
		case listed.Mode == states.Observe:
			return refused(errObserved)
		case err != nil:
			return refused(err)
		case inForce == nil:
			return idle("the cluster has no release")
		}
		address, err := inForce.Desired.Holdable(request.Address)
		if err != nil {
			return idle(err.Error())
		}
		seen, event := c.ordersAt(c.probe(ctx, c.name)), c.orderEvent(audit.Held, operator, request)
		until := time.Now().UTC().Add(request.For).Truncate(time.Millisecond)
		event.Data.Expires = until
		return noting(c.decree(ctx, event, "", seen, func(_, since time.Time) states.Orders {
			return states.Orders{Holds: []states.Hold{{Address: address, Until: until, Reason: request.Reason, By: operator.String(), Since: since}}}
		}), fmt.Sprintf("%s is held until %s", address, until.Format(time.RFC3339)))
	})
}

// noting adds a detail to an order that is done.
func noting(outcome wire.OrderOutcome, detail string) wire.OrderOutcome {
	if outcome.State == wire.OrderDone {
		outcome.Details = slices.Insert(outcome.Details, 0, detail)
	}
	return outcome
}

// Unhold ends a hold early.
func (c *Controller) Unhold(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		nodes := c.probe(ctx, c.name)
		seen := c.ordersAt(nodes)
		holds := seen.InForce(time.Now()).Holds
		i := slices.IndexFunc(holds, func(h states.Hold) bool { return h.Address.String() == request.Address })
		if i < 0 {
			return notFound(nodes, request.Address+" is not held")
		}
		defer c.wake.Raise()
		return c.decree(ctx, c.orderEvent(audit.Unheld, operator, request), "", seen, func(now, since time.Time) states.Orders {
			return states.Orders{Holds: []states.Hold{{Address: holds[i].Address, Until: now, Reason: request.Reason, By: operator.String(), Since: since}}}
		})
	})
}

// Suspend freezes the chosen clusters, for a time if the request has one.
func (c *Controller) Suspend(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	if request.For < 0 {
		return nil, errors.New("a suspension cannot end before it begins")
	}
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		event := c.orderEvent(audit.Suspended, operator, request)
		if request.For == 0 {
			return setSuspension(ctx, c, event, states.Orders{})
		}
		event.Data.Expires = time.Now().UTC().Add(request.For).Truncate(time.Millisecond)
		return noting(setSuspension(ctx, c, event, states.Orders{}), "suspended until "+event.Data.Expires.Format(time.RFC3339))
	})
}

// Resume lets them go on.
func (c *Controller) Resume(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		seen := c.ordersAt(c.probe(ctx, c.name))
		if !seen.Suspension.Active {
			return idle("the cluster is not suspended")
		}
		return setSuspension(ctx, c, c.orderEvent(audit.Resumed, operator, request), seen)
	})
}

func setSuspension(ctx context.Context, c *cluster, event audit.Event, seen states.Orders) wire.OrderOutcome {
	defer c.wake.Raise()
	return c.decree(ctx, event, "", seen, func(_, since time.Time) states.Orders {
		data := event.Data
		return states.Orders{Suspension: states.Suspension{Active: event.Type == audit.Suspended, Reason: data.Reason, By: data.Actor, Since: since, Until: data.Expires}}
	})
}

package orders

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Hold has one resource left as it is, for a time.
func (s *Service) Hold(ctx context.Context, o Order) protocol.OrderOutcome {
	current, err := s.Releases.Current(ctx, o.Cluster.Name)
	switch {
	case o.Cluster.Mode == states.Observe:
		return Refused(release.ErrObserved)
	case err != nil:
		return Refused(err)
	case current == nil:
		return idle("the cluster has no release")
	}
	address, err := current.Desired.Holdable(o.Address)
	if err != nil {
		return idle(err.Error())
	}
	_, seen := s.probe(ctx, o.Cluster.Name)
	event, until := o.event(audit.Held), timeIn(o.For)
	event.Data.Expires = until
	outcome := s.recordAndSend(ctx, event, "", seen, func(_, since time.Time) states.Orders { return o.hold(address, since, until) })
	return withDetail(outcome, fmt.Sprintf("%s is held until %s", address, until.Format(time.RFC3339)))
}

func (o Order) hold(address states.Address, since, until time.Time) states.Orders {
	return states.Orders{Holds: []states.Hold{{Address: address, Until: until, Reason: o.Reason, By: o.Operator.String(), Since: since}}}
}

// Unhold ends a hold early.
func (s *Service) Unhold(ctx context.Context, o Order) protocol.OrderOutcome {
	nodes, seen := s.probe(ctx, o.Cluster.Name)
	holds := seen.ActiveAt(time.Now()).Holds
	i := slices.IndexFunc(holds, func(h states.Hold) bool { return h.Address.String() == o.Address })
	if i < 0 {
		return notFound(nodes, o.Address+" is not held")
	}
	defer s.Releases.Wake(o.Cluster.Name)
	return s.recordAndSend(ctx, o.event(audit.Unheld), "", seen, func(now, since time.Time) states.Orders { return o.hold(holds[i].Address, since, now) })
}

// CheckSuspend refuses a request that Suspend cannot take.
func CheckSuspend(request protocol.OrderRequest) error {
	if request.For < 0 {
		return errors.New("a suspension cannot end before it begins")
	}
	return nil
}

// Suspend freezes a cluster, for a time if the order has one.
func (s *Service) Suspend(ctx context.Context, o Order) protocol.OrderOutcome {
	event := o.event(audit.Suspended)
	if o.For == 0 {
		return s.setSuspension(ctx, event, states.Orders{})
	}
	event.Data.Expires = timeIn(o.For)
	return withDetail(s.setSuspension(ctx, event, states.Orders{}), "suspended until "+event.Data.Expires.Format(time.RFC3339))
}

// Resume ends a suspension.
func (s *Service) Resume(ctx context.Context, o Order) protocol.OrderOutcome {
	_, seen := s.probe(ctx, o.Cluster.Name)
	if !seen.Suspension.Active {
		return idle("the cluster is not suspended")
	}
	return s.setSuspension(ctx, o.event(audit.Resumed), seen)
}

func (s *Service) setSuspension(ctx context.Context, event audit.Event, seen states.Orders) protocol.OrderOutcome {
	data := event.Data
	defer s.Releases.Wake(data.Cluster)
	return s.recordAndSend(ctx, event, "", seen, func(_, since time.Time) states.Orders {
		return states.Orders{Suspension: states.Suspension{Active: event.Type == audit.Suspended, Reason: data.Reason, By: data.Actor, Since: since, Until: data.Expires}}
	})
}

// CheckNotSuspended says who has suspended the cluster, or is nil. The nodes have been probed.
func (b *Book) CheckNotSuspended(cluster string, probed agents.Nodes) error {
	if s := b.WithLedger(cluster, probed).Suspension; s.Active {
		return fmt.Errorf("%s has suspended the cluster; run `pgpillar resume` to continue", s.By)
	}
	return nil
}

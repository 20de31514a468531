package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// lookUpTimeout bounds the wait for nodes that all hang. The lock is then recorded with no check.
const lookUpTimeout = 5 * time.Second

// Lock shuts a user out of the chosen clusters, on one operator's word.
func (c *Controller) Lock(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	if request.User == "" {
		return nil, errors.New("name the user to lock")
	}
	return c.onOrdered(request, func(c *cluster, listed fleet.Cluster) wire.OrderOutcome {
		if listed.Mode == states.Observe {
			return refused(errObserved)
		}
		if err := kindOf(ctx, request.User, c.desired(), c.nodes(c.name)).Refusal(request.User); err != nil {
			return refused(err)
		}
		return c.decree(ctx, c.orderEvent(audit.Locked, operator, request), request.User, states.Orders{}, func(_, since time.Time) states.Orders {
			return states.Orders{Locks: []states.Lock{{User: request.User, Reason: request.Reason, By: operator.String(), Since: since}}}
		})
	})
}

// desired is that of the release in force. It is empty until that is known.
func (c *cluster) desired() states.Desired {
	if inForce := c.released.Load(); inForce != nil {
		return inForce.Desired
	}
	return states.Desired{}
}

// kindOf goes by the pillar for a role that it manages, and otherwise asks the nodes. One that takes it for a user is enough.
func kindOf(ctx context.Context, name string, desired states.Desired, nodes []node) (kind wire.RoleKind) {
	switch role, declared := desired.Roles[name]; {
	case !declared:
	case !role.Login && role.Ensure != states.Unmanaged:
		return wire.KindGroup
	case role.Login:
		return wire.KindUser
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	answers := make(chan wire.RoleKind, len(nodes))
	for _, n := range nodes {
		go func() {
			answer, _ := ask(ctx, n, wire.LookUpRole, name) // The order itself reports a node that is silent.
			answers <- answer
		}()
	}
	for range nodes {
		switch answer := <-answers; answer {
		case wire.KindUser, wire.KindProtected:
			return answer
		case wire.KindGroup:
			kind = answer
		default:
		}
	}
	return kind
}

// Unlock lifts a lock, which may be in the leader's ledger alone. Nobody lifts their own.
func (c *Controller) Unlock(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	if strings.TrimSpace(request.Reason) == "" {
		return nil, errors.New("an unlock needs a reason")
	}
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		nodes := c.probe(ctx, c.name)
		seen, event := c.ordersAt(nodes), c.orderEvent(audit.Unlocked, operator, request)
		if !slices.Contains(seen.Locked(), request.User) {
			return notFound(nodes, "the user is not locked")
		}
		if isOwnRole(operator, request.User, c.desired()) {
			err := fmt.Errorf("%q is your own role; ask another operator to unlock it", request.User)
			event.Data.Outcome, event.Data.Message = audit.Refused, err.Error()
			c.recordOrLog(ctx, event)
			return refused(err)
		}
		outcome := c.decree(ctx, event, request.User, seen, func(_, since time.Time) states.Orders {
			return states.Orders{Locks: []states.Lock{{User: request.User, Reason: request.Reason, By: operator.String(), Since: since, Lifted: true}}}
		})
		logins := c.desired().WithLogins([]string{request.User})
		for _, hold := range seen.InForce(time.Now()).Holds {
			if outcome.State == wire.OrderDone && hold.Address.Type == states.TypeUser && slices.Contains(logins, hold.Address.Name) {
				return waiting(hold.Address.String() + " is held; `pgpillar unhold` ends that")
			}
		}
		return outcome
	})
}

// isOwnRole tells a role that has the operator's name, in any case, or that logs in for such a user.
func isOwnRole(operator mtls.Identity, role string, desired states.Desired) bool {
	return slices.ContainsFunc(desired.WithLogins([]string{role}), func(name string) bool { return strings.EqualFold(name, operator.Name) })
}

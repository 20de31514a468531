package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	Requests    []wire.LeaseRequest `json:"requests,omitempty"`
	DeletedKeys []wire.DeletedKey   `json:"deleted_keys,omitempty"`
}

func (c *Controller) ordersOf(cluster string) ordersRecord {
	record, _ := c.orders.Get(cluster)
	record.Orders = record.Merge(states.Orders{}, time.Now())
	record.Requests = slices.DeleteFunc(slices.Clone(record.Requests), func(r wire.LeaseRequest) bool { return time.Since(r.Since) > requestLife })
	return record
}

// issuer makes an order that is given now. Since ranks it above all before it, and may be a little later.
type issuer func(now, since time.Time) states.Orders

// give records an order: first its event, and then the order itself. It also outranks those in seen. The caller holds c.ordering.
func (c *cluster) give(ctx context.Context, event audit.Event, seen states.Orders, issue issuer) error {
	record, now := c.ordersOf(c.name), time.Now().UTC().Truncate(time.Millisecond)
	if err := c.Trail.RecordAll(ctx, []audit.Event{event}); err != nil {
		return err
	}
	record.Orders = record.Merge(issue(now, record.Merge(seen, now).NextSince(now)), now)
	return c.orders.Put(ctx, c.name, record)
}

func (c *cluster) orderEvent(kind audit.Type, operator mtls.Identity, request wire.OrderRequest) audit.Event {
	subject := request.Address
	if request.User != "" {
		subject = states.Address{Type: states.TypeUser, Name: request.User}.String()
	}
	return audit.New(audit.MasterSource, kind, subject, audit.Data{
		Actor: operator.String(), Trigger: audit.ByOperator, Outcome: audit.Succeeded, Cluster: c.name, Role: request.Role, Reason: request.Reason,
	})
}

// onOrdered works on the chosen clusters with no fetch and outside their turns, for an order must
// wait neither for git nor for an apply. If the request or its target is refused, it works on none.
func (c *Controller) onOrdered(request wire.OrderRequest, work func(*cluster, fleet.Cluster) wire.OrderOutcome) ([]wire.OrderOutcome, error) {
	b := c.currentBranch()
	listed := b.fleet
	if b.rules.accepted != nil {
		listed = b.rules.accepted.Fleet
	}
	if err := request.Check(); err != nil {
		return nil, err
	}
	clusters, err := c.choose(listed, request.Target)
	if err != nil {
		return nil, err
	}
	return release.ForEach(clusters, 8*atOnce, func(chosen fleet.Cluster) wire.OrderOutcome {
		outcome := work(c.cluster(chosen.Name), chosen)
		outcome.Cluster = chosen.Name
		return outcome
	}), nil
}

func refused(err error) wire.OrderOutcome {
	if release.IsBlocked(err) {
		return wire.OrderOutcome{State: wire.OrderBlocked, Details: release.Lines(err)}
	}
	return wire.OrderOutcome{State: wire.OrderRefused, Details: release.Lines(err)}
}

func idle(why string) wire.OrderOutcome {
	return wire.OrderOutcome{State: wire.OrderIdle, Details: []string{why}}
}

func waiting(why string) wire.OrderOutcome {
	return wire.OrderOutcome{State: wire.OrderWaiting, Details: []string{"it is recorded, and takes effect once this is over: " + why}}
}

// notFound is for an order that is to be lifted. Only the leader can say that there is none, since some are in its ledger alone.
func notFound(nodes []node, why string) wire.OrderOutcome {
	if _, err := primaryOf(nodes); err != nil && len(nodes) > 0 {
		return refused(fmt.Errorf("the master has no such order, and the leader's ledger cannot be asked; try again later: %w", err))
	}
	return idle(why)
}

var errObserved = errors.New("the cluster's mode is observe, in which pgpillar changes nothing")

// decree records an order, and has the nodes carry it out.
func (c *cluster) decree(ctx context.Context, event audit.Event, user string, seen states.Orders, issue issuer) wire.OrderOutcome {
	c.ordering.Lock()
	err := c.give(ctx, event, seen, issue)
	c.ordering.Unlock()
	if err != nil {
		return refused(err)
	}
	return c.command(ctx, event.Type, event.Data.Actor, user)
}

// ordersAt adds to the master's orders those in the leader's ledger: what was ordered on
// that node, and what a restored master has lost. That is for showing and for lifting, and is never sent on.
func (c *cluster) ordersAt(nodes []node) states.Orders {
	primary, _ := primaryOf(nodes)
	return c.ordersOf(c.name).Merge(primary.status.Orders, time.Now())
}

// command sends the orders to every node at once.
func (c *cluster) command(ctx context.Context, kind audit.Type, actor, user string) wire.OrderOutcome {
	nodes := c.nodes(c.name)
	if len(nodes) == 0 {
		return wire.OrderOutcome{State: wire.OrderUnreachable, Details: []string{"the cluster has no agent"}}
	}
	answers := make([]answer, len(nodes))
	var commands sync.WaitGroup
	for i, n := range nodes {
		commands.Go(func() {
			answers[i].node = n.id.Name
			answers[i].Obedience, answers[i].err = c.tell(ctx, n, actor, user)
		})
	}
	commands.Wait()
	return outcomeOf(kind, user, answers)
}

// answer is one node's to an order.
type answer struct {
	wire.Obedience
	node string
	err  error
}

// outcomeOf is done only if every node has confirmed the order.
func outcomeOf(kind audit.Type, user string, answers []answer) wire.OrderOutcome {
	outcome := wire.OrderOutcome{State: wire.OrderDone}
	for _, a := range answers {
		detail := a.Note
		switch {
		case a.err == nil:
		case errors.Is(a.err, wire.ErrNoAnswer):
			outcome.State, detail = worse(outcome.State, wire.OrderUnreachable), wire.ErrNoAnswer.Error()
		case errors.Is(a.err, wire.ErrLost), errors.Is(a.err, context.DeadlineExceeded):
			outcome.State, detail = worse(outcome.State, wire.OrderUnreachable), a.err.Error()
		default:
			outcome.State, detail = wire.OrderFailed, a.err.Error()
		}
		if detail != "" {
			outcome.Details = append(outcome.Details, a.node+": "+detail)
		}
	}
	held := slices.IndexFunc(answers, func(a answer) bool { return a.Held != "" })
	switch {
	case held >= 0 && (kind == audit.Unlocked || kind == audit.Leased):
		return waiting(answers[held].Held)
	case kind != audit.Locked:
	case slices.ContainsFunc(answers, func(a answer) bool { return slices.Contains(a.Protected, user) }):
		return wire.OrderOutcome{State: wire.OrderFailed, Details: []string{wire.KindProtected.Refusal(user).Error()}}
	case outcome.State == wire.OrderDone && !slices.ContainsFunc(answers, func(a answer) bool { return !slices.Contains(a.Missing, user) }):
		return idle("there is no such role; the lock is recorded, and holds if one is created")
	}
	return outcome
}

func worse(state, other wire.OrderState) wire.OrderState {
	if state == wire.OrderFailed {
		return state
	}
	return other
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

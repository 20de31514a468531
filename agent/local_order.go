package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// LocalOrder is given on the leader's node, with no master. It locks a User, or holds an Address.
type LocalOrder struct {
	protocol.OrderRequest
	// By is who gives it, as user@host.
	By string `json:"by"`
}

// Order has the running agent carry out an order. If none runs, it does so itself: it reads
// patroni.yml, as systemd may for the agent, and then calls become to take on the agent's user.
func (c Config) Order(ctx context.Context, order LocalOrder, become func() error) (protocol.OrderOutcome, error) {
	answer, err := askRunning(ctx, c.StateDir, socketRequest{Order: &order})
	switch {
	case errors.Is(err, fs.ErrPermission):
		return answer.Outcome, fmt.Errorf("this user may not enter %s; run this as root, or as the agent's user", c.StateDir)
	case !isNotRunning(err):
		return answer.Outcome, err
	}
	a := newAgent(c, slog.New(slog.DiscardHandler))
	defer a.Close()
	for _, step := range []func(context.Context) error{a.loadKeys, a.openServer, func(context.Context) error { return become() }, a.openState} {
		if err := step(ctx); err != nil {
			return protocol.OrderOutcome{}, fmt.Errorf("the agent is not running, and this command cannot do the work itself: %w", err)
		}
	}
	return a.localOrders().give(ctx, order), nil
}

// localOrders carries out orders that are given on this node. They go into the ledger alone, which takes them to the standbys and, by its events, to the trail.
type localOrders struct {
	*guard
	id mtls.Identity
}

func (a *Agent) localOrders() localOrders { return localOrders{a.guard, a.recipient.Node} }

func (o localOrders) give(ctx context.Context, order LocalOrder) protocol.OrderOutcome {
	outcome := protocol.OrderOutcome{Cluster: o.id.Cluster, State: protocol.OrderRefused}
	orders, event, err := o.draft(ctx, order)
	if err != nil {
		outcome.Details = []string{err.Error()}
		return outcome
	}
	if outcome.Details, err = o.carryOut(ctx, order, orders, event); err != nil {
		outcome.State, outcome.Details = protocol.OrderFailed, []string{err.Error()}
	} else {
		outcome.State = protocol.OrderDone
	}
	return outcome
}

// draft changes nothing.
func (o localOrders) draft(ctx context.Context, order LocalOrder) (orders states.Orders, event audit.Event, err error) {
	server, err := o.engine.Probe(ctx)
	release := o.current()
	switch {
	case err != nil:
		return orders, event, err
	case !server.Primary && (!server.RevokeOnly || order.Address != ""):
		return orders, event, fmt.Errorf("%s; run this on the leader's node", cmp.Or(server.NotPrimary, "this node is a replica"))
	case release.Mode == states.Observe:
		return orders, event, errors.New("the cluster's mode is observe, in which pgpillar changes nothing")
	case strings.TrimSpace(order.Reason) == "":
		return orders, event, errors.New("give a reason")
	case order.Check() != nil:
		return orders, event, order.Check()
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	since := server.Orders.Merge(release.Orders, now).NextSince(now)
	data := audit.Data{Actor: order.By, Trigger: audit.ByOperator, Outcome: audit.Succeeded, Cluster: o.id.Cluster, Node: o.id.Name, Reason: order.Reason}
	source := audit.ClusterSource(o.id.Cluster)
	if order.Address == "" {
		orders.Locks = []states.Lock{{User: order.User, Reason: order.Reason, By: order.By, Since: since}}
		return orders, audit.New(source, audit.Locked, states.Address{Type: states.TypeUser, Name: order.User}.String(), data), o.mayLock(ctx, release, order.User)
	}
	address, err := release.Desired.Holdable(order.Address)
	data.Expires = now.Add(order.For)
	orders.Holds = []states.Hold{{Address: address, Until: data.Expires, Reason: order.Reason, By: order.By, Since: since}}
	return orders, audit.New(source, audit.Held, address.String(), data), cmp.Or(order.CheckHold(), err)
}

func (o localOrders) mayLock(ctx context.Context, release bundle.Release, user string) error {
	kind, err := o.engine.LookUpRole(ctx, user)
	switch {
	case err != nil:
		return err
	case kind == protocol.KindMissing:
		return fmt.Errorf("there is no role %q", user)
	case kind == protocol.KindGroup && release.Desired.Roles[user].Login:
		return nil
	}
	return kind.Refusal(user)
}

// carryOut says what it has made sure of.
func (o localOrders) carryOut(ctx context.Context, order LocalOrder, orders states.Orders, event audit.Event) (details []string, err error) {
	why := cause{audit.ByOperator, order.By}
	release := o.release(why)
	release.Orders = release.Orders.Merge(orders, time.Now())
	o.mu.Lock()
	err = o.endAs(ctx, release, event)
	o.mu.Unlock()
	if errors.Is(err, apply.ErrNotPrimary) {
		return nil, fmt.Errorf("this node has stopped leading: %w", err)
	} else if err != nil {
		return nil, err
	}
	o.expect(why, false)
	if order.Address != "" {
		o.repair.Raise()
		details = []string{fmt.Sprintf("%s is held until %s", order.Address, event.Data.Expires.Format(time.RFC3339))}
	} else {
		logins := release.Desired.WithLogins([]string{order.User})
		if _, err = o.awaitAccessEnded(ctx, logins); err == nil {
			err = o.pooler.awaitEnded(ctx, logins)
		}
		details = []string{order.User + " cannot log in, and has no session on this node"}
	}
	if err != nil {
		return nil, err
	}
	return append(details, o.awaitStandbys(ctx)), nil
}

// awaitStandbys says whether the order would outlast a failover.
func (o localOrders) awaitStandbys(ctx context.Context) string {
	server, err := o.engine.Probe(ctx)
	for deadline := time.Now().Add(replayWait); err == nil; err = ctx.Err() {
		connected, current, err := o.engine.Standbys(ctx, server.Position)
		switch {
		case err != nil:
			return "the standbys were not checked: " + err.Error()
		case connected == 0:
			return "no standby is connected"
		case current == connected || time.Now().After(deadline):
			return fmt.Sprintf("connected standbys that have stored the order: %d of %d", current, connected)
		}
		daemon.Sleep(ctx, 20*time.Millisecond)
	}
	return "the standbys were not checked: " + err.Error()
}

package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// replayTimeout is how long one round waits for replicas that answer.
const replayTimeout = 3 * time.Second

// observer is a cluster just after its release was brought up to date with Vault and delivered. It lives for one round of steps.
type observer struct {
	ctx     context.Context
	driver  *Driver
	current *release.Candidate
	sent    bundle.Release
	nodes   agents.Nodes
	primary agents.Node
	// suspended is nil unless the cluster is.
	suspended error

	plan           *states.Plan
	replayDeadline time.Time
}

func (d *Driver) observe(ctx context.Context, cluster string, session Session) (o *observer, err error) {
	o = &observer{ctx: ctx, driver: d}
	if o.current, err = d.Releases.Current(ctx, cluster); err != nil || o.current == nil {
		return nil, errors.Join(err, errNoSuchUser)
	}
	if o.sent, err = session.Refresh(ctx); err != nil {
		return nil, err
	}
	o.nodes = d.Agents.Probe(ctx, cluster)
	o.suspended = d.Orders.CheckNotSuspended(cluster, o.nodes)
	o.primary, err = o.nodes.Primary()
	return o, err
}

func (o *observer) NotSuspended() error { return o.suspended }

func (o *observer) NotShared(user string) error {
	return o.driver.Releases.CheckNotShared(o.ctx, o.current, user)
}

func (o *observer) WithLogins(users []string) []string { return o.current.Desired.WithLogins(users) }

// Applied ignores trouble with other resources, so that it holds up no rotation.
func (o *observer) Applied(role string) error {
	leader, generation, address := o.primary.Status, o.sent.Generation, states.Address{Type: states.TypeUser, Name: role}
	switch {
	case leader.Applied != generation || leader.LastRun.Generation != generation:
		return fmt.Errorf("%s has not applied generation %s", leader.Name, generation)
	case slices.Contains(leader.LastRun.Held, address):
		return fmt.Errorf("%s is held; run `pgpillar unhold` to let the rotation continue", address)
	case leader.LastRun.Pending == 0 && len(leader.LastRun.Problems) == 0:
		return nil
	}
	if o.plan == nil {
		plan, err := o.primary.Plan(o.ctx, o.sent)
		if err != nil {
			return err
		}
		o.plan = &plan
	}
	if blocks := release.Unadopted(o.sent.Cluster, o.plan); blocks != nil {
		return blocks
	}
	if i := slices.IndexFunc(o.plan.Problems, func(p states.Problem) bool { return p.Address == address && !p.OnHBA() }); i >= 0 {
		return unplannable{fmt.Errorf("%s: %s", address, o.plan.Problems[i].Message)}
	}
	if i := slices.IndexFunc(o.plan.Steps, func(s states.Step) bool { return s.Address == address && !s.OnHBA() }); i >= 0 {
		return fmt.Errorf("%s has not applied all of %s (%s)", leader.Name, address, o.plan.Steps[i].Summary)
	}
	return nil
}

// Replicated also needs each node to hold the release, in case it is promoted.
// A node whose agent is silent may still be serving clients, so it counts as behind.
func (o *observer) Replicated() error {
	o.replayDeadline = cmp.Or(o.replayDeadline, time.Now().Add(replayTimeout))
	generation, position := o.sent.Generation, o.primary.Status.LastRun.Position
	behind := func(n agents.Node) bool {
		s := n.Status
		return n.ID != o.primary.ID && (s.NotPrimary != "" || s.Held != generation || s.Applied != generation || position == 0 || s.Position < position)
	}
	for {
		i := slices.IndexFunc(o.nodes, behind)
		if i < 0 {
			return nil
		}
		if j := slices.IndexFunc(o.nodes, func(n agents.Node) bool { return n.Status.Error+n.Status.ServerError != "" }); j >= 0 {
			return unreachable(o.nodes[j].ID.Name)
		}
		if time.Now().After(o.replayDeadline) || !daemon.Sleep(o.ctx, minInterval/5) {
			return fmt.Errorf("%s has not replayed generation %s", o.nodes[i].ID.Name, generation)
		}
		o.nodes = o.driver.Agents.Probe(o.ctx, o.sent.Cluster)
	}
}

func (o *observer) NoSessions(role string) error {
	return checkNoSessions(o.ctx, o.nodes, map[string]time.Time{role: {}})
}

// checkNoSessions is nil if no node has one that a role began before its time. A zero time is any time.
func checkNoSessions(ctx context.Context, nodes agents.Nodes, before map[string]time.Time) (silent error) {
	for _, n := range nodes {
		switch count, err := n.CountSessions(ctx, before); {
		case errors.Is(err, wire.ErrUnchecked):
			silent = cmp.Or(silent, fmt.Errorf("%s: %w", n.ID.Name, err))
		case err != nil:
			silent = unreachable(n.ID.Name)
		case count > 0:
			return fmt.Errorf("%s still has old sessions (%d)", n.ID.Name, count)
		}
	}
	return silent
}

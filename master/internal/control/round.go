package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// replayPatience is how long a round waits for replicas that answer.
const replayPatience = 3 * time.Second

// round is a cluster just after its release was brought up to date with Vault and delivered. It answers what rotations wait for.
type round struct {
	*cluster
	inForce *release.Candidate
	members []node
	primary node
	// suspended is nil unless the cluster is.
	suspended error

	plan    *states.Plan
	patient time.Time
}

func (c *cluster) newRound(ctx context.Context) (_ *round, err error) {
	n := &round{cluster: c}
	if n.inForce, err = c.lastGood(ctx); err != nil || n.inForce == nil {
		return nil, errors.Join(err, errNoSuchUser)
	}
	if err := c.renew(ctx, n.inForce); err != nil {
		return nil, err
	}
	if c.behind.Swap(false) {
		_, _ = c.deliver(ctx, order{}) // The probe tells what came of it.
	}
	n.members = c.probe(ctx, c.name)
	if s := c.ordersAt(n.members).Suspension; s.Active {
		n.suspended = fmt.Errorf("%s has suspended the cluster; `pgpillar resume` lets it go on", s.By)
	}
	n.primary, err = primaryOf(n.members)
	return n, err
}

// unplannable is a problem that the planner has with a role.
type unplannable struct{ error }

// applied is nil if the leader has a role as the release asks. Trouble with other resources holds up no rotation.
func (n *round) applied(ctx context.Context, role string) error {
	leader, generation := n.primary.status, n.issued.Generation
	if leader.Applied != generation || leader.LastRun.Generation != generation {
		return fmt.Errorf("%s has not applied generation %s", leader.Name, generation)
	}
	if address := (states.Address{Type: states.TypeUser, Name: role}); slices.Contains(leader.LastRun.Held, address) {
		return fmt.Errorf("%s is held; `pgpillar unhold` lets the rotation go on", address)
	}
	if leader.LastRun.Pending == 0 && len(leader.LastRun.Problems) == 0 {
		return nil
	}
	if n.plan == nil {
		plan, err := n.primary.Plan(ctx, *n.issued)
		if err != nil {
			return err
		}
		n.plan = &plan
	}
	if blocks := release.Unadopted(n.name, n.plan); blocks != nil {
		return blocks
	}
	address := states.Address{Type: states.TypeUser, Name: role}
	if i := slices.IndexFunc(n.plan.Problems, func(p states.Problem) bool { return p.Address == address }); i >= 0 {
		return unplannable{fmt.Errorf("%s: %s", address, n.plan.Problems[i].Message)}
	}
	if i := slices.IndexFunc(n.plan.Steps, func(s states.Step) bool { return s.Address == address }); i >= 0 {
		return fmt.Errorf("%s has not applied all of %s (%s)", leader.Name, address, n.plan.Steps[i].Summary)
	}
	return nil
}

// replicated is nil once every other node has replayed the release, and holds it in case it is promoted.
// A node whose agent is silent may well be serving clients, so it counts as behind.
func (n *round) replicated(ctx context.Context) error {
	if n.patient.IsZero() {
		n.patient = time.Now().Add(replayPatience)
	}
	leader, generation := n.primary.status, n.issued.Generation
	behind := func(m node) bool {
		s, position := m.status, leader.LastRun.Position
		return m.id != n.primary.id && (s.NotPrimary != "" || s.Held != generation || s.Applied != generation || position == 0 || s.Position < position)
	}
	for {
		i := slices.IndexFunc(n.members, behind)
		if i < 0 {
			return nil
		}
		if j := slices.IndexFunc(n.members, func(m node) bool { return m.status.Error+m.status.ServerError != "" }); j >= 0 {
			return unreachable(n.members[j].id.Name)
		}
		if time.Now().After(n.patient) || !pause(ctx, rotationPace/5) {
			return fmt.Errorf("%s has not replayed generation %s", n.members[i].id.Name, generation)
		}
		n.members = n.probe(ctx, n.name)
	}
}

// unreachable is the name of a node.
type unreachable string

func (u unreachable) Error() string {
	return string(u) + " cannot be reached; if it is gone for good, remove it with `pgpillar key delete`"
}

// sessions is nil if no node has one that a role began before its instant. A zero instant is any time.
func (c *cluster) sessions(ctx context.Context, before map[string]time.Time) (silent error) {
	for _, n := range c.nodes(c.name) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		count, err := wire.CountSessions.Call(ctx, c.Conn, n.id, before)
		cancel()
		if err != nil {
			silent = unreachable(n.id.Name)
		} else if count > 0 {
			return fmt.Errorf("%s still has old sessions (%d)", n.id.Name, count)
		}
	}
	return silent
}

// unshared is nil unless another user has the same secret, and would be refused until its own release followed.
func (c *Controller) unshared(ctx context.Context, candidate *release.Candidate, user string) error {
	for _, known := range c.known(c.currentBranch().fleet) {
		if other, _ := c.cluster(known.Name).lastGood(ctx); other != nil {
			if sharer := candidate.Sharer(user, other); sharer != "" {
				return fmt.Errorf("its secret is also that of %q on %s; give each a path of its own", sharer, known.Name)
			}
		}
	}
	return nil
}

// pause is false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

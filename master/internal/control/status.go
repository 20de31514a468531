package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// Status asks the chosen clusters' agents how they are, and adds how the head fared.
func (c *Controller) Status(ctx context.Context, _ mtls.Identity, request wire.Selection) (wire.FleetStatus, error) {
	b := c.currentBranch()
	status := wire.FleetStatus{Problems: release.Lines(b.err)}
	b.fetches.addTo(&status, time.Now(), c.Poll)
	if b.head != nil {
		status.Commit = b.head.ID
		status.Problems = append(status.Problems, release.Lines(cmp.Or(b.head.err, b.rules.problem()))...)
	}
	clusters, err := c.choose(b.fleet, request.Target)
	// With no clusters at all, the repository's problems are the answer.
	if err != nil && (!errors.Is(err, errNoMatch) || len(c.known(b.fleet)) > 0) {
		return status, err
	}
	status.Clusters = release.ForEach(clusters, atOnce, func(cluster fleet.Cluster) wire.ClusterStatus {
		return c.clusterStatus(ctx, cluster, b)
	})
	return status, nil
}

func (c *Controller) clusterStatus(ctx context.Context, cluster fleet.Cluster, b branch) wire.ClusterStatus {
	attempt := c.cluster(cluster.Name).lastAttempt()
	inForce, _ := c.Store.Releases.Get(cluster.Name)
	status := wire.ClusterStatus{
		Cluster: cluster.Name, Env: cluster.Env, Mode: cluster.Mode, Wave: cluster.Wave,
		Commit: inForce.Commit, Generation: inForce.Generation, Attempted: attempt.commit,
		Nodes: []wire.NodeStatus{},
	}
	headErr := attempt.err
	if errors.Is(headErr, errNoPrimary) {
		headErr = nil // The probe below is more recent.
	}
	if isQueued(headErr) {
		headErr = cmp.Or(c.rollout.reason(cluster.Name), headErr)
	}
	status.Problems = release.Lines(headErr)
	if attempt.approval != nil {
		status.Approval = new(*attempt.approval)
		status.Approval.Changes = nil // They can be long, and `plan` has them.
	}

	nodes := c.probe(ctx, cluster.Name)
	for _, n := range nodes {
		n.status.Orders = states.Orders{} // The cluster's are shown once.
		n.status.DeletedKeys = nil
		status.Nodes = append(status.Nodes, n.status)
		if n.status.Refused != "" && n.status.Held != inForce.Generation {
			status.Problems = append(status.Problems, n.id.Name+" refused its release: "+n.status.Refused)
		}
	}
	primary, primaryErr := primaryOf(nodes)
	run := primary.status.LastRun
	status.Problems = append(append(status.Problems, release.Lines(primaryErr)...), run.Problems...)
	status.Leader, status.Timeline, status.Applied = primary.id.Name, primary.status.Timeline, primary.status.Commit
	status.Drift, status.Checked = run.Pending+run.Postponed, run.Time
	for _, n := range nodes {
		replica := !n.status.Primary && n.status.NotPrimary == "" && n.status.Applied == primary.status.Applied
		if replica && run.Position > 0 && n.status.Position >= run.Position {
			status.Replicated++
		}
	}
	status.Notices = append(noticesOf(nodes), c.cluster(cluster.Name).rotationNotices()...)
	if err := c.Trail.Room(ctx, cluster.Name); err != nil && !errors.Is(headErr, trail.ErrFull) {
		status.Problems = append(status.Problems, err.Error())
	}

	status.Orders, status.Requests = c.cluster(cluster.Name).ordersAt(nodes).InForce(time.Now()), c.cluster(cluster.Name).requests()

	switch {
	case status.Orders.Suspension.Active:
		status.State = wire.StateSuspended
	case isQueued(headErr):
		status.State = wire.StateQueued
	case isHalted(headErr):
		status.State = wire.StateHalted
	case release.IsWaiting(headErr) && b.rewritten == nil:
		status.State = wire.StateWaiting
	case release.IsBlocked(headErr) || b.rewritten != nil:
		status.State = wire.StateBlocked
	case headErr != nil:
		status.State = wire.StateRefused
	case primaryErr != nil:
		status.State = wire.StateUnreachable
	case b.head == nil || attempt.commit != b.head.ID || attempt.err != nil || run.Generation != inForce.Generation || run.Curbed && len(run.Problems) == 0:
		status.State = wire.StatePending
	case len(run.Problems) > 0 || run.Pending > 0 && cluster.Mode != states.Observe:
		status.State = wire.StateFailed
	case run.Pending > 0:
		status.State = wire.StateDrifted
	case primary.status.Applied != inForce.Generation && cluster.Mode != states.Observe:
		status.State = wire.StatePending // The server has been replaced since the last run.
	case len(run.Held) > 0:
		status.State = wire.StateHeld
	default:
		status.State = wire.StateConverged
	}
	return status
}

func noticesOf(nodes []node) (notices []string) {
	for _, n := range nodes {
		if n.status.Notice != "" {
			notices = append(notices, n.id.Name+": "+n.status.Notice)
		}
		if len(n.status.Overdue) > 0 {
			notices = append(notices, n.id.Name+": a lock or an expiry has not taken effect for "+strings.Join(n.status.Overdue, ", "))
		}
	}
	if slices.ContainsFunc(nodes, func(n node) bool { return n.status.Paused }) {
		notices = append(notices, "Patroni is paused, so there is no automatic failover")
	}
	return notices
}

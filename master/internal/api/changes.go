package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/reconcile"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/rollout"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// changes answers the requests that fetch the branch first: plan, apply, approve and override.
type changes struct {
	*Services
	progress progressCounts
	vouches  approval.Vouches
}

// plan shows what the latest commit, or another revision, would change. A rewritten branch can be planned, so that people can look at it.
func (c *changes) plan(ctx context.Context, _ mtls.Identity, request protocol.PlanRequest) ([]protocol.Outcome, error) {
	head := c.Source.Fetch(ctx)
	from, err := head.Latest, head.Err
	switch {
	case request.Files != nil:
		from, err = c.Source.OpenUpload(request.Files)
	case request.Rev != "":
		from, err = c.Source.Resolve(ctx, request.Rev)
	case head.Rewritten != nil:
		from, err = c.Source.Open(*head.Rewritten), nil
	}
	if err == nil {
		err = from.Err
	}
	if err != nil {
		return nil, err
	}
	clusters, err := c.choose(from.Revision.Fleet, request.Target)
	if err != nil {
		return nil, err
	}
	plan, end := c.progress.count(request.Target, len(clusters), func(cluster fleet.Cluster) protocol.Outcome {
		outcome := c.Clusters.Plan(ctx, cluster.Name, head, from, request)
		if request.Rev == "" && request.Files == nil {
			outcome.Blocks = append(outcome.Blocks, release.Lines(head.Err)...)
		}
		return outcome
	})
	defer end()
	outcomes, err := gatherPlans(clusters, maxPlanSize, plan)
	if err == nil && request.Files != nil {
		from.Revision.AddWarnings(ctx, clusters, outcomes, nil)
	}
	return outcomes, err
}

// apply reconciles the chosen clusters, and waits for their results.
func (c *changes) apply(ctx context.Context, operator mtls.Identity, request protocol.ApplyRequest) ([]protocol.Outcome, error) {
	now := reconcile.Request{Actor: operator.String(), Time: time.Now(), Urgent: true, Recreate: true}
	return c.inSessions(ctx, request.Target, request.Batch, func(s *reconcile.Session) protocol.Outcome { return s.Reconcile(ctx, now) })
}

// inSessions fetches, and runs work in a session of each chosen cluster, wave by wave.
func (c *changes) inSessions(ctx context.Context, target, batch string, work func(*reconcile.Session) protocol.Outcome) ([]protocol.Outcome, error) {
	head := c.Source.Fetch(ctx)
	if head.Err != nil && head.Rewritten == nil {
		return nil, head.Err
	}
	clusters, err := c.choose(head.Fleet, target)
	if err != nil {
		return nil, err
	}
	size, err := rollout.BatchSize(batch, len(clusters))
	if err != nil {
		return nil, err
	}
	c.Rollout.AwaitEarlierWaves(ctx, clusters)
	each, end := c.progress.count(target, len(clusters), func(cluster fleet.Cluster) protocol.Outcome {
		if head.Err != nil {
			return release.Outcome(cluster.Name, nil, head.Err)
		}
		session, err := c.Clusters.Open(ctx, cluster.Name)
		if err != nil {
			return release.Outcome(cluster.Name, nil, err)
		}
		defer session.Close()
		return work(session)
	})
	defer end()
	return rollout.InBatches(clusters, size, each), nil
}

func (c *changes) pendingRules(ctx context.Context, _ mtls.Identity, _ struct{}) (*protocol.PendingRules, error) {
	head := c.Source.Fetch(ctx)
	return head.Rules.Pending, errors.Join(head.Err, head.Rules.Err)
}

// approve takes a signed approval, and applies if that was the last one needed. An error means that it was not taken.
func (c *changes) approve(ctx context.Context, operator mtls.Identity, signed protocol.ApproveRequest) ([]protocol.Outcome, error) {
	request, now := approval.Request{ApproveRequest: signed, Operator: operator}, reconcile.Request{Actor: operator.String(), Time: time.Now(), Approves: true}
	if request.Cluster == approval.RulesKey {
		return nil, c.Source.ApproveRules(ctx, request)
	}
	head := c.Source.Fetch(ctx)
	if head.Err != nil {
		return nil, head.Err
	}
	if !slices.ContainsFunc(c.Agents.Clusters(head.Fleet), func(known fleet.Cluster) bool { return known.Name == request.Cluster }) {
		return nil, fmt.Errorf("there is no cluster %q", request.Cluster)
	}
	session, err := c.Clusters.Open(ctx, request.Cluster)
	if err != nil {
		return nil, fmt.Errorf("the approval was not taken in time: %w", err)
	}
	defer session.Close()
	review, err := session.Review(ctx)
	if err == nil && len(review.Proposals) < 2 && !request.Reject {
		err = review.Hard()
	}
	if err != nil {
		return nil, c.Approvals.Refuse(ctx, request, session.Head.Latest.ID, err)
	}
	if err := c.Approvals.Accept(ctx, request, approval.SubjectOf(review.Review, review.Proposals, request.Content)); err != nil {
		return nil, err
	}
	return []protocol.Outcome{session.Reconcile(ctx, now)}, nil
}

func (c *changes) approveLease(ctx context.Context, operator mtls.Identity, signed protocol.ApproveRequest) (protocol.OrderOutcome, error) {
	return c.Leases.Approve(ctx, approval.Request{ApproveRequest: signed, Operator: operator})
}

// waitingLeases lists the leases that wait for a user, each with what it would give now.
func (c *changes) waitingLeases(ctx context.Context, _ mtls.Identity, request protocol.OrderRequest) ([]protocol.OrderOutcome, error) {
	clusters, err := c.choose(c.Source.Head().Fleet, request.Target)
	if err != nil {
		return nil, err
	}
	return slices.Concat(release.ForEach(clusters, agents.AtOnce, func(cluster fleet.Cluster) []protocol.OrderOutcome {
		return c.Leases.Show(ctx, cluster.Name, request.User)
	})...), nil
}

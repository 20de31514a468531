package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/adopt"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// atOnce is how many clusters one command works on at a time.
const atOnce = 128

// Plan shows what the branch's head, or another revision, would change.
func (c *Controller) Plan(ctx context.Context, _ mtls.Identity, request wire.PlanRequest) ([]wire.Outcome, error) {
	from, historyErr, err := c.toPlan(ctx, request.Rev)
	if err == nil {
		err = from.err
	}
	if err != nil {
		return nil, err
	}
	clusters, err := c.choose(from.revision.Fleet, request.Target)
	if err != nil {
		return nil, err
	}
	return release.ForEach(clusters, atOnce, func(cluster fleet.Cluster) wire.Outcome {
		candidate, err := c.compile(ctx, from, cluster.Name)
		if err != nil {
			return release.Outcome(cluster.Name, nil, err)
		}
		primary, err := primaryOf(c.probe(ctx, cluster.Name))
		if err != nil {
			return release.Outcome(cluster.Name, candidate, err)
		}
		accepted := request.Rev == "" && historyErr == nil
		outcome := c.Releaser.Plan(ctx, candidate, primary, accepted)
		outcome.Blocks = append(outcome.Blocks, historyErr...)
		return outcome
	}), nil
}

// toPlan picks the commit for a plan. A rewritten head can be planned, so that it can be judged.
func (c *Controller) toPlan(ctx context.Context, rev string) (*snapshot, release.Blocked, error) {
	if rev != "" {
		commit, err := c.Repository.Resolve(ctx, rev)
		if err != nil {
			return nil, nil, err
		}
		return open(commit), nil, nil
	}
	b := c.fetch(ctx)
	if b.rewritten != nil {
		return open(*b.rewritten), release.Lines(b.err), nil
	}
	return b.head, nil, b.err
}

// Apply fetches, converges the chosen clusters and waits for their results.
func (c *Controller) Apply(ctx context.Context, operator mtls.Identity, request wire.Selection) ([]wire.Outcome, error) {
	return c.apply(ctx, request.Target, order{actor: operator.String(), given: time.Now()})
}

func (c *Controller) apply(ctx context.Context, target string, o order) ([]wire.Outcome, error) {
	b := c.fetch(ctx)
	if b.err != nil && b.rewritten == nil {
		return nil, b.err
	}
	clusters, err := c.choose(b.fleet, target)
	if err != nil {
		return nil, err
	}
	return release.ForEach(clusters, atOnce, func(cluster fleet.Cluster) wire.Outcome {
		if b.err != nil {
			return release.Outcome(cluster.Name, nil, b.err)
		}
		return c.cluster(cluster.Name).converge(ctx, o)
	}), nil
}

// Override lifts a block, on the record, and applies.
func (c *Controller) Override(ctx context.Context, operator mtls.Identity, request wire.OverrideRequest) ([]wire.Outcome, error) {
	if strings.TrimSpace(request.Reason) == "" {
		return nil, errors.New("an override needs a reason")
	}
	o := order{actor: operator.String(), given: time.Now()}
	switch request.Block {
	case wire.BlockBrake:
		o.brakeOverride = request.Reason
	case wire.BlockHistory:
		b := c.fetch(ctx)
		chosen, err := c.choose(b.fleet, request.Target)
		if err != nil {
			return nil, err
		}
		if all := len(c.known(b.fleet)); len(chosen) < all {
			return nil, fmt.Errorf("all %d clusters follow one branch, so its history is accepted for all or none; use the target '*'", all)
		}
		if err := c.acceptHistory(ctx, o.actor, request.Reason); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("there is no block %q to override", request.Block)
	}
	return c.apply(ctx, request.Target, o)
}

// Import describes one cluster as an SLS.
func (c *Controller) Import(ctx context.Context, _ mtls.Identity, request wire.Selection) ([]byte, error) {
	clusters, err := c.choose(c.currentBranch().fleet, request.Target)
	if err != nil {
		return nil, err
	}
	if len(clusters) > 1 {
		return nil, fmt.Errorf("target %q matches %d clusters; import them one at a time", request.Target, len(clusters))
	}
	primary, err := primaryOf(c.probe(ctx, clusters[0].Name))
	if err != nil {
		return nil, err
	}
	description, err := ask(ctx, primary, wire.Describe, struct{}{})
	if err != nil {
		return nil, err
	}
	return adopt.SLS(description)
}

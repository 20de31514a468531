package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	b, from, err := c.toPlan(ctx, request.Rev)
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
	plan, end := c.tallies.count(request.Target, len(clusters), func(cluster fleet.Cluster) wire.Outcome {
		outcome := c.peek(cluster.Name).plan(ctx, b, from, request.PolicyInput)
		if request.Rev == "" {
			outcome.Blocks = append(outcome.Blocks, release.Lines(b.err)...)
		}
		return outcome
	})
	defer end()
	return gatherPlans(clusters, maxPlanSize, plan)
}

// toPlan picks the commit for a plan. A rewritten head can be planned, so that it can be judged.
func (c *Controller) toPlan(ctx context.Context, rev string) (branch, *snapshot, error) {
	b := c.fetch(ctx)
	switch {
	case rev != "":
		commit, err := c.Repository.Resolve(ctx, rev)
		if err != nil {
			return b, nil, err
		}
		return b, c.open(commit), nil
	case b.rewritten != nil:
		return b, c.open(*b.rewritten), nil
	}
	return b, b.head, b.err
}

// plan judges every revision by the accepted rules, so that no policy runs here that nobody has agreed to.
func (c *cluster) plan(ctx context.Context, b branch, from *snapshot, withInput bool) wire.Outcome {
	d, err := c.docket(ctx, from, b.rules.accepted)
	if errors.Is(err, errNoRules) {
		err = cmp.Or(b.rules.err, err)
	}
	if err != nil {
		return release.Outcome(c.name, d.Candidate, err)
	}
	isHead := from == b.head
	review, err := c.review(ctx, d, c.probe(ctx, c.name), isHead)
	if review == nil {
		return release.Outcome(c.name, d.Candidate, err)
	}
	ruleErr := b.rules.admit(from, c.name)
	if !isHead {
		_, ruleErr = compileRules(from.revision, d.Rules)
	}

	var outcome wire.Outcome
	if err == nil {
		outcome = c.Releaser.Show(ctx, review.Review, review.primary, isHead && ruleErr == nil && review.Waits == nil)
	} else {
		outcome = review.Outcome(err)
	}
	rest := release.Outcome(c.name, nil, ruleErr)
	outcome.Blocks, outcome.Errors = append(outcome.Blocks, rest.Blocks...), append(outcome.Errors, rest.Errors...)
	if book, err := from.revision.Rulebook(); err == nil && book.Digest() != d.Rules.Digest() {
		note := "fleet.yaml, the policies or the signing keys change; this plan is judged by those that are accepted"
		if d.Rules.Fleet.NeedsApprovals() {
			note += ", and the new ones need a platform approval"
		}
		outcome.Warnings = append(outcome.Warnings, note)
	}
	if withInput && err == nil {
		outcome.PolicyInput, err = review.PolicyInput(ctx)
		outcome.Errors = append(outcome.Errors, release.Lines(err)...)
	}
	return outcome
}

// Apply fetches, converges the chosen clusters and waits for their results.
func (c *Controller) Apply(ctx context.Context, operator mtls.Identity, request wire.ApplyRequest) ([]wire.Outcome, error) {
	o := order{actor: operator.String(), given: time.Now(), haste: true, recreate: true}
	return c.inWaves(ctx, request, func(cluster *cluster, b branch) wire.Outcome { return cluster.convergeInTurn(ctx, b, o) })
}

func (c *Controller) apply(ctx context.Context, target string, o order) ([]wire.Outcome, error) {
	return c.onEach(ctx, target, func(cluster *cluster, b branch) wire.Outcome { return cluster.convergeInTurn(ctx, b, o) })
}

// onEach fetches, and runs work in the turn of each chosen cluster.
func (c *Controller) onEach(ctx context.Context, target string, work func(*cluster, branch) wire.Outcome) ([]wire.Outcome, error) {
	return c.inWaves(ctx, wire.ApplyRequest{Selection: wire.Selection{Target: target}}, work)
}

func (c *Controller) inWaves(ctx context.Context, request wire.ApplyRequest, work func(*cluster, branch) wire.Outcome) ([]wire.Outcome, error) {
	b := c.fetch(ctx)
	if b.err != nil && b.rewritten == nil {
		return nil, b.err
	}
	clusters, err := c.choose(b.fleet, request.Target)
	if err != nil {
		return nil, err
	}
	size, err := batchSize(request.Batch, len(clusters))
	if err != nil {
		return nil, err
	}
	c.rollout.awaitLooks(ctx, clusters)
	inTurn, end := c.tallies.count(request.Target, len(clusters), func(chosen fleet.Cluster) wire.Outcome {
		if b.err != nil {
			return release.Outcome(chosen.Name, nil, b.err)
		}
		cluster := c.cluster(chosen.Name)
		return cluster.inTurn(ctx, func(b branch) wire.Outcome { return work(cluster, b) })
	})
	defer end()
	return inBatches(clusters, size, inTurn), nil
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

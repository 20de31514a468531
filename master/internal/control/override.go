package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// plea is one operator's override on its way in.
type plea struct {
	wire.OverrideRequest
	operator mtls.Identity
	order    order
}

func (p plea) data(cluster, commit string, outcome audit.Outcome) audit.Data {
	return audit.Data{Actor: p.order.actor, Trigger: audit.ByOperator, Outcome: outcome, Cluster: cluster, Commit: commit, Reason: p.Reason}
}

// policies are those to override. The request has one name on each line.
func (p plea) policies() []string {
	return slices.Compact(slices.Sorted(strings.SplitSeq(p.Name, "\n")))
}

// Override lifts a block, on the record, and applies.
func (c *Controller) Override(ctx context.Context, operator mtls.Identity, request wire.OverrideRequest) ([]wire.Outcome, error) {
	if request.Reason = strings.TrimSpace(request.Reason); request.Reason == "" {
		return nil, errors.New("an override needs a reason")
	}
	p := plea{request, operator, order{actor: operator.String(), given: time.Now(), haste: true}}
	switch block := request.Block; {
	case len(request.Also) > 0:
	case block == wire.BlockHistory:
		return c.overrideHistory(ctx, p)
	case block == wire.BlockPolicy:
		return c.overridePolicies(ctx, p)
	case block == wire.BlockAuthor:
		return c.vouch(ctx, p)
	}
	return c.overrideForOneRelease(ctx, p)
}

// overrideForOneRelease lifts the blocks that return unless a release follows at once. So they can be lifted together.
func (c *Controller) overrideForOneRelease(ctx context.Context, p plea) ([]wire.Outcome, error) {
	for _, block := range append([]wire.Block{p.Block}, p.Also...) {
		switch block {
		case wire.BlockAdopt:
			p.order.adopt = p.Reason
		case wire.BlockBrake:
			p.order.brakeOverride = p.Reason
		case wire.BlockRollout:
			p.order.rolloutOverride = p.Reason
		case wire.BlockHistory, wire.BlockPolicy, wire.BlockAuthor:
			return nil, fmt.Errorf("the block %q cannot be overridden together with another; lift it first", block)
		default:
			return nil, fmt.Errorf("there is no block %q to override", block)
		}
	}
	return c.apply(ctx, p.Target, p.order)
}

func (c *Controller) overrideHistory(ctx context.Context, p plea) ([]wire.Outcome, error) {
	b := c.fetch(ctx)
	chosen, err := c.choose(b.fleet, p.Target)
	if err != nil {
		return nil, err
	}
	if all := len(c.known(b.fleet)); len(chosen) < all {
		return nil, fmt.Errorf("all %d clusters follow one branch, so its history is accepted for all or none; use the target '*'", all)
	}
	if err := c.acceptHistory(ctx, p.order.actor, p.Reason); err != nil {
		return nil, err
	}
	return c.apply(ctx, p.Target, p.order)
}

// deny puts a refused override on the record, and returns why.
func (c *Controller) deny(ctx context.Context, p plea, cluster, commit string, why error) error {
	data := p.data(cluster, commit, audit.Refused)
	if data.Message = why.Error(); p.Block == wire.BlockPolicy {
		data.Policy = p.Name
	}
	c.recordOrLog(ctx, audit.New(audit.MasterSource, audit.Overridden, string(p.Block), data))
	return why
}

// overridePolicies leaves out the clusters that none of the policies blocks. It does nothing if one of them blocks no cluster.
func (c *Controller) overridePolicies(ctx context.Context, p plea) ([]wire.Outcome, error) {
	policies := p.policies()
	// A single policy needs no first pass: where it blocks nothing, nothing is done.
	if len(policies) > 1 {
		reviewed, err := c.onEach(ctx, p.Target, func(cluster *cluster, b branch) wire.Outcome {
			r, err := cluster.reviewHead(ctx, b)
			if r == nil {
				return release.Outcome(cluster.name, nil, err)
			}
			return wire.Outcome{Cluster: cluster.name, Findings: r.Findings}
		})
		if err != nil {
			return nil, err
		}
		if err := checkAllBlock(policies, p.Target, reviewed); err != nil {
			return nil, err
		}
	}
	outcomes, err := c.onEach(ctx, p.Target, func(cluster *cluster, b branch) wire.Outcome { return cluster.overridePolicy(ctx, b, p) })
	outcomes = slices.DeleteFunc(outcomes, func(o wire.Outcome) bool { return o.Cluster == "" })
	if err == nil && len(outcomes) == 0 {
		err = checkAllBlock(policies, p.Target, nil)
	}
	return outcomes, err
}

// checkAllBlock names the first of the policies that blocks none of the outcomes.
func checkAllBlock(policies []string, target string, outcomes []wire.Outcome) error {
	for _, policy := range policies {
		if !slices.ContainsFunc(outcomes, func(o wire.Outcome) bool { return len(blocking(o.Findings, policy)) > 0 }) {
			return fmt.Errorf("no policy %q blocks %s; `pgpillar status` shows what does", policy, target)
		}
	}
	return nil
}

// blocking returns the findings of the policies that block a release.
func blocking(findings []wire.Finding, policies ...string) []wire.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f wire.Finding) bool { return !f.Blocks() || !slices.Contains(policies, f.Policy) })
}

// overridePolicy lifts the findings that the policies have now, and none that they have later. If one
// of them cannot be lifted, none is. The outcome is zero if they have no findings.
func (c *cluster) overridePolicy(ctx context.Context, b branch, p plea) (none wire.Outcome) {
	r, err := c.reviewHead(ctx, b)
	if r == nil {
		return release.Outcome(c.name, nil, err)
	}
	findings := blocking(r.Findings, p.policies()...)
	if len(findings) == 0 {
		return none
	}
	for _, policy := range p.policies() {
		one, own := p, blocking(findings, policy)
		if len(own) == 0 {
			continue
		}
		one.Name = policy
		if why := c.mayOverride(r, own, one); why != nil {
			return r.Outcome(c.deny(ctx, one, c.name, b.head.ID, why))
		}
	}
	if err != nil {
		return r.Outcome(err)
	}

	consent := c.consentTo(c.name, c.stateOf(r.Candidate))
	consent.Overrides = slices.Clone(consent.Overrides)
	var events []audit.Event
	for _, f := range findings {
		events = append(events, release.FindingEvent(audit.MasterSource, audit.Overridden, f, p.data(c.name, b.head.ID, audit.Succeeded)))
		consent.Overrides = append(consent.Overrides, store.Override{Finding: c.findingID(r.Review, f), Waiver: wire.Waiver{Owner: p.operator.Name, Reason: p.Reason}})
	}
	if err = c.Trail.RecordAll(ctx, events); err == nil {
		err = c.Store.Consents.Put(ctx, c.name, consent)
	}
	if err != nil {
		return r.Outcome(err)
	}
	return c.convergeInTurn(ctx, b, p.order)
}

func (c *cluster) mayOverride(r *review, findings []wire.Finding, p plea) error {
	if slices.ContainsFunc(findings, func(f wire.Finding) bool { return f.Level == wire.HardMandatory }) {
		return release.Blocked{fmt.Sprintf("policy %s is hard-mandatory, and cannot be overridden; mend the change, or give it an exception in policy/policy.yaml", p.Name)}
	}
	board, groups, name := c.board(r.Rules), r.Rules.Policies.Overriders(p.Name), p.operator.Name
	switch {
	case !slices.Contains(board.Admins, name) && !slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(board.Group(group), name) }):
		return fmt.Errorf("policy %s can be overridden by an admin or a member of %s, and %s is neither", p.Name, strings.Join(groups, " or "), name)
	case r.Approval == nil:
	case r.decision.involves(name):
		return fmt.Errorf("%s is or could be an author of this change, and nobody overrides a policy for their own", name)
	case len(r.Approval.Unattributed) > 0:
		return release.Blocked{"an override must come from someone other than the author, and that is not established yet; `pgpillar status` says why"}
	}
	return nil
}

package release

import (
	"context"
	"slices"

	"github.com/pgpillar/pgpillar/states"
)

// Reevaluate judges a state that is in force. It takes the findings of last, which
// may be nil, where the policies would be given the same again.
func (d ReviewInput) Reevaluate(ctx context.Context, last *Review) (*Review, error) {
	if last != nil && d.evaluatesAlike(last.ReviewInput) {
		return &Review{ReviewInput: d, Plan: last.Plan, Findings: slices.Clone(last.Findings), resources: last.resources, mirrored: last.mirrored}, nil
	}
	select {
	case d.Revision.reevaluating <- struct{}{}:
		defer func() { <-d.Revision.reevaluating }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return d.Evaluate(ctx, &states.Plan{Changes: d.all(states.NoOp)})
}

// evaluatesAlike need not look at other clusters, since a state in force owns its secrets.
func (d ReviewInput) evaluatesAlike(other ReviewInput) bool {
	return d.State == other.State && d.Before == other.Before && d.Rules == other.Rules && !d.Rules.Policies.ReadClock(d.Env())
}

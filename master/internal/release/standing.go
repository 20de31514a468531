package release

import (
	"context"
	"slices"
)

// Rejudge judges a state that is in force. It takes the findings of last, which
// may be nil, where the policies would be given the same again.
func (d Docket) Rejudge(ctx context.Context, last *Review) (*Review, error) {
	if last != nil && d.judgedAlike(last.Docket) {
		return &Review{Docket: d, Plan: last.Plan, Findings: slices.Clone(last.Findings), resources: last.resources, mirrored: last.mirrored}, nil
	}
	select {
	case d.Revision.rejudging <- struct{}{}:
		defer func() { <-d.Revision.rejudging }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return d.Judge(ctx, d.Unchanged())
}

// judgedAlike need not look at other clusters, since a state in force owns its secrets.
func (d Docket) judgedAlike(other Docket) bool {
	return d.State == other.State && d.Before == other.Before && d.Rules == other.Rules && !d.Rules.Policies.ReadClock(d.Env())
}

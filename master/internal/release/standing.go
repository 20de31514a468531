package release

import (
	"context"
	"slices"
)

// Rejudge judges a state that is in force. It takes the findings of last, which
// may be nil, where the policies would be given the same again.
func (d Docket) Rejudge(ctx context.Context, last *Review) (*Review, error) {
	if last != nil && d.judgedAlike(ctx, last.Docket) {
		return &Review{Docket: d, Plan: last.Plan, Findings: slices.Clone(last.Findings), resources: last.resources}, nil
	}
	select {
	case d.Revision.rejudging <- struct{}{}:
		defer func() { <-d.Revision.rejudging }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return d.Judge(ctx, d.Unchanged())
}

func (d Docket) judgedAlike(ctx context.Context, other Docket) bool {
	if d.State != other.State || d.Before != other.Before || d.Rules != other.Rules || d.Rules.Policies.ReadClock(d.listing().Env) {
		return false
	}
	// Another cluster's files may have taken up one of its secrets.
	return !d.Rules.Policies.HoldIn(d.listing().Env) || !slices.ContainsFunc(d.users(), func(user string) bool {
		now, err := d.sharing(ctx, user)
		then, oldErr := other.sharing(ctx, user)
		return err != nil || oldErr != nil || !slices.Equal(now, then)
	})
}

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
	return !d.Rules.Policies.HoldIn(d.listing().Env) || d.sharesAlike(ctx, other.Revision)
}

// sharesAlike is false if another cluster's files have taken up one of the secrets, or let go of it.
func (d Docket) sharesAlike(ctx context.Context, before *Revision) bool {
	done, err := d.Revision.rendition(ctx, d.Cluster.Name)
	if err != nil || len(done.secrets) == 0 {
		return err == nil
	}
	now, err := d.Revision.usersOfSecrets(ctx)
	then, oldErr := before.usersOfSecrets(ctx)
	for _, id := range done.secrets {
		if !slices.Equal(now[id], then[id]) {
			return false
		}
	}
	return err == nil && oldErr == nil
}

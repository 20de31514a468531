package release

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// AccessChanges says who gains and loses what with a candidate. It is never nil without an error.
type AccessChanges func(*Candidate) ([]protocol.AccessChange, error)

// AccessOn compares candidates with the server as it is. It reads the catalog once, on first use.
func (in ReviewInput) AccessOn(ctx context.Context, engine Engine) AccessChanges {
	read := sync.OnceValues(func() (protocol.Catalog, error) { return engine.ReadCatalog(ctx, protocol.CatalogRequest{}) })
	return func(c *Candidate) (effects []protocol.AccessChange, err error) {
		change := access.Change{After: c.Desired, Additive: c.Cluster.Mode == states.Additive, Now: time.Now()}
		if in.Before != nil {
			change.Before = in.Before.Desired
		}
		catalog, err := read()
		if err == nil {
			effects, err = change.Effects(catalog)
		}
		if err != nil {
			return nil, fmt.Errorf("finding who gains and loses access: %w", err)
		}
		return append([]protocol.AccessChange{}, effects...), nil
	}
}

// AddAccess fills in Access, unless the policies needed it already. A plan with no statement changes nobody's access.
func (r *Review) AddAccess(changes AccessChanges) (err error) {
	if r.Access == nil && len(r.Plan.Steps) > 0 {
		r.Access, err = changes(r.Candidate)
	}
	return err
}

// ReviewPlan runs the policies on a plan of the engine's server. It reads the catalog only if a policy looks at access_changes.
func (in ReviewInput) ReviewPlan(ctx context.Context, plan states.Plan, engine Engine) (_ *Review, err error) {
	if in.Access = nil; len(plan.Steps) > 0 && in.Rules.Policies.ReadAccess() {
		if in.Access, err = in.AccessOn(ctx, engine)(in.Candidate); err != nil {
			return nil, err
		}
	}
	return in.Evaluate(ctx, &plan)
}

package release

import (
	"errors"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Leasing gives the candidate with one more membership, for a review only.
func (c *Candidate) Leasing(user, group string, expires time.Time) (_ *Candidate, err error) {
	next := *c
	if next.State, err = c.WithLease(user, group, expires); err != nil {
		return nil, err
	}
	return &next, next.hash()
}

// Beyond keeps only the findings that the baseline review lacks. It returns what blocks the lease: those, or a new problem in the plan.
// A server that waits for an adoption takes no lease, since its agent refuses the release that the lease adds to.
func (r *Review) Beyond(baseline *Review) error {
	r.Findings = slices.DeleteFunc(r.Findings, func(f protocol.Finding) bool {
		// No file gives a lease, so none is at fault across teams. The role's champion has a seat instead.
		return f.Policy == "builtin.team_access" || slices.ContainsFunc(baseline.Findings, f.SameAs)
	})
	if err := r.denials(func(protocol.Finding) bool { return true }).orNil(); err != nil {
		return err
	}
	if err := r.unadopted().orNil(); err != nil {
		return err
	}
	if i := slices.IndexFunc(r.Plan.Problems, func(p states.Problem) bool { return !slices.Contains(baseline.Plan.Problems, p) }); i >= 0 {
		return errors.New(r.Plan.Problems[i].Message)
	}
	return nil
}

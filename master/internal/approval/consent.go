package approval

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
)

// consentTo returns what people have agreed to for any of the states. An override that a release has used holds for all.
func (s *Service) consentTo(key string, states ...string) store.Consent {
	consent, _ := s.Store.Consents.Get(key)
	kept := store.Consent{Excepted: consent.Excepted}
	filter := func(all []store.Approval) (some []store.Approval) {
		for _, given := range all {
			if given.State = cmp.Or(given.State, consent.State); states == nil || slices.Contains(states, given.State) {
				some = append(some, given)
			}
		}
		return some
	}
	kept.Approvals, kept.Rejections = filter(consent.Approvals), slices.Clone(consent.Rejections)
	for _, given := range consent.Overrides {
		if given.State = cmp.Or(given.State, consent.State); states == nil || slices.Contains(states, given.State) || given.Released {
			kept.Overrides = append(kept.Overrides, given)
		}
	}
	return kept
}

// Void forgets what was agreed to for any other state, so that it does not count again if that state comes back. A rejection does count again.
func (s *Service) Void(ctx context.Context, key string, states ...string) error {
	before, _ := s.Store.Consents.Get(key)
	size := func(c store.Consent) int { return len(c.Approvals) + len(c.Rejections) + len(c.Overrides) }
	if after := s.consentTo(key, states...); size(after) < size(before) {
		return s.Store.Consents.Put(ctx, key, after)
	}
	return nil
}

// States lists all that an approval or an override of a review can be for.
func (s *Service) States(c *release.Candidate, proposals []*Proposal) []string {
	states := []string{s.Hasher.State(c)}
	for _, p := range proposals {
		states = append(states, p.State)
	}
	return states
}

// Spend follows a release. The approvals of its proposals are used up, unless a part of one is held back.
// Of their overrides, only those stay that the release needed.
func (s *Service) Spend(ctx context.Context, r *release.Review, released []*Proposal) error {
	cluster := r.Cluster.Name
	before := s.consentTo(cluster)
	after := store.Consent{Excepted: before.Excepted}
	for _, no := range before.Rejections {
		if !slices.ContainsFunc(released, func(p *Proposal) bool { return p.Team == no.Team && !p.Revocation }) {
			after.Rejections = append(after.Rejections, no)
		}
	}
	// follow returns the state that something is for from now on.
	follow := func(state string) (_ *Proposal, stays bool) {
		if i := slices.IndexFunc(released, func(p *Proposal) bool { return p.State == state }); i >= 0 {
			return released[i].rest, released[i].rest != nil
		}
		return nil, len(r.Kept) > 0
	}
	for _, given := range before.Approvals {
		rest, stays := follow(given.State)
		if rest != nil {
			given.State, given.Rest = rest.State, rest.content
		}
		if stays {
			after.Approvals = append(after.Approvals, given)
		}
	}
	for _, given := range before.Overrides {
		rest, stays := follow(given.State)
		if rest != nil {
			given.State = rest.State
		}
		if stays && !given.Released {
			after.Overrides = append(after.Overrides, given)
		}
	}
	for _, f := range r.Findings {
		if f.Override != nil {
			after.Overrides = append(after.Overrides, store.Override{Finding: s.findingID(r, f), Waiver: *f.Override, Released: true})
		}
	}
	if len(r.Kept) == 0 {
		s.deltas.Delete(cluster)
	}
	if reflect.DeepEqual(before, after) {
		return nil
	}
	return s.Store.Consents.Put(ctx, cluster, after)
}

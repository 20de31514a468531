package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// review is a release.Review with what people have agreed to filled in.
type review struct {
	*release.Review
	primary node
	// decision is nil unless the head needs approvals.
	decision *decision
}

// stateOf identifies what a candidate asks for. Asking for nothing is as before the first release.
func (c *Controller) stateOf(candidate *release.Candidate) string {
	if len(candidate.Resources) == 0 {
		return ""
	}
	return c.mac("state %x", candidate.Digest)
}

// review has the primary plan, and judges that. With no primary it still finds what no override could lift.
func (c *cluster) review(ctx context.Context, d release.Docket, nodes []node, isHead bool) (*review, error) {
	primary, err := primaryOf(nodes)
	var judged *release.Review
	if err == nil {
		judged, err = c.Releaser.Review(ctx, d, primary)
	}
	if errors.Is(err, errNoPrimary) {
		if offline, _ := d.Judge(ctx, nil); offline != nil && offline.Hard() != nil {
			return &review{Review: offline}, offline.Hard()
		}
	}
	if err != nil {
		return nil, err
	}
	judged.History = c.recall(ctx, judged)
	r := &review{Review: judged, primary: primary}
	err = c.weighApprovals(ctx, r, isHead)
	return c.addOverrides(r), err
}

// reviewStanding judges the state in force again when the rules or the fleet change, or an exception ends.
func (c *cluster) reviewStanding(ctx context.Context, d release.Docket) (*review, error) {
	lapsed := func(f wire.Finding) bool { return f.Exception != nil && !time.Now().Before(f.Exception.Expires) }
	var last *release.Review
	if s := c.standing; s != nil && !slices.ContainsFunc(s.Findings, lapsed) {
		if s.Revision == d.Revision && s.Rules == d.Rules {
			return s, nil
		}
		last = s.Review
	}
	c.standing = nil
	judged, err := d.Rejudge(ctx, last)
	if err != nil {
		return nil, err
	}
	r := c.addOverrides(&review{Review: judged})
	if err = r.Blocked(); err == nil {
		c.standing = r
	}
	return r, err
}

func (c *cluster) findingID(r *release.Review, f wire.Finding) string {
	return c.mac("finding %x", r.Identify(f))
}

// addOverrides passes over one that no release has used yet, if whoever gave it has since become an author.
func (c *cluster) addOverrides(r *review) *review {
	waivers := map[string]*wire.Waiver{}
	for _, override := range c.consentTo(c.name, c.stateOf(r.Candidate)).Overrides {
		if override.Released || !r.decision.involves(override.Owner) {
			waivers[override.Finding] = &override.Waiver
		}
	}
	for i, f := range r.Findings {
		if f.Level == wire.SoftMandatory {
			r.Findings[i].Override = waivers[c.findingID(r.Review, f)]
		}
	}
	return r
}

// spendConsent follows a release. Its approvals are used up, and only the overrides that it needed stay.
func (c *cluster) spendConsent(ctx context.Context, r *review) error {
	before, _ := c.Store.Consents.Get(c.name)
	kept := store.Consent{State: before.State, Excepted: before.Excepted}
	for _, f := range r.Findings {
		if f.Override != nil {
			kept.Overrides = append(kept.Overrides, store.Override{Finding: c.findingID(r.Review, f), Waiver: *f.Override, Released: true})
		}
	}
	if len(before.Approvals) == 0 && slices.Equal(before.Overrides, kept.Overrides) {
		return nil
	}
	return c.Store.Consents.Put(ctx, c.name, kept)
}

// noteExceptions records, once, those that the state in force has come to rest on with no new generation to announce them.
func (c *cluster) noteExceptions(ctx context.Context, r *review, announced bool) error {
	var used string
	excepted := slices.DeleteFunc(slices.Clone(r.Findings), func(f wire.Finding) bool { return f.Exception == nil })
	if len(excepted) > 0 {
		texts := make([]string, len(excepted))
		for i, f := range excepted {
			texts[i] = f.Address + " " + f.Text()
		}
		used = c.mac("exceptions %q", texts)
	}
	consent, _ := c.Store.Consents.Get(c.name)
	if consent.Excepted == used {
		return nil
	}
	if !announced {
		data := audit.Data{Actor: masterActor, Trigger: audit.ByCommit, Outcome: audit.Succeeded, Cluster: c.name, Commit: r.Commit, Author: r.Author}
		if err := c.Trail.RecordAll(ctx, r.Events(audit.MasterSource, audit.ExceptionUsed, data)); err != nil {
			return err
		}
	}
	consent.Excepted = used
	return c.Store.Consents.Put(ctx, c.name, consent)
}

// weighApprovals asks for none to repair drift or to set a changed secret. For a
// revision that is not the head, it says only who would have to approve.
func (c *cluster) weighApprovals(ctx context.Context, r *review, isHead bool) error {
	inForce, released := c.Store.Releases.Get(c.name)
	state := c.stateOf(r.Candidate)
	var drops []states.Address
	for _, object := range r.Destroy {
		if !slices.Contains(inForce.Destroy, object) {
			drops = append(drops, object.Address)
		}
	}
	if len(r.Needs()) == 0 || state == inForce.State && drops == nil && (released || len(r.Plan.Steps) == 0) {
		return nil
	}
	changes, teams := r.Differences()
	change := approval.Change{Needs: r.Needs(), Teams: append(teams, r.TeamsOf(drops...)...)}
	if !isHead {
		r.Approval = c.board(r.Rules).Decide(change)
		r.Approval.Changes = changes
		return nil
	}
	var err error
	if change.Commits, err = c.commitsSince(ctx, r.Docket, inForce); err != nil {
		return err
	}
	r.decision = c.decide(c.name, r.Rules, change, c.mac("change %q %s %s %s %q", c.name, inForce.State, state, r.Rules.PolicyDigest, fmt.Sprint(r.Destroy)))
	r.Approval = r.decision.Approval
	r.Approval.Changes, r.Waits = changes, release.Waits(r.Approval, "approve "+c.name)
	return nil
}

package approval

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/forge"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// RulesKey is where the approvals of the rules are stored. Those of a cluster are under its name.
const RulesKey = ""

// Config is what a Service works with.
type Config struct {
	Repository *git.Repository
	Fleets     *fleet.Cache
	// Forge may be nil.
	Forge  *forge.Client
	Store  *store.Store
	Trail  trail.Recorder
	Hasher release.Hasher
	Log    *slog.Logger
}

// Service takes operators' approvals, and decides whether a change has all that it needs.
// Its callers do not write under one key at once.
type Service struct {
	Config
	// Pinner must be run.
	Pinner *Pinner
	// versions maps a cluster's name to its *versions.
	versions sync.Map
}

// New loads the pinned accounts.
func New(config Config) (*Service, error) {
	pinner, err := newPinner(config)
	return &Service{Config: config, Pinner: pinner}, err
}

// Decision is the state of a change's approvals, with the commits that made the change.
type Decision struct {
	*protocol.Approval
	commits []Commit
}

// involves tells whether someone is, or could be, an author. It is safe on nil.
func (d *Decision) involves(name string) bool {
	return d != nil && slices.ContainsFunc(d.commits, func(c Commit) bool {
		return slices.Contains(c.Authors, name) || slices.Contains(c.Suspects, name)
	})
}

// Credit names the authors and approvers in data, and returns an event for each approval
// that came from the forge. An operator's approval had its event when it was given. It is safe on nil.
func (d *Decision) Credit(data *audit.Data) (events []audit.Event) {
	if d == nil {
		return nil
	}
	data.Authors, data.Content = d.Authors, d.Content
	for _, seat := range d.Seats {
		data.Approvers = append(data.Approvers, seat.FilledBy...)
	}
	data.Approvers = sortedSet(data.Approvers)
	for _, commit := range d.commits {
		for _, person := range commit.Approvers {
			if slices.Contains(data.Approvers, person) {
				events = append(events, audit.New(audit.MasterSource, audit.Approved, "", audit.Data{
					Actor: person, Outcome: audit.Succeeded, Cluster: data.Cluster, Commit: commit.ID, Authors: commit.Authors, Content: d.Content, URL: commit.URL,
				}))
			}
		}
	}
	return events
}

func (s *Service) board(rules *release.Rules) Board {
	board := Board{Fleet: rules.Fleet}
	for _, entry := range s.Store.EnrolledByCluster.Get("") {
		if entry.Role == enrolment.RoleAdmin {
			board.Admins = append(board.Admins, entry.Identity.Name)
		}
	}
	return board
}

func (s *Service) authorResolver(rules *release.Rules) AuthorResolver {
	vouched := func(commit string) (authors, vouchers []string) {
		vouch, _ := s.Store.Vouches.Get(commit)
		return vouch.Authors, vouch.By
	}
	return AuthorResolver{Board: s.board(rules), Repository: s.Repository, Signers: rules.Signers, Forge: s.Forge, Accounts: s.Pinner.accounts, Vouched: vouched}
}

func (s *Service) enrolmentOf(operator string) (store.Enrolment, bool) {
	return s.Store.Enrolments.Get(mtls.Identity{Kind: mtls.Operator, Name: operator}.String())
}

// decide adds the approvals that operators have given to exactly this content.
func (s *Service) decide(key string, rules *release.Rules, change Change, content string) *Decision {
	consent, _ := s.Store.Consents.Get(key)
	for _, given := range consent.Approvals {
		if enrolment, _ := s.enrolmentOf(given.Operator); given.Content == content && given.Fingerprint == enrolment.Fingerprint {
			change.Approvers = append(change.Approvers, given.Operator)
		}
	}
	d := &Decision{s.board(rules).Decide(change), change.Commits}
	d.Content = content
	return d
}

// DecideRules asks for one platform approver of the accepted rules.
func (s *Service) DecideRules(ctx context.Context, latest git.Commit, accepted, proposed *release.Rules, digestAt func(git.Commit) string) (*Decision, error) {
	history := History{Repository: s.Repository, Base: s.Store.Master().Rules, Content: accepted.Digest(), ContentAt: digestAt}
	steps, err := history.Steps(ctx, latest)
	if err != nil {
		return nil, err
	}
	change := Change{Needs: []string{fleet.Platform}}
	for _, step := range steps {
		change.Commits = append(change.Commits, s.authorResolver(accepted).Resolve(ctx, step)...)
	}
	return s.decide(RulesKey, accepted, change, s.Hasher.Sum("rules %s %s", accepted.Digest(), proposed.Digest())), nil
}

// DecideRelease fills in the review's Approval and Waits. The decision is nil if no approval is needed, as
// for drift or a changed secret. For a commit that is not the latest, the review says only who would have to approve.
func (s *Service) DecideRelease(ctx context.Context, r *release.Review, isLatest bool) (_ *Decision, err error) {
	cluster, state := r.Cluster.Name, s.Hasher.State(r.Candidate)
	current, released := s.Store.Releases.Get(cluster)
	var drops []states.Address
	for _, object := range r.Destroy {
		if !slices.Contains(current.Destroy, object) {
			drops = append(drops, object.Address)
		}
	}
	if len(r.Needs()) == 0 || state == current.State && drops == nil && (released || len(r.Plan.Steps) == 0) {
		return nil, nil
	}
	changes, teams := r.Differences()
	change := Change{Needs: r.Needs(), Teams: append(teams, r.TeamsOf(drops...)...)}
	if !isLatest {
		r.Approval = s.board(r.Rules).Decide(change)
		r.Approval.Changes = changes
		return nil, nil
	}
	if change.Commits, err = s.commitsSince(ctx, r.ReviewInput, current); err != nil {
		return nil, err
	}
	decision := s.decide(cluster, r.Rules, change, s.Hasher.Sum("change %q %s %s %s %q", cluster, current.State, state, r.Rules.PolicyDigest, fmt.Sprint(r.Destroy)))
	r.Approval = decision.Approval
	r.Approval.Changes, r.Waits = changes, release.Waits(r.Approval, "approve "+cluster)
	return decision, nil
}

// consentTo leaves out what was agreed to for another state.
func (s *Service) consentTo(key, state string) store.Consent {
	consent, _ := s.Store.Consents.Get(key)
	if consent.State != state {
		consent.Approvals = nil
		consent.Overrides = slices.DeleteFunc(slices.Clone(consent.Overrides), func(o store.Override) bool { return !o.Released })
	}
	consent.State = state
	return consent
}

// Void forgets what was agreed to for another state, so that it does not count again if that state comes back.
func (s *Service) Void(ctx context.Context, key, state string) error {
	before, _ := s.Store.Consents.Get(key)
	if after := s.consentTo(key, state); len(after.Approvals) < len(before.Approvals) || len(after.Overrides) < len(before.Overrides) {
		return s.Store.Consents.Put(ctx, key, after)
	}
	return nil
}

// Spend follows a release. Its approvals are used up, and only the overrides that it needed stay.
func (s *Service) Spend(ctx context.Context, r *release.Review) error {
	s.versions.Delete(r.Cluster.Name)
	before, _ := s.Store.Consents.Get(r.Cluster.Name)
	kept := store.Consent{State: before.State, Excepted: before.Excepted}
	for _, f := range r.Findings {
		if f.Override != nil {
			kept.Overrides = append(kept.Overrides, store.Override{Finding: s.findingID(r, f), Waiver: *f.Override, Released: true})
		}
	}
	if len(before.Approvals) == 0 && slices.Equal(before.Overrides, kept.Overrides) {
		return nil
	}
	return s.Store.Consents.Put(ctx, r.Cluster.Name, kept)
}

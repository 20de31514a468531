package approval

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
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
)

// RulesKey is where the approvals of the rules are stored. Those of a cluster are under its name.
const RulesKey = ""

// Config is what a Service works with.
type Config struct {
	Repository Repository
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
	// deltas maps a cluster's name to its *deltas.
	deltas sync.Map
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
	// reasons are the approvers' own. signed is the content that they approved, if this is only the rest of it.
	reasons map[string]string
	signed  string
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
	data.Authors, data.Content = d.Authors, cmp.Or(d.signed, d.Content)
	for _, seat := range d.Seats {
		data.Approvers = append(data.Approvers, seat.FilledBy...)
	}
	data.Approvers, data.Reasons = sortedSet(data.Approvers), d.reasons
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
	counts := func(given store.Approval) bool {
		enrolled, _ := s.enrolmentOf(given.Operator)
		return content != "" && (given.Content == content || given.Rest == content) && given.Fingerprint == enrolled.Fingerprint
	}
	d := &Decision{commits: change.Commits}
	for _, given := range consent.Approvals {
		if !counts(given) {
			continue
		}
		change.Approvers = append(change.Approvers, given.Operator)
		if given.Rest == content {
			d.signed = given.Content
		}
		if given.Reason != "" {
			d.reasons = maps.Collect(maps.All(d.reasons))
			d.reasons[given.Operator] = given.Reason
		}
	}
	d.Approval = s.board(rules).Decide(change)
	d.Content = content
	for _, given := range consent.Rejections {
		if counts(given) {
			d.Rejections = append(d.Rejections, protocol.Rejection{By: given.Operator, Reason: given.Reason})
		}
	}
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

package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// Approvals decides on a change to the rules.
type Approvals interface {
	Void(ctx context.Context, key string, states ...string) error
	DecideRules(ctx context.Context, latest git.Commit, accepted, proposed *release.Rules, digestAt func(git.Commit) string) (*approval.Decision, error)
	Accept(ctx context.Context, request approval.Request, subject approval.Subject) error
}

// Rules is the state of fleet.yaml, the policies and the signing keys. They are accepted
// in a step of their own, so that one commit cannot both weaken a rule and use the gap.
type Rules struct {
	// Accepted apply to every desired state. They are nil until there are any that compile.
	Accepted *release.Rules
	// Pending is set while the latest commit's rules wait for approval.
	Pending *protocol.PendingRules
	// Err is why the latest commit's rules cannot be accepted, and retry says that this may pass.
	Err   error
	retry bool
	// restored says that Accepted come from a backup, and are not known to be the branch's.
	restored bool
}

// Problem says why the latest commit's rules are not the accepted ones, or is nil.
func (r Rules) Problem() error {
	if r.Pending == nil {
		return r.Err
	}
	waits := release.Waits(&r.Pending.Approval, "approve --rules")
	if r.restored {
		waits = append(waits, "it is newer than the backup that the master was restored from, so nothing new is released until it is approved again")
	}
	for i, line := range waits {
		waits[i] = "the change to fleet.yaml, the policies or the signing keys: " + line
	}
	return release.Waiting{Blocked: waits}
}

// Usable is nil if the accepted rules may let anything new through. Those of a backup may not, while
// the branch has others: stricter ones may have been accepted in between. Accepted must not be nil.
func (r Rules) Usable() error {
	if r.restored {
		return cmp.Or(r.Problem(), errors.New("the master was restored, and has not yet compared its rules with the branch; see `pgpillar status`"))
	}
	return r.Accepted.Gaps()
}

// Admit says why a cluster cannot take the latest commit. While new rules wait it can,
// if its state does not depend on them and the accepted ones are usable.
func (r Rules) Admit(latest *Snapshot, cluster string) error {
	if r.Pending != nil && r.Usable() == nil && latest.Revision.Fleet.RendersAlike(r.Accepted.Fleet, cluster) {
		return nil
	}
	return r.Problem()
}

// CompileRules returns accepted if the revision's are no different.
func CompileRules(revision *release.Revision, accepted *release.Rules) (*release.Rules, error) {
	book, err := revision.Rulebook()
	if err != nil {
		return nil, err
	}
	if accepted != nil && book.Digest() == accepted.Digest() {
		return accepted, accepted.Gaps()
	}
	proposed, err := book.Compile()
	if err != nil {
		return nil, err
	}
	return proposed, cmp.Or(proposed.Gaps(), proposed.Broken())
}

// ApproveRules takes an operator's approval of the rules that wait.
func (s *Source) ApproveRules(ctx context.Context, request approval.Request) error {
	if err := s.Fetch(ctx).Err; err != nil {
		return err
	}
	s.fetching.Lock()
	defer s.fetching.Unlock()
	head := s.Head()
	subject := approval.Subject{Key: approval.RulesKey, Commit: head.Latest.ID, State: s.rulesDigestAt(head.Latest.Commit)}
	if head.Rules.Pending != nil {
		subject.Wanted = &head.Rules.Pending.Approval
	}
	if err := s.Approvals.Accept(ctx, request, subject); err != nil {
		return err
	}
	s.publish(ctx, head.Latest, true)
	return nil
}

// checkRestored marks the rules of a restored store, until they are those of a commit that was just fetched.
func (s *Source) checkRestored(ctx context.Context, rules Rules, fetched bool) Rules {
	_, rules.restored = s.Store.Restored.Get(store.RestoredRules)
	if rules.restored && fetched && rules.Problem() == nil {
		rules.restored = s.Store.Restored.Delete(ctx, store.RestoredRules) != nil
	}
	return rules
}

// decideRules accepts the commit's rules if they compile and have the approval that the accepted ones ask for.
func (s *Source) decideRules(ctx context.Context, latest *Snapshot, accepted *release.Rules) Rules {
	var err error
	if accepted == nil {
		if accepted, err = s.loadAcceptedRules(ctx, latest); err != nil {
			return Rules{Err: err, retry: true}
		}
	}
	if latest.Err != nil {
		return Rules{Accepted: accepted, Err: latest.Err}
	}
	proposed, err := CompileRules(latest.Revision, accepted)
	if err != nil {
		return Rules{Accepted: accepted, Err: err}
	}
	rules, err := s.proposeRules(ctx, latest, accepted, proposed)
	if err != nil {
		return Rules{Accepted: accepted, Err: err, retry: true}
	}
	return rules
}

func (s *Source) proposeRules(ctx context.Context, latest *Snapshot, accepted, proposed *release.Rules) (Rules, error) {
	if err := s.Approvals.Void(ctx, approval.RulesKey, proposed.Digest()); err != nil {
		return Rules{}, err
	}
	if proposed == accepted {
		return Rules{Accepted: accepted}, s.Store.SetRules(ctx, latest.ID, accepted.Digest())
	}
	var decision *approval.Decision
	if accepted != nil && accepted.Fleet.NeedsApprovals() {
		var err error
		if decision, err = s.Approvals.DecideRules(ctx, latest.Commit, accepted, proposed, s.rulesDigestAt); err != nil {
			return Rules{}, err
		}
		if !decision.Granted() {
			pending := &protocol.PendingRules{Commit: latest.ID, Diff: proposed.Diff(accepted.Rulebook), Approval: *decision.Approval}
			for _, warning := range approval.CheckSeats(proposed.Fleet) {
				pending.Warnings = append(pending.Warnings, warning.Error())
			}
			return Rules{Accepted: accepted, Pending: pending}, nil
		}
	}
	if accepted != nil || proposed.Digest() != "" {
		data := audit.Data{Actor: audit.MasterActor, Trigger: audit.ByCommit, Outcome: audit.Succeeded, Commit: latest.ID, Author: latest.Author, Message: "rules " + proposed.Digest()}
		events := decision.Credit(&data)
		if err := s.Trail.RecordAll(ctx, append(events, audit.New(audit.MasterSource, audit.RulesAccepted, "", data))); err != nil {
			return Rules{}, err
		}
	}
	return Rules{Accepted: proposed}, errors.Join(s.Store.SetRules(ctx, latest.ID, proposed.Digest()), s.Store.Consents.Put(ctx, approval.RulesKey, store.Consent{}))
}

// rulesDigestAt differs for each commit whose rules cannot be read, since nobody knows what that one changed.
func (s *Source) rulesDigestAt(commit git.Commit) string {
	if from := s.Open(commit); from.Err == nil {
		if book, err := from.Revision.Rulebook(); err == nil {
			return book.Digest()
		}
	}
	return "unreadable " + commit.ID
}

// loadAcceptedRules reads them from git again after a restart. They are nil if there never were any.
func (s *Source) loadAcceptedRules(ctx context.Context, latest *Snapshot) (_ *release.Rules, err error) {
	stored := s.Store.Master()
	if stored.Rules == "" {
		return nil, nil
	}
	from := latest
	if s.rulesDigestAt(latest.Commit) != stored.RulesDigest {
		if from, err = s.Resolve(ctx, stored.Rules); err != nil {
			return nil, fmt.Errorf("the accepted rules are those of commit %.8s, which cannot be fetched: %w; push it, or commit the same rules again", stored.Rules, err)
		}
		if from.Err != nil {
			return nil, from.Err
		}
	}
	return from.Revision.Rules()
}

package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// rulesName stands where a cluster's name would, in what concerns the rules.
const rulesName = ""

var errNoRules = errors.New("no rules have been accepted yet")

// rules is how things stand with fleet.yaml, the policies and the signing keys. They are accepted
// in a step of their own, so that a commit cannot weaken a rule and use the gap.
type rules struct {
	// accepted judge every state. They are nil until there are any that compile.
	accepted *release.Rules
	// pending is set while the head's wait for their approval.
	pending *wire.PendingRules
	// err is why the head's cannot be accepted, and retry says that this may pass.
	err   error
	retry bool
}

func (r rules) problem() error {
	if r.pending == nil {
		return r.err
	}
	waits := release.Waits(&r.pending.Approval, "approve --rules")
	for i, line := range waits {
		waits[i] = "the change to fleet.yaml, the policies or the signing keys: " + line
	}
	return release.Waiting{Blocked: waits}
}

// admit says why a cluster cannot go on from head. While new rules wait it can,
// unless its state depends on them, or the accepted ones have gaps.
func (r rules) admit(head *snapshot, cluster string) error {
	if r.pending != nil && r.accepted.Gaps() == nil && head.revision.Fleet.RendersAlike(r.accepted.Fleet, cluster) {
		return nil
	}
	return r.problem()
}

// compileRules returns accepted if the revision's are no different.
func compileRules(revision *release.Revision, accepted *release.Rules) (*release.Rules, error) {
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

// judgeRules accepts head's rules if they compile and have the approval that the accepted ones ask for.
func (c *Controller) judgeRules(ctx context.Context, head *snapshot, accepted *release.Rules) rules {
	var err error
	if accepted == nil {
		if accepted, err = c.recallRules(ctx, head); err != nil {
			return rules{err: err, retry: true}
		}
	}
	if head.err != nil {
		return rules{accepted: accepted, err: head.err}
	}
	proposed, err := compileRules(head.revision, accepted)
	if err != nil {
		return rules{accepted: accepted, err: err}
	}
	r, err := c.proposeRules(ctx, head, accepted, proposed)
	if err != nil {
		return rules{accepted: accepted, err: err, retry: true}
	}
	return r
}

func (c *Controller) proposeRules(ctx context.Context, head *snapshot, accepted, proposed *release.Rules) (rules, error) {
	if err := c.voidConsent(ctx, rulesName, proposed.Digest()); err != nil {
		return rules{}, err
	}
	if proposed == accepted {
		return rules{accepted: accepted}, c.Store.SetRules(ctx, head.ID, accepted.Digest())
	}
	var verdict *decision
	if accepted != nil && accepted.Fleet.NeedsApprovals() {
		history := approval.History{Repository: c.Repository, Base: c.Store.Master().Rules, Content: accepted.Digest(), ContentAt: c.rulesDigestAt}
		steps, err := history.Steps(ctx, head.Commit)
		if err != nil {
			return rules{}, err
		}
		change := approval.Change{Needs: []string{fleet.Platform}}
		for _, step := range steps {
			change.Commits = append(change.Commits, c.witness(accepted).Attest(ctx, step)...)
		}
		verdict = c.decide(rulesName, accepted, change, c.mac("rules %s %s", accepted.Digest(), proposed.Digest()))
		if !verdict.Granted() {
			return rules{accepted: accepted, pending: &wire.PendingRules{Commit: head.ID, Diff: proposed.Diff(accepted.Rulebook), Approval: *verdict.Approval}}, nil
		}
	}
	if accepted != nil || proposed.Digest() != "" {
		data := audit.Data{Actor: masterActor, Trigger: audit.ByCommit, Outcome: audit.Succeeded, Commit: head.ID, Author: head.Author, Message: "rules " + proposed.Digest()}
		events := verdict.credit(&data)
		if err := c.Trail.RecordAll(ctx, append(events, audit.New(audit.MasterSource, audit.RulesAccepted, "", data))); err != nil {
			return rules{}, err
		}
	}
	return rules{accepted: proposed}, errors.Join(c.Store.SetRules(ctx, head.ID, proposed.Digest()), c.Store.Consents.Put(ctx, rulesName, store.Consent{}))
}

// rulesDigestAt differs for each commit whose rules cannot be read, since there is no telling what that one changed.
func (c *Controller) rulesDigestAt(commit pillar.Commit) string {
	if from := c.open(commit); from.err == nil {
		if book, err := from.revision.Rulebook(); err == nil {
			return book.Digest()
		}
	}
	return "unreadable " + commit.ID
}

// recallRules reads the accepted rules from git again after a restart. They are nil if there never were any.
func (c *Controller) recallRules(ctx context.Context, head *snapshot) (*release.Rules, error) {
	stored := c.Store.Master()
	if stored.Rules == "" {
		return nil, nil
	}
	from := head
	if c.rulesDigestAt(head.Commit) != stored.RulesDigest {
		commit, err := c.Repository.Resolve(ctx, stored.Rules)
		if err != nil {
			return nil, fmt.Errorf("the accepted rules are those of commit %.8s, which cannot be had: %w; push it, or commit the same rules again", stored.Rules, err)
		}
		if from = c.open(commit); from.err != nil {
			return nil, from.err
		}
	}
	return from.revision.Rules()
}

// noteRules records once that the head's rules wait. Each cluster records their faults.
func (c *Controller) noteRules(ctx context.Context, head *snapshot, before, now rules) {
	if now.pending != nil && !reflect.DeepEqual(before.problem(), now.problem()) {
		c.Logger.Warn("the rules wait for approval", "commit", head.ID)
		c.recordRefusal(ctx, rulesName, head.Commit, now.problem())
	}
}

// Rules fetches, and returns the change to the rules that waits, if one does.
func (c *Controller) Rules(ctx context.Context, _ mtls.Identity, _ struct{}) (*wire.PendingRules, error) {
	b := c.fetch(ctx)
	return b.rules.pending, errors.Join(b.err, b.rules.err)
}

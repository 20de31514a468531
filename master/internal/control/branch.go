package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const fetchTimeout = 5 * time.Minute

var (
	errNoHead  = errors.New("no commit of the pillar has been fetched yet")
	errNoMatch = errors.New("matches no cluster")
)

// snapshot is a commit, and its revision or why it has none.
type snapshot struct {
	pillar.Commit
	revision *release.Revision
	err      error
}

func (c *Controller) open(commit pillar.Commit) *snapshot {
	revision, err := release.Open(commit, &c.fleets)
	return &snapshot{commit, revision, err}
}

// branch is what the master knows of the repository.
type branch struct {
	// head is the commit that releases come from.
	head *snapshot
	// fleet is the last fleet.yaml that could be read, so that targets work while the head's cannot.
	fleet *fleet.Fleet
	// rewritten is the branch's real head, while that does not descend from head.
	rewritten *pillar.Commit
	// err is why the last fetch failed, or was blocked.
	err     error
	fetches fetchTimes

	rules rules
	// number is the rollout's for this head under these rules.
	number int
}

func (c *Controller) currentBranch() branch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.branch
}

func (c *Controller) follow(ctx context.Context) {
	c.mu.Lock()
	c.branch.fetches.started = time.Now()
	c.mu.Unlock()
	c.resume(ctx)
	c.poked.Every(ctx, c.Poll, func(ctx context.Context) { c.fetch(ctx) })
}

// resume goes on from the last accepted head, if the branch cannot be had or is rewritten.
func (c *Controller) resume(ctx context.Context) {
	if c.fetch(ctx).err == nil {
		return
	}
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if accepted := c.Store.Master().Head; accepted != "" && c.currentBranch().head == nil {
		if commit, err := c.Repository.Resolve(ctx, accepted); err == nil {
			c.setHead(ctx, c.open(commit))
		}
	}
}

// fetch looks at the branch, moves on to its head if it may, and returns what is then known.
func (c *Controller) fetch(ctx context.Context) branch {
	c.fetching.Lock()
	defer c.fetching.Unlock()
	before := c.currentBranch()
	rewritten, err := c.advance(ctx, before)
	if ctx.Err() == nil && err != nil && (before.err == nil || before.err.Error() != err.Error()) {
		c.Logger.Error("cannot follow the pillar's branch", "error", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.branch.rewritten, c.branch.err = rewritten, err
	return c.branch
}

func (c *Controller) advance(ctx context.Context, before branch) (rewritten *pillar.Commit, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	commit, err := c.Repository.Fetch(ctx)
	c.metrics.fetched(err)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.branch.fetches.succeeded = time.Now()
	c.mu.Unlock()
	if before.head != nil && before.head.ID == commit.ID {
		// The forge, or the store, may answer now.
		if before.rules.pending != nil || before.rules.retry {
			c.settle(ctx, before.head)
		}
		return nil, nil
	}
	accepted := c.Store.Master().Head
	if accepted == "" || accepted == commit.ID {
		return nil, c.accept(ctx, commit)
	}
	descends, err := c.Repository.Descends(commit.ID, accepted)
	if err != nil {
		return nil, err
	}
	if descends {
		return nil, c.accept(ctx, commit)
	}

	blocked := release.Blocked{fmt.Sprintf("the branch's history was rewritten: %.8s does not descend from %.8s; if that is meant, run `pgpillar override '*' --history --reason TEXT`", commit.ID, accepted)}
	if before.rewritten == nil || before.rewritten.ID != commit.ID {
		c.recordRefusal(ctx, "", commit, blocked)
	}
	return &commit, blocked
}

func (c *Controller) accept(ctx context.Context, commit pillar.Commit) error {
	if err := c.Store.SetHead(ctx, commit.ID); err != nil {
		return err
	}
	c.setHead(ctx, c.open(commit))
	return nil
}

func (c *Controller) setHead(ctx context.Context, head *snapshot) {
	c.Logger.Info("working from a new commit", "commit", head.ID, "author", head.Author)
	if before := c.currentBranch().head; before != nil && before.err == nil && head.err == nil {
		head.revision.Follow(before.revision)
	}
	c.settle(ctx, head)
}

// settle judges head's rules before any cluster sees head. The caller holds c.fetching.
func (c *Controller) settle(ctx context.Context, head *snapshot) {
	before := c.currentBranch()
	rules := c.judgeRules(ctx, head, before.rules.accepted)
	c.noteRules(ctx, head, before.rules, rules)
	c.pinner.follow(rules.accepted)
	number := before.number
	if head != before.head || rules.accepted != before.rules.accepted {
		number = c.rollout.begin(rules.accepted)
	}
	c.mu.Lock()
	c.branch.head, c.branch.rules, c.branch.number = head, rules, number
	if head.err == nil {
		c.branch.fleet = head.revision.Fleet
	}
	listed := c.branch.fleet
	c.mu.Unlock()
	if number != before.number {
		for _, cluster := range c.known(listed) {
			c.cluster(cluster.Name).wake.Raise()
		}
	}
}

// acceptHistory moves on to a rewritten head, on the record.
func (c *Controller) acceptHistory(ctx context.Context, actor, reason string) error {
	c.fetching.Lock()
	defer c.fetching.Unlock()
	commit := c.currentBranch().rewritten
	if commit == nil {
		return errors.New("the branch's history is not rewritten, so there is nothing to override")
	}
	err := c.Trail.Record(ctx, audit.Overridden, "history", audit.Data{
		Actor: actor, Trigger: audit.ByOperator, Outcome: audit.Succeeded, Commit: commit.ID, Author: commit.Author, Reason: reason,
		Message: "accepted rewritten history in place of " + c.Store.Master().Head,
	})
	if err != nil {
		return err
	}
	return c.accept(ctx, *commit)
}

// recordRefusal puts on the record that commit is not acted on, for one cluster or for all.
func (c *Controller) recordRefusal(ctx context.Context, cluster string, commit pillar.Commit, why error) {
	kind, outcome, data := audit.ReleaseRefused, string(audit.Refused), refusal(cluster, commit)
	if release.IsWaiting(why) {
		kind, outcome = audit.ReleaseWaiting, string(wire.StateWaiting)
	}
	if isHalted(why) {
		kind = audit.RolloutHalted
	}
	c.metrics.releases.WithLabelValues(outcome).Inc()
	data.Message = why.Error()
	c.recordOrLog(ctx, audit.New(audit.MasterSource, kind, "", data))
}

func refusal(cluster string, commit pillar.Commit) audit.Data {
	return audit.Data{Actor: masterActor, Trigger: audit.ByCommit, Outcome: audit.Refused, Cluster: cluster, Commit: commit.ID, Author: commit.Author}
}

// recordOrLog is for refusals, which stand whether or not they can be recorded.
func (c *Controller) recordOrLog(ctx context.Context, events ...audit.Event) {
	if err := c.Trail.RecordAll(ctx, events); err != nil && ctx.Err() == nil {
		c.Logger.Error("could not record a refusal", "error", err)
	}
}

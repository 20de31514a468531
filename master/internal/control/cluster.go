package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// cluster is the worker of one cluster.
type cluster struct {
	*Controller
	name string
	wake daemon.Signal
	// behind says that a node may lack the release in force.
	behind atomic.Bool

	// turn is held while converging, and guards the fields below it.
	turn chan struct{}
	head compilation
	// issued is the release in force. It is lost at a restart, and made again from git.
	issued *issued
	// routine is the primary's last answer to a delivery that no operator had asked for.
	routine delivery

	attemptMu sync.Mutex
	attempt   attempt
}

type compilation struct {
	commit    string
	candidate *release.Candidate
	err       error
}

// attempt is how the head fared.
type attempt struct {
	commit string
	err    error
}

// order is an operator's request to converge now. The zero order is the master's own routine.
type order struct {
	actor         string
	brakeOverride string
	given         time.Time
}

type delivery struct {
	ended  time.Time
	result states.Result
}

func (c *cluster) run(ctx context.Context) {
	retry := backoff.NewExponentialBackOff()
	retry.MaxInterval = c.SecretInterval
	for wait := c.SecretInterval; c.wake.Wait(ctx, wait); {
		if c.gone() {
			c.setAttempt(attempt{})
		} else {
			c.converge(ctx, order{})
		}
		// An agent that returns says so itself, and a block needs a commit or an operator.
		if err := c.lastAttempt().err; err == nil || errors.Is(err, errNoPrimary) || release.IsBlocked(err) {
			retry.Reset()
			wait = c.SecretInterval
		} else {
			wait = retry.NextBackOff()
		}
	}
}

// gone tells whether the cluster has left fleet.yaml and has no agent either.
func (c *cluster) gone() bool {
	listed := c.currentBranch().fleet
	if listed == nil {
		return false
	}
	_, err := listed.Cluster(c.name)
	return err != nil && len(c.nodes(c.name)) == 0
}

// converge releases the head to the cluster if it can, and otherwise keeps the last good commit in force.
func (c *cluster) converge(ctx context.Context, o order) wire.Outcome {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return release.Outcome(c.name, nil, ctx.Err())
	}
	head := c.currentBranch().head
	if head == nil {
		return release.Outcome(c.name, nil, errNoHead)
	}

	candidate, err := c.compileHead(ctx, head)
	if err == nil {
		err = c.issue(ctx, candidate, o)
	}
	if ctx.Err() != nil {
		return release.Outcome(c.name, candidate, ctx.Err())
	}
	c.note(ctx, head, err)
	if err != nil && !errors.Is(err, errNoPrimary) {
		c.fallBack(ctx, candidate)
	}

	if err == nil && o != (order{}) {
		return c.carryOut(ctx, candidate, o)
	}
	if c.issued != nil && c.behind.Swap(false) {
		// A failure is logged, and the node's next pull brings another try.
		if result, _ := c.deliver(ctx, order{}); result != nil {
			c.routine = delivery{time.Now(), *result}
		}
	}
	return release.Outcome(c.name, candidate, err)
}

// carryOut has the primary apply the release now.
func (c *cluster) carryOut(ctx context.Context, candidate *release.Candidate, o order) wire.Outcome {
	c.behind.Store(false)
	result, err := c.deliver(ctx, o)
	// The order's own fetch may have set the routine off first. What that applied is what the operator waited for.
	if earlier := c.routine.result; result != nil && c.routine.ended.After(o.given) && len(earlier.Applied) > 0 {
		result.Changes, result.Applied = earlier.Changes, slices.Concat(earlier.Applied, result.Applied)
	}
	outcome := release.Outcome(c.name, candidate, err)
	outcome.Result = result
	return outcome
}

// fallBack keeps the last good commit's release at hand for nodes that lack it, and its secrets fresh.
func (c *cluster) fallBack(ctx context.Context, refused *release.Candidate) {
	lastGood, err := c.lastGood(ctx)
	if err == nil && lastGood != nil && (refused == nil || !refused.Same(lastGood)) {
		err = c.issue(ctx, lastGood, order{})
	}
	if err != nil {
		c.Logger.Debug("the last good commit cannot be released again", "cluster", c.name, "error", err)
	}
}

// lastGood is nil for a cluster that never had a release.
func (c *cluster) lastGood(ctx context.Context) (*release.Candidate, error) {
	if c.issued != nil {
		return c.issued.candidate, nil
	}
	inForce, released := c.Store.Releases.Get(c.name)
	if !released {
		return nil, nil
	}
	commit, err := c.Repository.Resolve(ctx, inForce.LastGood)
	if err != nil {
		return nil, err
	}
	return c.compile(ctx, open(commit), c.name)
}

// compileHead finds all that can be found wrong with head without an agent, once.
func (c *cluster) compileHead(ctx context.Context, head *snapshot) (*release.Candidate, error) {
	if c.head.commit != head.ID {
		candidate, err := c.compile(ctx, head, c.name)
		if err == nil {
			err = c.Releaser.Decrypts(candidate)
		}
		if err == nil {
			err = candidate.Blocked()
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		c.head = compilation{head.ID, candidate, err}
	}
	return c.head.candidate, c.head.err
}

func (c *Controller) compile(ctx context.Context, from *snapshot, name string) (*release.Candidate, error) {
	if from.err != nil {
		return nil, from.err
	}
	if inForce, _ := c.Store.Releases.Get(name); inForce.Listed && !from.revision.Fleet.Listed() {
		return nil, fmt.Errorf("fleet.yaml: the file is gone, which would make %q an enforced cluster of env dev; put it back", name)
	}
	c.compiling <- struct{}{}
	defer func() { <-c.compiling }()
	return from.revision.Compile(ctx, name)
}

// note keeps how the head fared, and records each refusal once.
func (c *cluster) note(ctx context.Context, head *snapshot, err error) {
	before := c.setAttempt(attempt{head.ID, err})
	if errors.Is(err, pillar.ErrVault) {
		c.metrics.vaultErrors.Inc()
	}
	repeated := err != nil && before.commit == head.ID && before.err != nil && before.err.Error() == err.Error()
	if err != nil && !repeated && !errors.Is(err, errNoPrimary) {
		c.Logger.Warn("commit not released", "cluster", c.name, "commit", head.ID, "error", err)
		c.recordRefusal(ctx, c.name, head.Commit, err)
	}
}

func (c *cluster) setAttempt(latest attempt) (before attempt) {
	c.attemptMu.Lock()
	defer c.attemptMu.Unlock()
	before, c.attempt = c.attempt, latest
	return before
}

func (c *cluster) lastAttempt() attempt {
	c.attemptMu.Lock()
	defer c.attemptMu.Unlock()
	return c.attempt
}

package control

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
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
	// undelivered says that a message to a node was lost, which that node cannot know.
	undelivered atomic.Bool
	// pulled says that a node has reported since the last attempt began.
	pulled atomic.Bool

	// released is the candidate of the release in force, once it is known.
	released atomic.Pointer[release.Candidate]
	past     past

	// turn is held while converging, and guards the fields below it.
	turn chan struct{}
	// issued is the release in force. It is lost at a restart, and made again from git.
	issued *wire.Release
	// standing is the last review of the state in force, if that found nothing in its way.
	standing *review
	// unadopted says that the last plan was blocked for want of an adoption. The state in force may be, on a clone.
	unadopted bool
	// routine is the primary's last answer to a delivery that no operator had asked for.
	routine delivery

	// ordering is held while the cluster's orders change, and never across a call to an agent.
	ordering sync.Mutex
	// leasing is held while a lease is judged, so that each is judged with those before it. It is taken before ordering.
	leasing sync.Mutex
	// rotating says, by user, what each unfinished rotation waits for.
	rotating atomic.Pointer[map[string]string]

	attemptMu sync.Mutex
	attempt   attempt
}

// attempt is how the head fared.
type attempt struct {
	commit string
	err    error
	// approval and findings are those of a head that was not released.
	approval *wire.Approval
	findings []wire.Finding
}

// order is an operator's request to converge now. The zero order is the master's own routine.
type order struct {
	actor string
	// The overrides are reasons.
	adopt, brakeOverride, rolloutOverride string
	given                                 time.Time
	// recreate lets the release create again what was dropped or renamed by hand.
	recreate bool
	// haste skips the rollout's pause and limit, and not its order.
	haste bool
}

type delivery struct {
	ended  time.Time
	result states.Result
}

func (c *cluster) run(ctx context.Context) {
	retry := backoff.NewExponentialBackOff()
	retry.MaxInterval = c.SecretInterval
	for wait := c.SecretInterval; c.wake.Wait(ctx, wait); {
		suspension := c.ordersOf(c.name).Suspension
		if c.gone() {
			c.setAttempt(attempt{})
		} else {
			// In a goroutine of its own, so that no worker keeps the deep stack that policies and templates need.
			var converging sync.WaitGroup
			converging.Go(func() { c.converge(ctx, order{}) })
			converging.Wait()
		}
		// An agent that returns says so itself, and a block needs a commit or an operator.
		err := c.lastAttempt().err
		if settled := err == nil || errors.Is(err, errNoPrimary) || release.IsBlocked(err); settled && !c.undelivered.Load() {
			retry.Reset()
			wait = c.SecretInterval
		} else {
			wait = retry.NextBackOff()
		}
		wait = min(wait, c.rotateDue(ctx))
		if resumes := suspension.Until; suspension.Active && !resumes.IsZero() {
			wait = min(wait, time.Until(resumes))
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

// inTurn runs work while nothing else converges the cluster or changes its consent.
func (c *cluster) inTurn(ctx context.Context, work func(branch) wire.Outcome) wire.Outcome {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return release.Outcome(c.name, nil, ctx.Err())
	}
	b := c.currentBranch()
	if b.head == nil {
		return release.Outcome(c.name, nil, errNoHead)
	}
	return work(b)
}

func (c *cluster) converge(ctx context.Context, o order) wire.Outcome {
	return c.inTurn(ctx, func(b branch) wire.Outcome { return c.convergeInTurn(ctx, b, o) })
}

// convergeInTurn releases the head to the cluster if it can, and otherwise keeps the last good commit in force.
func (c *cluster) convergeInTurn(ctx context.Context, b branch, o order) wire.Outcome {
	c.pulled.Store(false)
	if c.undelivered.Swap(false) {
		c.behind.Store(true)
	}
	var review *review
	d, err := c.headDocket(ctx, b)
	c.look(b, d.Candidate, err)
	defer c.rollout.leave(c.name)
	// Neither an operator nor a cluster with nothing new stands in line.
	if err == nil && o == (order{}) && (c.issued == nil || !d.Same(d.Before)) {
		var leave func()
		ctx, leave = c.throttle.enter(ctx)
		defer leave()
	}
	// What keeps the head's secrets from being read does the same for a last good commit that is like it.
	alike := false
	if err == nil {
		review, err = c.issue(ctx, d, o)
		c.reserveSecrets(ctx, d, err == nil)
		alike = d.Before != nil && d.Same(d.Before) && !release.IsBlocked(err)
	}
	if err == nil {
		c.look(b, d.Candidate, nil)
	}
	if ctx.Err() != nil {
		return release.Outcome(c.name, d.Candidate, ctx.Err())
	}
	c.note(ctx, b.head, review, err)
	// An agent that came back between the probe and the note found no reason to wake the worker.
	if errors.Is(err, errNoPrimary) && c.pulled.Load() {
		c.wake.Raise()
	}
	if err != nil && !errors.Is(err, errNoPrimary) && !alike {
		c.fallBack(ctx)
	}

	defer c.revokeOrphans(ctx)
	if err == nil && o != (order{}) {
		return review.Applied(c.carryOut(ctx, o))
	}
	if c.issued != nil && c.behind.Swap(false) {
		// A failure is logged, and the node's next pull brings another try.
		if result, _ := c.deliver(ctx, order{}); result != nil {
			c.routine = delivery{time.Now(), *result}
		}
	}
	// Nobody reads the routine's outcome, and a review's lists every resource.
	if review == nil || o == (order{}) {
		return release.Outcome(c.name, d.Candidate, err)
	}
	return review.Outcome(err)
}

// carryOut has the primary apply the release now.
func (c *cluster) carryOut(ctx context.Context, o order) (*states.Result, error) {
	c.behind.Store(false)
	result, err := c.deliver(ctx, o)
	// The order's own fetch may have set the routine off first. What that applied is what the operator waited for.
	if earlier := c.routine.result; result != nil && c.routine.ended.After(o.given) && len(earlier.Applied) > 0 {
		result.Changes, result.Applied = earlier.Changes, slices.Concat(earlier.Applied, result.Applied)
	}
	return result, err
}

// fallBack keeps the last good commit's release at hand for nodes that lack it, and its secrets fresh.
// That has had its review: a rule that it breaks now must not stop a password from being changed.
func (c *cluster) fallBack(ctx context.Context) {
	lastGood, err := c.lastGood(ctx)
	if err == nil && lastGood != nil {
		err = c.renew(ctx, lastGood)
	}
	if err != nil {
		c.Logger.Debug("the last good commit cannot be released again", "cluster", c.name, "error", err)
	}
}

// lastGood is nil for a cluster that never had a release.
func (c *cluster) lastGood(ctx context.Context) (*release.Candidate, error) {
	inForce, released := c.Store.Releases.Get(c.name)
	if known := c.released.Load(); known != nil || !released {
		return known, nil
	}
	from := c.currentBranch().head
	if from == nil || from.ID != inForce.LastGood {
		commit, err := c.Repository.Resolve(ctx, inForce.LastGood)
		if err != nil {
			return nil, err
		}
		from = c.open(commit)
	}
	candidate, err := c.compile(ctx, from)
	// A later version of this program must not put in force, unreviewed, what it reads otherwise.
	if err == nil && c.stateOf(candidate) != inForce.State {
		return nil, fmt.Errorf("commit %.8s no longer gives the state that was released", from.ID)
	}
	c.released.CompareAndSwap(nil, candidate)
	return candidate, err
}

// headDocket finds all that can be found wrong with the head without an agent or a policy.
func (c *cluster) headDocket(ctx context.Context, b branch) (release.Docket, error) {
	d, err := c.docket(ctx, b.head, b.rules.accepted)
	if err == nil {
		err = b.rules.admit(b.head, c.name)
	} else if b.rules.accepted == nil && b.rules.err != nil {
		err = b.rules.err
	}
	if err == nil {
		err = c.Releaser.Decrypts(d.Candidate)
	}
	return d, err
}

func (c *cluster) docket(ctx context.Context, from *snapshot, rules *release.Rules) (d release.Docket, err error) {
	if d.Candidate, err = c.compile(ctx, from); err != nil {
		return d, err
	}
	if rules == nil {
		return d, errNoRules
	}
	d.Revision, d.Rules, d.Secrets = from.revision, rules, c.secretUses.Registry
	d.Before, _ = c.lastGood(ctx) // Without it, everything counts as changed.
	if len(d.SecretUses) > 0 || d.Before != nil && len(d.Before.SecretUses) > 0 {
		err = c.completeSecretUses(ctx)
	}
	return d, err
}

func (c *cluster) compile(ctx context.Context, from *snapshot) (*release.Candidate, error) {
	if from.err != nil {
		return nil, from.err
	}
	if inForce, _ := c.Store.Releases.Get(c.name); inForce.Listed && !from.revision.Fleet.Listed() {
		return nil, fmt.Errorf("fleet.yaml: the file is gone, which would make %q an enforced cluster of env dev; put it back", c.name)
	}
	return from.revision.Compile(ctx, c.name)
}

// note keeps how the head fared, and records each refusal and denial once. The review may be nil.
func (c *cluster) note(ctx context.Context, head *snapshot, review *review, err error) {
	latest := attempt{commit: head.ID, err: err}
	if review != nil && err != nil {
		latest.approval, latest.findings = review.Approval, review.Findings
	}
	before := c.setAttempt(latest)
	if errors.Is(err, pillar.ErrVault) {
		c.metrics.vaultErrors.Inc()
	}
	repeated := err != nil && before.commit == head.ID && before.err != nil && before.err.Error() == err.Error()
	if err == nil || repeated || errors.Is(err, errNoPrimary) || isQueued(err) {
		return
	}
	c.Logger.Warn("commit not released", "cluster", c.name, "commit", head.ID, "error", err)
	if review != nil && (before.commit != head.ID || !reflect.DeepEqual(before.findings, latest.findings)) {
		denials := review.Events(audit.MasterSource, audit.PolicyDenied, refusal(c.name, head.Commit))
		c.metrics.denials.Add(float64(len(denials)))
		c.recordOrLog(ctx, denials...)
	}
	c.recordRefusal(ctx, c.name, head.Commit, err)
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

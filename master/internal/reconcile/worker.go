package reconcile

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/rollout"
	"github.com/pgpillar/pgpillar/master/internal/source"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// worker reconciles one cluster.
type worker struct {
	reconciler *Reconciler
	name       string
	wake       daemon.Signal
	// pulled says that a node has reported since the last attempt began.
	pulled atomic.Bool
	status atomic.Pointer[Status]

	// sessionLock is held by the open Session. It guards all below that is not atomic.
	sessionLock chan struct{}
	current     current
	reviewer    reviewer
	sender      sender
	// needsAdoption says that the last plan was blocked for that. On a clone, even the current release's is.
	needsAdoption bool
}

func newWorker(r *Reconciler, name string) *worker {
	w := &worker{reconciler: r, name: name, wake: daemon.NewSignal(), sessionLock: make(chan struct{}, 1)}
	w.current.reconciler, w.current.cluster = r, name
	w.reviewer.reconciler, w.reviewer.current = r, &w.current
	w.sender.reconciler, w.sender.current = r, &w.current
	w.status.Store(&Status{Phase: protocol.StatePending})
	return w
}

func (w *worker) Status() Status { return *w.status.Load() }

func (w *worker) catchUp() {
	w.sender.behind.Store(true)
	w.wake.Raise()
}

func (w *worker) run(ctx context.Context) {
	retry := backoff.NewExponentialBackOff()
	retry.MaxInterval = w.reconciler.SecretInterval
	for wait := w.reconciler.SecretInterval; w.wake.Wait(ctx, wait); {
		suspension := w.reconciler.Orders.Stored(w.name).Suspension
		// In a goroutine of its own, so that no worker keeps the deep stack that policies and templates need.
		var pass sync.WaitGroup
		pass.Go(func() { w.routine(ctx) })
		pass.Wait()
		// Only a fault is retried. An agent that returns says so itself, and a block needs a commit or an operator.
		if w.Status().Phase == protocol.StateRefused || w.sender.lost.Load() {
			wait = retry.NextBackOff()
		} else {
			retry.Reset()
			wait = w.reconciler.SecretInterval
		}
		if suspension.Active && !suspension.Until.IsZero() {
			wait = min(wait, time.Until(suspension.Until))
		}
	}
}

func (w *worker) routine(ctx context.Context) {
	if w.reconciler.Gone(w.name) {
		w.status.Store(&Status{Phase: protocol.StatePending})
	} else if session, err := w.reconciler.Open(ctx, w.name); err == nil {
		defer session.Close()
		session.Reconcile(ctx, Request{})
	}
}

func (w *worker) reconcile(ctx context.Context, head source.Head, request Request) protocol.Outcome {
	w.pulled.Store(false)
	if w.sender.lost.Swap(false) {
		w.sender.behind.Store(true)
	}
	in, err := w.reviewer.latestInput(ctx, head)
	w.tellRollout(head, in.Candidate, err)
	defer w.reconciler.Rollout.Leave(w.name)
	var review *Review
	// A fault in reading the latest commit's secrets would also stop a current release that has the same state.
	sameFault := false
	if err == nil {
		// Neither an operator nor a cluster with nothing new waits in line.
		if !request.byOperator() && !w.current.has(in) {
			var leave func()
			ctx, leave = w.reconciler.throttle.Enter(ctx)
			defer leave()
		}
		review, err = w.release(ctx, in, request)
		w.reconciler.reserveSecrets(ctx, in, err == nil)
		sameFault = in.Unmodified() && !release.IsBlocked(err)
	}
	if err == nil {
		w.tellRollout(head, in.Candidate, nil)
	}
	if ctx.Err() != nil {
		return release.Outcome(w.name, in.Candidate, ctx.Err())
	}
	switch phase := w.setStatus(ctx, head.Latest.Commit, review, err); {
	case phase == protocol.StateUnreachable:
		// An agent that came back between the probe and the new status found no reason to wake the worker.
		if w.pulled.Load() {
			w.wake.Raise()
		}
	case err != nil && !sameFault:
		// The current release has had its review. A rule that it breaks now must not stop a password from being changed.
		if err := w.renew(ctx); err != nil {
			w.reconciler.Log.Debug("the last good commit cannot be released again", "cluster", w.name, "error", err)
		}
	}

	defer w.reconciler.AfterReconcile(ctx, w.name)
	if err == nil && request.byOperator() {
		return review.Applied(w.sender.applyNow(ctx, request))
	}
	w.sender.sendIfBehind(ctx)
	// Nobody reads the routine's outcome, and a review's lists every resource.
	if review == nil || !request.byOperator() {
		return release.Outcome(w.name, in.Candidate, err)
	}
	return review.Outcome(err)
}

// release makes the candidate the current release, if its review allows. If it is
// that already, and no operator asked, no agent is called. The review may be nil.
func (w *worker) release(ctx context.Context, in release.ReviewInput, request Request) (*Review, error) {
	rec := w.reconciler
	if err := rec.Approvals.Void(ctx, w.name, rec.Hasher.State(in.Candidate)); err != nil {
		return nil, err
	}
	if !request.byOperator() && w.current.has(in) && !w.needsAdoption {
		review, err := w.reviewer.reviewAgain(ctx, in)
		if err == nil {
			err = rec.Approvals.RecordExceptions(ctx, review.Review, false)
		}
		if err == nil {
			err = w.renew(ctx)
		}
		return review, err
	}
	w.reviewer.cached = nil
	nodes := w.sender.probe(ctx)
	review, err := w.reviewer.review(ctx, in, nodes, true)
	if err != nil {
		return review, err
	}
	review.Adopt, review.BrakeOverride, review.Recreate = request.Adopt, request.BrakeOverride, request.Recreate
	err = rec.Releaser.CheckBlocks(ctx, review.Review, review.primary)
	w.needsAdoption = review.NeedsAdoption()
	if err == nil {
		err = w.admit(ctx, review, nodes, request)
	}
	if err == nil {
		err = w.issue(ctx, review, nodes, request)
	}
	return review, err
}

// admit is nil if neither a suspension nor the rollout holds the release back. The caller leaves the rollout afterwards.
func (w *worker) admit(ctx context.Context, r *Review, nodes agents.Nodes, request Request) error {
	changes := !w.current.hasState(r.Candidate)
	if err := w.reconciler.Orders.CheckNotSuspended(w.name, nodes); err != nil && (changes || request.byOperator()) {
		return release.Blocked{err.Error()}
	}
	if !changes {
		return nil
	}
	err := w.reconciler.Rollout.Admit(w.name, request.Urgent, w.wake.Raise)
	if err == nil || request.RolloutOverride == "" {
		return err
	}
	return w.reconciler.Trail.Record(ctx, audit.Overridden, string(protocol.BlockRollout), audit.Data{
		Actor: request.Actor, Trigger: audit.ByOperator, Outcome: audit.Succeeded, Cluster: w.name, Commit: r.Commit, Reason: request.RolloutOverride, Message: err.Error(),
	})
}

// issue fills in the secrets of a candidate that nothing holds back, and makes it the current release.
func (w *worker) issue(ctx context.Context, r *Review, nodes agents.Nodes, request Request) error {
	rec := w.reconciler
	next, err := rec.Releaser.Prepare(ctx, r.Review, r.primary)
	if err != nil {
		return err
	}
	next.Actor, next.Trigger = audit.MasterActor, audit.ByCommit
	if request.byOperator() {
		next.Actor, next.Trigger = request.Actor, audit.ByOperator
	}
	if err := rec.Secrets.Record(ctx, w.name, r.Cluster.Env, r.SecretUses); err != nil {
		return err
	}
	before := w.current.record().Generation
	if err := w.current.replace(ctx, r.Candidate, next, nodes, r); err != nil {
		return err
	}
	w.sender.behind.Store(true)
	w.needsAdoption = false
	return errors.Join(rec.Approvals.Spend(ctx, r.Review), rec.Approvals.RecordExceptions(ctx, r.Review, w.current.release.Generation != before))
}

// renew makes the current release again, after a restart or for a secret that has changed. It does nothing if there is none.
func (w *worker) renew(ctx context.Context) error {
	candidate, err := w.current.load(ctx)
	if err != nil || candidate == nil {
		return err
	}
	trigger, history := audit.ByCommit, w.current.passwordHistory()
	if w.current.release != nil {
		if changed, err := w.reconciler.Releaser.SecretsChanged(ctx, candidate, *w.current.release, history); !changed {
			return err
		}
		trigger = audit.BySecret
	}
	nodes := w.sender.probe(ctx)
	primary, err := nodes.Primary()
	if err != nil {
		return err
	}
	next, err := w.reconciler.Releaser.Renew(ctx, candidate, w.current.record().Destroy, history, primary)
	if err != nil {
		return err
	}
	next.Actor, next.Trigger = audit.MasterActor, trigger
	if err = w.current.replace(ctx, candidate, next, nodes, nil); err == nil {
		w.sender.behind.Store(true)
	}
	return err
}

// tellRollout says what the latest commit asks of the cluster. The candidate is nil if it does not compile.
func (w *worker) tellRollout(head source.Head, candidate *release.Candidate, err error) {
	seen := rollout.Observation{Number: head.Number, State: fmt.Sprint("broken: ", err), NoAgent: len(w.reconciler.Agents.Nodes(w.name)) == 0}
	if candidate != nil {
		seen.State, seen.Released = w.reconciler.Hasher.State(candidate), w.current.hasState(candidate)
	}
	w.reconciler.Rollout.See(w.name, seen)
}

// setStatus also records each refusal and denial, once. The review may be nil.
func (w *worker) setStatus(ctx context.Context, commit git.Commit, review *Review, reason error) protocol.State {
	now := &Status{Phase: phaseOf(facts{reason: reason}), Reason: reason, Commit: commit.ID}
	if review != nil && reason != nil {
		now.Approval, now.Findings = review.Approval, review.Findings
	}
	before := w.status.Swap(now)
	if errors.Is(reason, secrets.ErrVault) {
		w.reconciler.metrics.vaultErrors.Inc()
	}
	repeated := before.Commit == now.Commit && fmt.Sprint(before.Reason) == fmt.Sprint(reason)
	if repeated || now.Phase == protocol.StatePending || now.Phase == protocol.StateUnreachable || now.Phase == protocol.StateQueued {
		return now.Phase
	}
	w.reconciler.Log.Warn("commit not released", "cluster", w.name, "commit", commit.ID, "error", reason)
	if review != nil && (before.Commit != now.Commit || !reflect.DeepEqual(before.Findings, now.Findings)) {
		denials := review.Events(audit.MasterSource, audit.PolicyDenied, source.RefusalData(w.name, commit))
		w.reconciler.metrics.denials.Add(float64(len(denials)))
		w.reconciler.Trail.RecordOrLog(ctx, denials...)
	}
	w.reconciler.ReleaseLog.Refused(ctx, w.name, commit, now.Phase, reason)
	return now.Phase
}

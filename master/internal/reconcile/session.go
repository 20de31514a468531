package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/source"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// Request is an operator's request to reconcile now. The zero Request is the master's own routine.
type Request struct {
	Actor string
	Time  time.Time
	// The overrides are the operator's reasons.
	Adopt, BrakeOverride, RolloutOverride string
	// Recreate lets the release create again what was dropped or renamed by hand.
	Recreate bool
	// Urgent ignores the rollout's pause and limit. It still keeps the order of the waves.
	Urgent bool
	// Approves says that the operator only gave the last approval. The release is then the commit's, and not the operator's.
	Approves bool
}

func (r Request) applyTo(review *Review) {
	review.Adopt, review.BrakeOverride, review.Recreate = r.Adopt, r.BrakeOverride, r.Recreate
}

// credit names the operator as the actor of a release, if they asked for it.
func (r Request) credit(release *bundle.Release) {
	if r.byOperator() && !r.Approves {
		release.Actor, release.Trigger = r.Actor, audit.ByOperator
	}
}

func (r Request) byOperator() bool { return r.Actor != "" }

// Session is the exclusive use of one cluster: while it is open, nothing else changes the cluster's release or its approvals.
type Session struct {
	w *worker
	// Head is what was known of the branch when the session was opened. It has a commit.
	Head source.Head
}

// Open waits for the cluster's other sessions to close.
func (r *Reconciler) Open(ctx context.Context, cluster string) (*Session, error) {
	w := r.worker(cluster)
	select {
	case w.sessionLock <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s := &Session{w, r.Source.Head()}
	if s.Head.Latest == nil {
		s.Close()
		return nil, source.ErrNoHead
	}
	return s, nil
}

// Close must be called once.
func (s *Session) Close() { <-s.w.sessionLock }

// Cluster is the cluster's name.
func (s *Session) Cluster() string { return s.w.name }

// Reconcile releases the latest commit if it can, and otherwise keeps the current release. Only an operator's request gets a full outcome.
func (s *Session) Reconcile(ctx context.Context, request Request) protocol.Outcome {
	return s.w.reconcile(ctx, s.Head, request)
}

// Review reviews the latest commit, and releases nothing. The review may come with an error.
func (s *Session) Review(ctx context.Context) (*Review, error) {
	in, err := s.w.reviewer.latestInput(ctx, s.Head)
	if err != nil {
		return nil, err
	}
	return s.w.reviewer.review(ctx, in, s.w.reconciler.Agents.Probe(ctx, s.w.name), true)
}

// Refresh brings the current release up to date with Vault, delivers it, and returns it. The cluster must have had a release.
func (s *Session) Refresh(ctx context.Context) (bundle.Release, error) {
	// Another user's missing secret holds up no rotation.
	err := s.w.renew(ctx)
	if failure, ofSome := errors.AsType[*secrets.Failure](err); err != nil && (!ofSome || failure.Outage || s.w.current.release == nil) {
		return bundle.Release{}, err
	}
	if s.w.sender.behind.Swap(false) || s.w.sender.lost.Load() {
		_, _ = s.w.sender.send(ctx, Request{}) // The caller's next probe tells what came of it.
	}
	return *s.w.current.release, nil
}

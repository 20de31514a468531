// Package source follows the pillar's branch and decides which rules are accepted.
// Everything else reads its Head, which is never changed once it is published.
package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

const fetchTimeout = 5 * time.Minute

// ErrNoHead means that the master has no commit to work from.
var ErrNoHead = errors.New("no commit of the pillar has been fetched yet")

// Repository is the pillar's git repository.
type Repository interface {
	Fetch(ctx context.Context) (git.Commit, error)
	Resolve(ctx context.Context, rev string) (git.Commit, error)
	Descends(commit, ancestor string) (bool, error)
}

// Snapshot is a commit and its revision. Err is set instead if its fleet.yaml cannot be read.
type Snapshot struct {
	git.Commit
	Revision *release.Revision
	Err      error
}

// Head is what the master knows of the branch.
type Head struct {
	// Latest is the commit that releases come from. It is nil until there is one.
	Latest *Snapshot
	// Fleet is the last fleet.yaml that could be read, so that targets still work while the latest is broken.
	Fleet *fleet.Fleet
	Rules Rules
	// Number grows whenever the commit or the accepted rules change.
	Number int

	// Rewritten is the branch's real tip, while that does not descend from Latest.
	Rewritten *git.Commit
	// Err is why the last fetch failed, or was blocked.
	Err     error
	Fetches FetchTimes
}

// Config is what a Source works with.
type Config struct {
	Repository Repository
	Fleets     *fleet.Cache
	Poll       time.Duration
	Store      *store.Store
	Trail      trail.Recorder
	ReleaseLog ReleaseLog
	Approvals  Approvals
	Log        *slog.Logger
	Metrics    prometheus.Registerer

	// BeforeChange and AfterChange are called just before and after a head with a new Number is published.
	BeforeChange, AfterChange func(Head)
}

// Source follows one branch.
type Source struct {
	Config
	metrics metrics
	poked   daemon.Signal
	// fetching keeps commits and rules from being accepted out of order. Only its holder publishes a head.
	fetching sync.Mutex
	head     atomic.Pointer[Head]
}

// New returns a source that has no commit until Run or Fetch is called.
func New(config Config) *Source {
	s := &Source{Config: config, metrics: newMetrics(config.Metrics), poked: daemon.NewSignal()}
	s.head.Store(&Head{Fetches: FetchTimes{started: time.Now(), ended: time.Now()}})
	return s
}

// Head returns what is known now.
func (s *Source) Head() Head { return *s.head.Load() }

// update needs s.fetching.
func (s *Source) update(change func(*Head)) {
	next := s.Head()
	change(&next)
	s.head.Store(&next)
}

// Poke asks for a fetch now.
func (s *Source) Poke() { s.poked.Raise() }

// Alive fails if no fetch has ended for much longer than one can take.
func (s *Source) Alive() error {
	if idle := time.Since(s.Head().Fetches.ended); idle > s.Poll+3*fetchTimeout {
		return fmt.Errorf("the last fetch of the pillar ended %s ago", idle.Round(time.Second))
	}
	return nil
}

// Open reads a commit's fleet.yaml.
func (s *Source) Open(commit git.Commit) *Snapshot {
	revision, err := release.Open(commit, s.Fleets)
	if err == nil {
		revision.OpenCommit = func(ctx context.Context, id string) (*release.Revision, error) {
			earlier, err := s.Resolve(ctx, id)
			if err != nil {
				return nil, err
			}
			return earlier.Revision, earlier.Err
		}
	}
	return &Snapshot{commit, revision, err}
}

// Resolve opens a branch, tag or hash.
func (s *Source) Resolve(ctx context.Context, rev string) (*Snapshot, error) {
	commit, err := s.Repository.Resolve(ctx, rev)
	if err != nil {
		return nil, err
	}
	return s.Open(commit), nil
}

// Run fetches at each interval and when poked, until ctx ends.
func (s *Source) Run(ctx context.Context) {
	if s.Fetch(ctx).Err != nil {
		s.resume(ctx)
	}
	s.poked.Every(ctx, s.Poll, func(ctx context.Context) { s.Fetch(ctx) })
}

// resume goes on from the last accepted commit, when the branch cannot be fetched or is rewritten.
func (s *Source) resume(ctx context.Context) {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	if accepted := s.Store.Master().Head; accepted != "" && s.Head().Latest == nil {
		if latest, err := s.Resolve(ctx, accepted); err == nil {
			s.moveTo(ctx, latest, false)
		}
	}
}

// Fetch looks at the branch, moves on to its latest commit if it may, and returns what is then known.
func (s *Source) Fetch(ctx context.Context) Head {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	before := s.Head()
	rewritten, err := s.advance(ctx, before)
	if ctx.Err() == nil && err != nil && (before.Err == nil || before.Err.Error() != err.Error()) {
		s.Log.Error("cannot follow the pillar's branch", "error", err)
	}
	s.update(func(h *Head) { h.Rewritten, h.Err = rewritten, err })
	return s.Head()
}

func (s *Source) advance(ctx context.Context, before Head) (rewritten *git.Commit, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	commit, err := s.Repository.Fetch(ctx)
	s.metrics.fetched(err)
	s.update(func(h *Head) { h.Fetches.note(time.Now(), err) })
	if err != nil {
		return nil, err
	}
	if before.Latest != nil && before.Latest.ID == commit.ID {
		// The forge, or the store, may answer now.
		if before.Rules.Pending != nil || before.Rules.retry || before.Rules.restored {
			s.publish(ctx, before.Latest, true)
		}
		return nil, nil
	}
	accepted := s.Store.Master().Head
	if accepted == "" || accepted == commit.ID {
		return nil, s.accept(ctx, commit)
	}
	descends, err := s.Repository.Descends(commit.ID, accepted)
	if err != nil {
		return nil, err
	}
	if descends {
		return nil, s.accept(ctx, commit)
	}

	blocked := release.Blocked{fmt.Sprintf("the branch's history was rewritten: %.8s does not descend from %.8s; if that is meant, run `pgpillar override '*' --history --reason TEXT`", commit.ID, accepted)}
	if before.Rewritten == nil || before.Rewritten.ID != commit.ID {
		s.ReleaseLog.Refused(ctx, "", commit, protocol.StateBlocked, blocked)
	}
	return &commit, blocked
}

// AcceptRewrittenHistory moves on to the branch's real tip, and records who said so.
func (s *Source) AcceptRewrittenHistory(ctx context.Context, actor, reason string) error {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	commit := s.Head().Rewritten
	if commit == nil {
		return errors.New("the branch's history is not rewritten, so there is nothing to override")
	}
	err := s.Trail.Record(ctx, audit.Overridden, "history", audit.Data{
		Actor: actor, Trigger: audit.ByOperator, Outcome: audit.Succeeded, Commit: commit.ID, Author: commit.Author, Reason: reason,
		Message: "accepted rewritten history in place of " + s.Store.Master().Head,
	})
	if err != nil {
		return err
	}
	return s.accept(ctx, *commit)
}

func (s *Source) accept(ctx context.Context, commit git.Commit) error {
	if err := s.Store.SetHead(ctx, commit.ID); err != nil {
		return err
	}
	s.moveTo(ctx, s.Open(commit), true)
	return nil
}

func (s *Source) moveTo(ctx context.Context, latest *Snapshot, fetched bool) {
	s.Log.Info("working from a new commit", "commit", latest.ID, "author", latest.Author)
	if before := s.Head().Latest; before != nil && before.Err == nil && latest.Err == nil {
		latest.Revision.Follow(before.Revision)
	}
	s.publish(ctx, latest, fetched)
}

// publish decides on the commit's rules before any cluster sees the commit. It needs s.fetching.
func (s *Source) publish(ctx context.Context, latest *Snapshot, fetched bool) {
	before := s.Head()
	next := before
	next.Latest, next.Rules = latest, s.decideRules(ctx, latest, before.Rules.Accepted)
	next.Rules = s.checkRestored(ctx, next.Rules, fetched)
	if latest.Err == nil {
		next.Fleet = latest.Revision.Fleet
	}
	// Each cluster records the rules' faults itself.
	if next.Rules.Pending != nil && (before.Rules.Pending == nil || !reflect.DeepEqual(before.Rules.Problem(), next.Rules.Problem()) || before.Rules.Pending.Approval.Content != next.Rules.Pending.Approval.Content) {
		pending := next.Rules.Pending.Approval
		s.Log.Warn("the rules wait for approval", "commit", latest.ID)
		s.ReleaseLog.Refused(ctx, "", latest.Commit, protocol.StateWaiting, next.Rules.Problem(), audit.Change{
			Commits: []audit.Commit{{Commit: latest.ID, Subject: audit.Excerpt(latest.Subject)}}, Authors: pending.Authors,
			Content: pending.Content, State: string(protocol.StateWaiting), Needs: pending.Needs(),
		})
	}
	if latest != before.Latest || next.Rules.Accepted != before.Rules.Accepted {
		next.Number++
		s.BeforeChange(next)
		defer s.AfterChange(next)
	}
	s.head.Store(&next)
}

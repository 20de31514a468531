package source

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// platform stands in for the approvals, whose search for authors needs git.
type platform struct {
	*approval.Service
	agrees bool
}

func (p *platform) DecideRules(context.Context, git.Commit, *release.Rules, *release.Rules, func(git.Commit) string) (*approval.Decision, error) {
	seat := protocol.Seat{Name: "platform", Eligible: []string{"pat"}}
	if p.agrees {
		seat.FilledBy = seat.Eligible
	}
	return &approval.Decision{Approval: &protocol.Approval{Seats: []protocol.Seat{seat}}}, nil
}

func (p *platform) Accept(context.Context, approval.Request, approval.Subject) error {
	p.agrees = true
	return nil
}

func start(m *fake.Master, repo *fake.Repository) *Source {
	return New(Config{
		Repository: repo, Fleets: &fleet.Cache{}, Poll: time.Minute, Store: m.Store, Trail: m.Recorder, ReleaseLog: NewReleaseLog(m.Recorder, nil), Log: m.Log,
		Approvals: &platform{Service: fake.Must(approval.New(approval.Config{Store: m.Store}))}, BeforeChange: func(Head) {}, AfterChange: func(Head) {},
	})
}

func TestRewrittenHistoryWaitsForAnOverride(t *testing.T) {
	m, repo := fake.NewMaster(t), &fake.Repository{}
	first, second, s := repo.Commit(), repo.Commit(), start(m, repo)
	before := s.Fetch(t.Context())
	repo.Reset(first, nil)
	s.Fetch(t.Context())
	if head := s.Fetch(t.Context()); head.Latest.ID != second.ID || head.Number != before.Number || !release.IsBlocked(head.Err) {
		t.Fatalf("the source went on to %+v", head)
	}
	m.Trail.Want(t, audit.ReleaseRefused)
	if err := s.AcceptRewrittenHistory(t.Context(), "operator/kim", "a leak"); err != nil || s.Fetch(t.Context()).Latest.ID != first.ID {
		t.Fatalf("the override was not followed: %v", err)
	}
	m.Trail.Want(t, audit.Overridden)
	if before.Latest.ID != second.ID {
		t.Error("a published head was changed")
	}
}

func TestNewRulesWaitWhileTheAcceptedOnesApply(t *testing.T) {
	const strict = "clusters: {a: {env: prod}, b: {env: prod}}\nenvironments: {prod: {approvals: platform}}"
	m, repo := fake.NewMaster(t), &fake.Repository{}
	repo.Commit("fleet.yaml", strict)
	start(m, repo).Fetch(t.Context())
	m.Trail.Want(t, audit.RulesAccepted)

	repo.Commit("fleet.yaml", "clusters: {a: {env: prod}, b: {env: dev}}")
	restarted := start(m, repo)
	head := restarted.Fetch(t.Context())
	if head.Rules.Accepted.Fleet.Source != strict || head.Rules.Admit(head.Latest, "a") != nil || !release.IsWaiting(head.Rules.Admit(head.Latest, "b")) {
		t.Fatalf("the rules are %+v", head.Rules)
	}
	restarted.Fetch(t.Context())
	m.Trail.Want(t, audit.ReleaseWaiting)
	if err := restarted.ApproveRules(t.Context(), approval.Request{}); err != nil || restarted.Head().Rules.Problem() != nil || restarted.Head().Number == head.Number {
		t.Errorf("after the approval the error is %v, and the head %+v", err, restarted.Head())
	}
}

func TestARestartWithNoGitGoesOnFromTheAcceptedCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, repo := fake.NewMaster(t), &fake.Repository{}
		accepted := repo.Commit()
		start(m, repo).Fetch(t.Context())
		next := repo.Commit()
		repo.Reset(next, errors.New("git is down"))
		s := start(m, repo)
		m.Workers.Go(s.Run)
		if synctest.Wait(); s.Head().Latest.ID != accepted.ID || s.Head().Err == nil {
			t.Fatalf("the head is %+v", s.Head())
		}
		repo.Reset(next, nil)
		if time.Sleep(time.Hour); s.Head().Latest.ID != next.ID || s.Alive() != nil {
			t.Errorf("once git is back, the head is %+v", s.Head())
		}
		m.Workers.Stop()
		if time.Sleep(time.Hour); s.Alive() == nil {
			t.Error("a source that has stopped fetching is alive")
		}
	})
}

func TestTheRulesOfABackupLetNothingThroughWhileTheBranchHasOthers(t *testing.T) {
	const rules = "clusters: {a: {env: test}, b: {env: prod}}\nenvironments: {prod: {approvals: platform}, test: "
	m, repo := fake.NewMaster(t), &fake.Repository{}
	repo.Commit("fleet.yaml", rules+"{}}")
	start(m, repo).Fetch(t.Context())
	stricter := repo.Commit("fleet.yaml", rules+"{approvals: platform}}")
	if err := m.Store.Restored.Put(t.Context(), store.RestoredRules, store.RestoreMark{}); err != nil {
		t.Fatal(err)
	}
	repo.Reset(stricter, errors.New("git is down"))
	s := start(m, repo)
	if s.resume(t.Context()); s.Head().Rules.Usable() == nil {
		t.Error("the rules are usable before the branch was seen")
	}
	repo.Reset(stricter, nil)
	if head := s.Fetch(t.Context()); !release.IsWaiting(head.Rules.Admit(head.Latest, "a")) || head.Rules.Usable() == nil {
		t.Errorf("the older rules are used: %+v", head.Rules)
	}
	if err := s.ApproveRules(t.Context(), approval.Request{}); err != nil || s.Head().Rules.Usable() != nil || len(m.Store.Restored.All()) > 0 {
		t.Errorf("after the approval the error is %v, and the rules are %+v", err, s.Head().Rules)
	}
}

package rotation

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/master/internal/orders"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// harness is a driver on a fake clock. It stands in for Vault, which holds one user's rotation, and for the cluster's releases.
type harness struct {
	*fake.Master
	driver           *Driver
	t                *testing.T
	current          *release.Candidate
	primary, replica *fake.Agent

	// session is a lock that the fake clock can wait for.
	session    chan struct{}
	stored     atomic.Pointer[secrets.Rotation]
	generation bundle.Generation
}

func run(t *testing.T, password string, test func(*testing.T, *harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &harness{Master: fake.NewMaster(t), t: t, session: make(chan struct{}, 1)}
		h.current = fake.Input(t, "a", "clusters: {a: {}}", "pgpillar: {users: {typed: {password: x}, app: {password: "+password+"}}}").Candidate
		h.primary, h.replica = h.AddAgent("a", "pg1"), h.AddAgent("a", "pg2")
		admit(h.primary, "all")
		admit(h.replica, "all")
		first := &secrets.Rotation{RotationRecord: secrets.RotationRecord{User: "app", Step: secrets.RotationDone, Published: time.Now()}, Login: "app"}
		if h.current.Passwords["app"].Schedule.Overlap {
			first.Login = "app_a"
		}
		h.stored.Store(first)
		h.driver = &Driver{
			Releases: h, Secrets: h, Agents: h.Agents, Orders: fake.Must(orders.OpenBook(h.Store, h.Recorder)), Trail: h.Recorder, Workers: h.Workers, Log: h.Log, MaxInterval: time.Hour,
			Open: func(context.Context, string) (Session, error) {
				h.session <- struct{}{}
				return h, nil
			},
		}
		h.driver.Schedule("a")
		test(t, h)
	})
}

func (h *harness) Current(context.Context, string) (*release.Candidate, error)      { return h.current, nil }
func (h *harness) PasswordHistory(string) release.History                           { return release.History{} }
func (h *harness) CheckNotShared(context.Context, *release.Candidate, string) error { return nil }
func (h *harness) Gone(string) bool                                                 { return false }
func (h *harness) Wake(string)                                                      {}
func (h *harness) Close()                                                           { <-h.session }

func (h *harness) Refresh(ctx context.Context) (bundle.Release, error) {
	h.generation.Counter++
	next := bundle.Release{Cluster: "a", Generation: h.generation}
	for _, node := range h.Agents.Nodes("a") {
		_, _ = node.Apply(ctx, next) // The probe tells.
	}
	return next, nil
}

func (h *harness) Rotation(context.Context, *release.Candidate, string, release.History) (release.Rotation, error) {
	read := new(*h.stored.Load())
	return release.Rotation{Rotation: read, Schedule: h.current.Passwords["app"].Schedule, Vault: vault{h, read}}, nil
}

func (h *harness) Progress(string) map[string]release.Progress {
	if p := fake.Must(h.Rotation(h.t.Context(), nil, "", release.History{})).Progress(); !p.Due.IsZero() {
		return map[string]release.Progress{"app": p}
	}
	return nil
}

type vault struct {
	h *harness
	r *secrets.Rotation
}

func (v vault) Begin(ctx context.Context, login string) error {
	v.r.From, v.r.To, v.r.Pending = v.r.Login, login, secret.NewText(rand.Text())
	return v.Advance(ctx, secrets.RotationPending)
}

func (v vault) Publish(context.Context) error {
	v.r.Login, v.r.Password = v.r.To, v.r.Pending
	published := *v.h.stored.Load()
	published.Login, published.Password = v.r.Login, v.r.Password
	v.h.stored.Store(&published)
	return nil
}

func (v vault) Advance(_ context.Context, step secrets.RotationStep) error {
	v.r.Step, v.r.Since, v.r.Urgent = step, time.Now(), v.r.Urgent && step != secrets.RotationDone
	v.h.stored.Store(new(*v.r))
	return nil
}

func (h *harness) rotate(user string, now bool, want protocol.OrderState, says string) {
	h.t.Helper()
	outcome := h.driver.Rotate(h.t.Context(), orders.Order{OrderRequest: protocol.OrderRequest{User: user, Now: now}, Operator: fake.Operator("kim"), Cluster: h.current.Cluster})
	if outcome.State != want || !strings.Contains(fmt.Sprint(outcome.Details), says) {
		h.t.Fatalf("got %+v, want %s with %q", outcome, want, says)
	}
}

func (h *harness) wantNotice(after time.Duration, text string) {
	h.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	if got := strings.Join(h.driver.Notices("a"), ""); !strings.Contains(got, text) || (got == "") != (text == "") {
		h.t.Fatalf("the notice is %q, want %q", got, text)
	}
}

func TestAScheduledRotationKeepsTheOldLoginUntilItsSessionsEnd(t *testing.T) {
	run(t, "{generate: true, rotate_every: 30d, overlap: true, grace: 1h}", func(t *testing.T, h *harness) {
		h.replica.Set(func(s *fake.AgentState) { s.Sessions = 2 })
		h.wantNotice(30*24*time.Hour-time.Minute, "")
		h.Trail.Want(t)
		h.wantNotice(2*time.Minute, "app_b is published, and app_a still works until")
		h.Trail.Want(t, audit.PasswordPending, audit.PasswordRotated)
		h.rotate("app", false, protocol.OrderRefused, "the last rotation is not over")
		h.wantNotice(2*time.Hour, "pg2 still has old sessions (2)")
		h.replica.Set(func(s *fake.AgentState) { s.Sessions = 0 })
		h.wantNotice(time.Hour, "")
		h.Trail.Want(t, audit.PasswordRetired)
	})
}

func TestANewLoginIsPublishedOnlyOnceEveryNodeHasIt(t *testing.T) {
	run(t, "{generate: true, overlap: true}", func(t *testing.T, h *harness) {
		h.replica.Set(func(s *fake.AgentState) { s.ApplyErr = errors.New("behind") })
		h.rotate("app", false, protocol.OrderWaiting, "pg2 has not replayed")
		h.replica.Set(func(s *fake.AgentState) { s.Err = wire.ErrNoAnswer })
		h.rotate("app", false, protocol.OrderWaiting, "pg2 cannot be reached")
		if h.Trail.Want(t, audit.PasswordPending); h.stored.Load().Login != "app_a" {
			t.Error("the new login was published")
		}
		h.rotate("app", true, protocol.OrderUnreachable, "app_a is published") // The silent node may not admit app_b.
		if h.stored.Load().Cutoffs["app_a"].IsZero() {
			t.Error("the old login's sessions are not cut off")
		}
	})
}

func TestAnUrgentRotationIsDoneOnlyIfTheSessionsAreGone(t *testing.T) {
	run(t, "{generate: true}", func(t *testing.T, h *harness) {
		h.rotate("app", true, protocol.OrderDone, "its sessions on PostgreSQL are ended")
		if event := h.Trail.Want(t, audit.PasswordPending, audit.PasswordRotated)[1]; event.Data.Actor != "operator/kim" {
			t.Errorf("the actor is %s", event.Data.Actor)
		}
		h.primary.Set(func(s *fake.AgentState) { s.Sessions = 1 })
		h.rotate("app", true, protocol.OrderFailed, "pg1 still has old sessions")
	})
}

func TestOnlyAGeneratedPasswordOfAWorkingClusterIsRotated(t *testing.T) {
	run(t, "{generate: true}", func(t *testing.T, h *harness) {
		h.rotate("nobody", false, protocol.OrderIdle, "no such user")
		h.rotate("typed", false, protocol.OrderRefused, "only a generated password")
		h.primary.Set(func(s *fake.AgentState) {
			s.Report.Orders.Suspension = states.Suspension{Active: true, By: "sam", Since: time.Now()}
		})
		h.rotate("app", false, protocol.OrderRefused, "sam has suspended")
		h.Trail.Want(t)
	})
}

func TestOnlyTroubleWithItsOwnRoleHoldsUpARotation(t *testing.T) {
	app, other := states.Address{Type: states.TypeUser, Name: "app"}, states.Address{Type: states.TypeUser, Name: "other"}
	for want, plan := range map[string]states.Plan{
		"<nil>":                           {Problems: []states.Problem{{Address: other}}, Steps: []states.Step{{Address: other}}},
		"user.app: no":                    {Problems: []states.Problem{{Address: app, Message: "no"}}},
		"has not applied all of user.app": {Steps: []states.Step{{Address: app}}},
		"ledger belongs to":               {CloneOf: "b"},
	} {
		o := observer{ctx: t.Context()}
		agent := &fake.Agent{}
		agent.Set(func(s *fake.AgentState) { s.Plan = plan })
		o.primary.Agent, o.primary.Status.LastRun.Pending = agent, 1
		if got := fmt.Sprint(o.Applied("app")); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

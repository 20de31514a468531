package orders

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/fake"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/source"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

const (
	twoTeams = "teams: {shop: {files: 'shop/**', names: 'shop*', champions: [lee]}}\nclusters: {a: {env: prod}}"
	roles    = "pgpillar: {users: {kim: {}, app: {}}, groups: {readers: {}, shop_owner: {}, bosses: {superuser: yes}}}"
)

// harness has the real approvals and policies, on a fake clock. The trail, the releases and the agents are fakes.
type harness struct {
	*fake.Master
	*Leases
	t                *testing.T
	in               release.ReviewInput
	primary, replica *fake.Agent
	woken            int
}

func run(t *testing.T, test func(*testing.T, *harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &harness{Master: fake.NewMaster(t), t: t, in: fake.Input(t, "a", twoTeams, roles)}
		h.primary, h.replica = h.AddAgent("a", "pg1"), h.AddAgent("a", "pg2")
		h.Leases = &Leases{
			Orders:    &Service{Book: fake.Must(OpenBook(h.Store, h.Recorder)), Agents: h.Agents, Releases: h, Workers: h.Workers, Log: h.Log},
			Approvals: fake.Must(approval.New(approval.Config{Store: h.Store, Trail: h.Recorder})), Releaser: &release.Releaser{},
			Head: func() source.Head {
				return source.Head{Latest: &source.Snapshot{Revision: h.in.Revision}, Rules: source.Rules{Accepted: h.in.Rules}}
			},
		}
		test(t, h)
	})
}

func (h *harness) Current(context.Context, string) (*release.Candidate, error) {
	return h.in.Candidate, nil
}
func (h *harness) Loaded(string) *release.Candidate { return h.in.Candidate }
func (h *harness) Wake(string)                      { h.woken++ }

// give has sam give an order, and checks its state and its events.
func (h *harness) give(verb func(context.Context, Order) protocol.OrderOutcome, request protocol.OrderRequest, want protocol.OrderState, events ...audit.Type) protocol.OrderOutcome {
	h.t.Helper()
	outcome := verb(h.t.Context(), Order{request, fake.Operator("sam"), h.in.Cluster})
	if outcome.State != want {
		h.t.Fatalf("%+v is %s, want %s: %q", request, outcome.State, want, outcome.Details)
	}
	h.Trail.Want(h.t, events...)
	return outcome
}

// wantOrders checks what both nodes are to enforce now.
func (h *harness) wantOrders(want string) {
	h.t.Helper()
	for _, node := range []*fake.Agent{h.primary, h.replica} {
		orders := node.State().Orders.ActiveAt(time.Now())
		got := orders.Locked()
		for _, lease := range orders.Leases {
			got = append(got, lease.User+" in "+lease.Role)
		}
		for _, hold := range orders.Holds {
			got = append(got, hold.Address.String())
		}
		if orders.Suspension.Active {
			got = append(got, "suspended")
		}
		if strings.Join(got, ", ") != want {
			h.t.Fatalf("%s has the orders %q, want %q", node.ID, got, want)
		}
	}
}

func TestALockReachesANodeThatWasAway(t *testing.T) {
	run(t, func(_ *testing.T, h *harness) {
		kim := protocol.OrderRequest{User: "kim"}
		h.replica.Set(func(s *fake.AgentState) { s.Err = wire.ErrNoAnswer })
		h.give(h.Orders.Lock, kim, protocol.OrderUnreachable, audit.Locked)
		h.replica.Set(func(s *fake.AgentState) { s.Err = nil })
		h.Orders.Resend(h.replica.ID, h.replica.State().Report)
		synctest.Wait()
		h.wantOrders("kim")
		h.give(h.Orders.Unlock, kim, protocol.OrderDone, audit.Unlocked)
		h.give(h.Orders.Unlock, kim, protocol.OrderIdle)
		h.wantOrders("")
	})
}

func TestARefusedLockIsNeitherRecordedNorSent(t *testing.T) {
	run(t, func(_ *testing.T, h *harness) {
		h.give(h.Orders.Lock, protocol.OrderRequest{User: "readers"}, protocol.OrderRefused)
		h.replica.Set(func(s *fake.AgentState) { s.Role = protocol.KindProtected })
		h.give(h.Orders.Lock, protocol.OrderRequest{User: "postgres"}, protocol.OrderRefused)
		h.Trail.SetFull(true)
		h.give(h.Orders.Lock, protocol.OrderRequest{User: "kim"}, protocol.OrderRefused)
		h.Trail.SetFull(false)
		h.in.Cluster.Mode = states.Observe
		h.give(h.Orders.Lock, protocol.OrderRequest{User: "kim"}, protocol.OrderRefused)
		h.wantOrders("")
	})
}

func TestNobodyUnlocksTheirOwnRole(t *testing.T) {
	run(t, func(_ *testing.T, h *harness) {
		h.in.Desired.Roles["sam_a"] = states.Role{Login: true, LoginOf: "sam"}
		for _, role := range []string{"Sam", "sam_a"} {
			h.give(h.Orders.Lock, protocol.OrderRequest{User: role}, protocol.OrderDone, audit.Locked)
			h.give(h.Orders.Unlock, protocol.OrderRequest{User: role}, protocol.OrderRefused, audit.Unlocked)
		}
		h.wantOrders("Sam, sam_a")
	})
}

func TestALockOutlastsARename(t *testing.T) {
	run(t, func(t *testing.T, h *harness) {
		h.give(h.Orders.Lock, protocol.OrderRequest{User: "kim"}, protocol.OrderDone, audit.Locked)
		h.give(h.Orders.Lock, protocol.OrderRequest{User: "app"}, protocol.OrderDone, audit.Locked)
		h.in = fake.Input(t, "a", twoTeams, "pgpillar: {users: {sam: {renamed_from: kim}, web: {renamed_from: app}}}")
		h.give(h.Orders.Unlock, protocol.OrderRequest{User: "kim"}, protocol.OrderRefused, audit.Unlocked)
		outcome := h.give(h.Orders.Unlock, protocol.OrderRequest{User: "web"}, protocol.OrderRefused)
		if !strings.Contains(strings.Join(outcome.Details, " "), "access unlock a app") {
			t.Errorf("the refusal says %q", outcome.Details)
		}
		h.wantOrders("app, kim")
		h.give(h.Orders.Unlock, protocol.OrderRequest{User: "app"}, protocol.OrderDone, audit.Unlocked)
		h.wantOrders("kim")
	})
}

func TestALockThatOnlyTheLedgerHasNeedsTheLeader(t *testing.T) {
	run(t, func(t *testing.T, h *harness) {
		given := states.Lock{User: "kim", Since: time.Now().Add(time.Hour)}
		h.primary.Set(func(s *fake.AgentState) { s.Report.Orders.Locks, s.Err = []states.Lock{given}, wire.ErrNoAnswer })
		h.give(h.Orders.Unlock, protocol.OrderRequest{User: "kim"}, protocol.OrderRefused)
		h.primary.Set(func(s *fake.AgentState) { s.Err = nil })
		h.give(h.Orders.Unlock, protocol.OrderRequest{User: "kim"}, protocol.OrderDone, audit.Unlocked)
		if lifted := h.primary.State().Orders.Locks[0]; !lifted.Since.After(given.Since) {
			t.Error("the unlock does not outrank a lock from a clock that runs ahead")
		}
	})
}

func TestHoldsAndSuspensionsEndByThemselvesOrEarly(t *testing.T) {
	run(t, func(t *testing.T, h *harness) {
		hold := protocol.OrderRequest{Address: "user.app", For: time.Hour}
		h.give(h.Orders.Hold, protocol.OrderRequest{Address: "user.nobody"}, protocol.OrderIdle)
		h.give(h.Orders.Hold, hold, protocol.OrderDone, audit.Held)
		h.give(h.Orders.Suspend, protocol.OrderRequest{For: time.Minute}, protocol.OrderDone, audit.Suspended)
		if h.wantOrders("user.app, suspended"); h.Orders.Book.CheckNotSuspended("a", nil) == nil {
			t.Error("the suspension does not count")
		}
		time.Sleep(2 * time.Minute)
		h.give(h.Orders.Resume, protocol.OrderRequest{}, protocol.OrderIdle)
		h.give(h.Orders.Suspend, protocol.OrderRequest{}, protocol.OrderDone, audit.Suspended)
		h.give(h.Orders.Resume, protocol.OrderRequest{}, protocol.OrderDone, audit.Resumed)
		h.give(h.Orders.Unhold, hold, protocol.OrderDone, audit.Unheld)
		h.give(h.Orders.Unhold, hold, protocol.OrderIdle)
		if h.wantOrders(""); h.woken != 4 {
			t.Errorf("the cluster was woken %d times", h.woken)
		}
	})
}

func lease(role string) protocol.OrderRequest {
	return protocol.OrderRequest{User: "kim", Role: role, For: time.Hour, Reason: "a look"}
}

func TestALeaseEndsOnTimeOnRevokeAndWithItsGroup(t *testing.T) {
	run(t, func(t *testing.T, h *harness) {
		for _, end := range []func(){
			func() { time.Sleep(time.Hour + time.Second) },
			func() { h.give(h.Revoke, lease("readers"), protocol.OrderDone, audit.LeaseRevoked) },
			func() {
				h.in = fake.Input(t, "a", twoTeams, "pgpillar: {users: {kim: {}}}")
				h.RevokeOrphans(t.Context(), "a")
				h.Trail.Want(t, audit.LeaseRevoked)
			},
		} {
			h.give(h.Grant, lease("readers"), protocol.OrderDone, audit.Leased)
			h.wantOrders("kim in readers")
			end()
			h.wantOrders("")
			h.give(h.Revoke, lease("readers"), protocol.OrderIdle)
		}
	})
}

func TestALeaseIsHeldToPoliciesAndLocks(t *testing.T) {
	run(t, func(_ *testing.T, h *harness) {
		h.give(h.Grant, lease("bosses"), protocol.OrderBlocked, audit.Leased, audit.PolicyDenied)
		h.give(h.Grant, lease("nothing"), protocol.OrderRefused, audit.Leased)
		h.give(h.Orders.Lock, protocol.OrderRequest{User: "kim"}, protocol.OrderDone, audit.Locked)
		h.give(h.Grant, lease("readers"), protocol.OrderRefused, audit.Leased)
		h.wantOrders("kim")
	})
}

func TestAnApprovalGrantsItsLeaseOnce(t *testing.T) {
	run(t, func(t *testing.T, h *harness) {
		approve := func(name string, request *protocol.LeaseRequest) error {
			signed := h.AddOperator(name, enrolment.RoleViewer)("a", request.Approval.Content)
			_, err := h.Approve(t.Context(), approval.Request{ApproveRequest: signed, Operator: fake.Operator(name)})
			h.Trail.Take()
			return err
		}
		ask := func() *protocol.LeaseRequest {
			return h.give(h.Grant, lease("shop_owner"), protocol.OrderWaiting, audit.Leased).Request
		}

		lapsed := ask()
		time.Sleep(requestLife + time.Second)
		withdrawn := ask()
		h.give(h.Revoke, lease("shop_owner"), protocol.OrderDone, audit.LeaseRevoked)
		time.Sleep(time.Second)
		request := ask()
		if approve("lee", lapsed) == nil || approve("lee", withdrawn) == nil || approve("sam", request) == nil {
			t.Error("an approval counted for a request that is gone, or from whoever asked")
		}
		h.wantOrders("")
		if err := approve("lee", request); err != nil || approve("lee", request) == nil || len(h.Store.Consents.All()) > 0 {
			t.Errorf("the approval gave %v, or can be used again", err)
		}
		h.wantOrders("kim in shop_owner")
	})
}

func TestARequestIsCheckedBeforeAnyClusterIsChosen(t *testing.T) {
	good := lease("readers")
	for name, check := range map[string]func(protocol.OrderRequest) error{"lock": CheckLock, "unlock": CheckUnlock, "suspend": CheckSuspend, "lease": CheckLease} {
		if check(good) != nil || check(protocol.OrderRequest{For: -1, Reason: " "}) == nil {
			t.Errorf("%s takes a bad request, or refuses a good one", name)
		}
	}
}

// Package api answers the requests of operators, agents and SIEMs. One table says who may
// ask what, and which service answers. The handlers only choose clusters and call services.
package api

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/master/internal/adopt"
	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/enrol"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/orders"
	"github.com/pgpillar/pgpillar/master/internal/reconcile"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/rollout"
	"github.com/pgpillar/pgpillar/master/internal/rotation"
	"github.com/pgpillar/pgpillar/master/internal/siem"
	"github.com/pgpillar/pgpillar/master/internal/source"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// The roles of peers that are not operators.
const (
	roleAgent = enrolment.Role(mtls.Agent)
	roleSIEM  = enrolment.Role(mtls.SIEM)
	roleJoin  = enrolment.Role(mtls.Join)
	// roleEnrolled is included in every role but a token's.
	roleEnrolled enrolment.Role = "enrolled"
)

// Services are the parts of the active master.
type Services struct {
	Source    *source.Source
	Clusters  *reconcile.Reconciler
	Agents    *agents.Directory
	Rollout   *rollout.Tracker
	Approvals *approval.Service
	Orders    *orders.Service
	Leases    *orders.Leases
	Rotations *rotation.Driver
	Keys      *enrol.Keys
	Rollover  *enrol.Rollover
	Deletions *enrol.Deletions
	SIEMs     *siem.Consumers
	Store     *store.Store
	Trail     *trail.Trail
	Refusals  *trail.Refusals
	Metrics   prometheus.Registerer
	// ExamineMaster makes `doctor`'s checks of the master itself.
	ExamineMaster func(context.Context) checkup.List
}

type route struct {
	verb    string
	needs   enrolment.Role
	install func(*wire.Conn)
}

// unlimited is for requests that take little memory.
const unlimited = 0

// on makes a route. atOnce is how many such requests of one peer are worked on at a time.
// Each verb has its own count, so that a slow plan never holds up a status or a lock.
func on[Request, Response any](verb wire.Verb[Request, Response], needs enrolment.Role, atOnce int, answer func(context.Context, mtls.Identity, Request) (Response, error)) route {
	return route{string(verb), needs, func(conn *wire.Conn) {
		verb.Handle(conn, answer)
		if atOnce != unlimited {
			verb.Limit(conn, atOnce)
		}
	}}
}

func (s *Services) routes() []route {
	const viewer, operator, admin = enrolment.RoleViewer, enrolment.RoleOperator, enrolment.RoleAdmin
	c, r, n, joins := &changes{Services: s, vouches: approval.Vouches{Approvals: s.Approvals}}, reports{s}, newNodes(s), enrol.Joins{Keys: s.Keys}
	return []route{
		on(enrolment.Join, roleJoin, unlimited, joins.Join),
		on(enrolment.Renew, roleEnrolled, unlimited, s.Keys.Renew),
		on(protocol.Greet, roleAgent, unlimited, n.greet),
		on(protocol.Pull, roleAgent, 2, paced(n.pull)),
		on(protocol.Publish, roleAgent, 2, n.relay),
		on(protocol.OpenConsumer, roleSIEM, 1, s.SIEMs.Open),

		on(protocol.Status, viewer, 4, r.status),
		on(protocol.Import, viewer, 2, importing(r, adopt.SLS)),
		on(protocol.ImportFolder, viewer, 2, importing(r, adopt.Folder)),
		on(protocol.Audit, viewer, 8, r.readTrail),
		on(protocol.Verify, viewer, 1, r.verifyTrail),
		on(protocol.History, viewer, 2, r.history),
		on(protocol.Diagnose, viewer, 2, r.diagnose),
		on(protocol.WhoCan, viewer, 2, r.whoCan),
		on(protocol.CanConnect, viewer, 2, r.canConnect),
		on(protocol.ReviewAccess, viewer, unlimited, access.NewReports(r.reviewAccess).Page),
		on(protocol.ClusterNames, viewer, unlimited, r.clusterNames),
		on(protocol.Connect, viewer, 2, r.connections),
		on(protocol.WaitingLeases, viewer, 2, c.waitingLeases),
		on(protocol.Plan, viewer, 2, c.plan),
		on(protocol.Progress, viewer, unlimited, c.progress.ofTarget),
		on(protocol.Rules, viewer, unlimited, c.pendingRules),
		// It is a seat in fleet.yaml that lets someone approve.
		on(protocol.Approve, viewer, unlimited, c.approve),
		on(protocol.ApproveLease, viewer, unlimited, c.approveLease),

		on(protocol.Apply, operator, unlimited, c.apply),
		on(protocol.Override, operator, unlimited, c.override),
		on(protocol.Lock, operator, unlimited, s.order(s.Orders.Lock, orders.CheckLock)),
		on(protocol.Unlock, operator, unlimited, s.order(s.Orders.Unlock, orders.CheckUnlock)),
		on(protocol.Hold, operator, unlimited, s.order(s.Orders.Hold, protocol.OrderRequest.CheckHold)),
		on(protocol.Unhold, operator, unlimited, s.order(s.Orders.Unhold)),
		on(protocol.Suspend, operator, unlimited, s.order(s.Orders.Suspend, orders.CheckSuspend)),
		on(protocol.Resume, operator, unlimited, s.order(s.Orders.Resume)),
		on(protocol.GrantLease, operator, unlimited, s.order(s.Leases.Grant, orders.CheckLease)),
		on(protocol.RevokeLease, operator, unlimited, s.order(s.Leases.Revoke)),
		on(protocol.Rotate, operator, unlimited, s.order(s.Rotations.Rotate)),

		on(enrolment.IssueKey, admin, unlimited, s.Keys.Issue),
		on(enrolment.IssueToken, admin, unlimited, joins.IssueToken),
		on(enrolment.ListKeys, admin, unlimited, s.Keys.List),
		on(enrolment.DecideKey, admin, unlimited, s.Keys.Decide),
		on(enrolment.RollOver, admin, unlimited, s.Rollover.Step),
	}
}

// Serve answers requests on conn until ctx ends.
func (s *Services) Serve(ctx context.Context, conn *wire.Conn) error {
	needs := map[string]enrolment.Role{}
	for _, route := range s.routes() {
		needs[route.verb] = route.needs
		route.install(conn)
	}
	protocol.Plan.AllowLargeRequests(conn)
	protocol.Pull.AllowLargeRequests(conn)
	protocol.Publish.AllowLargeRequests(conn)
	conn.Guard = func(ctx context.Context, peer mtls.Identity, verb string) error {
		if has := s.roleOf(peer); !includes(has, needs[verb]) {
			return s.Refusals.Record(ctx, peer, fmt.Errorf("%s needs the role %s, and %s has the role %s", verb, needs[verb], peer, has))
		}
		return nil
	}
	conn.Misdirected = func(ctx context.Context, peer mtls.Identity) {
		_ = s.Refusals.Record(ctx, peer, errors.New("a request named a reply subject outside the sender's own inbox")) // There is nobody to tell.
	}
	return conn.Listen(ctx)
}

func (s *Services) roleOf(peer mtls.Identity) enrolment.Role {
	if peer.Kind != mtls.Operator {
		return enrolment.Role(peer.Kind)
	}
	enrolment, _ := s.Store.Enrolments.Get(peer.String())
	return enrolment.Role
}

func includes(has, needs enrolment.Role) bool {
	rank := slices.Index(enrolment.OperatorRoles(), needs)
	return has == needs || needs == roleEnrolled && has != roleJoin || rank >= 0 && slices.Index(enrolment.OperatorRoles(), has) > rank
}

// order makes the handler of an order. It does not fetch and opens no session, since an order must wait
// neither for git nor for an apply. If the request or its target is refused, it works on no cluster.
func (s *Services) order(work func(context.Context, orders.Order) protocol.OrderOutcome, checks ...func(protocol.OrderRequest) error) func(context.Context, mtls.Identity, protocol.OrderRequest) ([]protocol.OrderOutcome, error) {
	checks = append(checks, protocol.OrderRequest.Check)
	return func(ctx context.Context, operator mtls.Identity, request protocol.OrderRequest) ([]protocol.OrderOutcome, error) {
		for _, check := range checks {
			if err := check(request); err != nil {
				return nil, err
			}
		}
		head := s.Source.Head()
		listed := head.Fleet
		if head.Rules.Accepted != nil {
			listed = head.Rules.Accepted.Fleet
		}
		clusters, err := s.choose(listed, request.Target)
		if err != nil {
			return nil, err
		}
		return release.ForEach(clusters, 8*agents.AtOnce, func(cluster fleet.Cluster) protocol.OrderOutcome {
			outcome := work(ctx, orders.Order{OrderRequest: request, Operator: operator, Cluster: cluster})
			outcome.Cluster = cluster.Name
			return outcome
		}), nil
	}
}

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
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// The roles of those who are no operators.
const (
	roleAgent = wire.Role(mtls.Agent)
	roleSIEM  = wire.Role(mtls.SIEM)
	roleJoin  = wire.Role(mtls.Join)
	// roleEnrolled is included in every role but a token's.
	roleEnrolled wire.Role = "enrolled"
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
	needs   wire.Role
	install func(*wire.Conn)
}

// unlimited is for requests that take little memory.
const unlimited = 0

// on makes a route. atOnce is how many such requests of one peer are worked on at a time.
// Each verb has its own count, so that a slow plan never holds up a status or a lock.
func on[Request, Response any](verb wire.Verb[Request, Response], needs wire.Role, atOnce int, answer func(context.Context, mtls.Identity, Request) (Response, error)) route {
	return route{string(verb), needs, func(conn *wire.Conn) {
		verb.Handle(conn, answer)
		if atOnce != unlimited {
			verb.Limit(conn, atOnce)
		}
	}}
}

func (s *Services) routes() []route {
	const viewer, operator, admin = wire.RoleViewer, wire.RoleOperator, wire.RoleAdmin
	c, r, n, joins := &changes{Services: s, vouches: approval.Vouches{Approvals: s.Approvals}}, reports{s}, newNodes(s), enrol.Joins{Keys: s.Keys}
	return []route{
		on(wire.Join, roleJoin, unlimited, joins.Join),
		on(wire.Renew, roleEnrolled, unlimited, s.Keys.Renew),
		on(wire.Greet, roleAgent, unlimited, n.greet),
		on(wire.Pull, roleAgent, 2, paced(n.pull)),
		on(wire.Publish, roleAgent, 2, n.relay),
		on(wire.OpenConsumer, roleSIEM, 1, s.SIEMs.Open),

		on(wire.Status, viewer, 4, r.status),
		on(wire.Import, viewer, 2, r.importCluster),
		on(wire.Audit, viewer, 8, r.readTrail),
		on(wire.Verify, viewer, 1, r.verifyTrail),
		on(wire.History, viewer, 2, r.history),
		on(wire.Diagnose, viewer, 2, r.diagnose),
		on(wire.WhoCan, viewer, 2, r.whoCan),
		on(wire.ReviewAccess, viewer, unlimited, access.NewReports(r.reviewAccess).Page),
		on(wire.Plan, viewer, 2, c.plan),
		on(wire.Progress, viewer, unlimited, c.tallies.progress),
		on(wire.Rules, viewer, unlimited, c.pendingRules),
		// It is a seat in fleet.yaml that lets someone approve.
		on(wire.Approve, viewer, unlimited, c.approve),
		on(wire.ApproveLease, viewer, unlimited, c.approveLease),

		on(wire.Apply, operator, unlimited, c.apply),
		on(wire.Override, operator, unlimited, c.override),
		on(wire.Lock, operator, unlimited, s.order(s.Orders.Lock, orders.CheckLock)),
		on(wire.Unlock, operator, unlimited, s.order(s.Orders.Unlock, orders.CheckUnlock)),
		on(wire.Hold, operator, unlimited, s.order(s.Orders.Hold, wire.OrderRequest.CheckHold)),
		on(wire.Unhold, operator, unlimited, s.order(s.Orders.Unhold)),
		on(wire.Suspend, operator, unlimited, s.order(s.Orders.Suspend, orders.CheckSuspend)),
		on(wire.Resume, operator, unlimited, s.order(s.Orders.Resume)),
		on(wire.GrantLease, operator, unlimited, s.order(s.Leases.Grant, orders.CheckLease)),
		on(wire.RevokeLease, operator, unlimited, s.order(s.Leases.Revoke)),
		on(wire.Rotate, operator, unlimited, s.order(s.Rotations.Rotate)),

		on(wire.IssueKey, admin, unlimited, s.Keys.Issue),
		on(wire.IssueToken, admin, unlimited, joins.IssueToken),
		on(wire.ListKeys, admin, unlimited, s.Keys.List),
		on(wire.DecideKey, admin, unlimited, s.Keys.Decide),
		on(wire.RollOver, admin, unlimited, s.Rollover.Step),
	}
}

// Serve answers requests on conn until ctx ends.
func (s *Services) Serve(ctx context.Context, conn *wire.Conn) error {
	needs := map[string]wire.Role{}
	for _, route := range s.routes() {
		needs[route.verb] = route.needs
		route.install(conn)
	}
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

func (s *Services) roleOf(peer mtls.Identity) wire.Role {
	if peer.Kind != mtls.Operator {
		return wire.Role(peer.Kind)
	}
	enrolment, _ := s.Store.Enrolments.Get(peer.String())
	return enrolment.Role
}

func includes(has, needs wire.Role) bool {
	rank := slices.Index(wire.OperatorRoles(), needs)
	return has == needs || needs == roleEnrolled && has != roleJoin || rank >= 0 && slices.Index(wire.OperatorRoles(), has) > rank
}

// order makes the handler of an order. It does not fetch and opens no session, since an order must wait
// neither for git nor for an apply. If the request or its target is refused, it works on no cluster.
func (s *Services) order(work func(context.Context, orders.Order) wire.OrderOutcome, checks ...func(wire.OrderRequest) error) func(context.Context, mtls.Identity, wire.OrderRequest) ([]wire.OrderOutcome, error) {
	checks = append(checks, wire.OrderRequest.Check)
	return func(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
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
		return release.ForEach(clusters, 8*agents.AtOnce, func(cluster fleet.Cluster) wire.OrderOutcome {
			outcome := work(ctx, orders.Order{OrderRequest: request, Operator: operator, Cluster: cluster})
			outcome.Cluster = cluster.Name
			return outcome
		}), nil
	}
}

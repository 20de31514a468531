package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/approval"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

const (
	maxLease = 90 * 24 * time.Hour
	// requestLife is how long a lease waits for its approvals.
	requestLife = 24 * time.Hour
)

// GrantLease has a membership judged as if a commit of the operator's had added it.
func (c *Controller) GrantLease(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	switch request.Reason = strings.TrimSpace(request.Reason); {
	case request.Reason == "":
		return nil, errors.New("a lease needs a reason")
	case request.For < time.Second || request.For > maxLease:
		return nil, errors.New("a lease lasts from 1s to 90d; put a longer membership in the pillar, with `expires`")
	}
	wanted := wire.LeaseRequest{User: request.User, Role: request.Role, For: request.For, Reason: request.Reason, By: operator.Name, Since: time.Now().UTC()}
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		return c.pursue(ctx, func() (wire.LeaseRequest, error) { return wanted, nil })
	})
}

// ApproveLease takes a signed approval and, if it is the last that was needed, grants. An error says that it was not taken.
func (c *Controller) ApproveLease(ctx context.Context, operator mtls.Identity, request wire.ApproveRequest) (outcome wire.OrderOutcome, err error) {
	vote, errGone := ballot{request, operator}, errors.New("no such lease waits for approval; it may have been replaced, or have lapsed")
	if _, known := c.orders.Get(request.Cluster); !known {
		return outcome, errGone
	}
	cluster := c.cluster(request.Cluster)
	outcome = cluster.pursue(ctx, func() (none wire.LeaseRequest, _ error) {
		err = errGone
		for _, wanted := range cluster.requests() {
			if wanted.Approval.Content == vote.Content {
				err = c.take(ctx, vote, leaseKey(vote.Content), "", "", wanted.Approval)
				return wanted, err
			}
		}
		return none, c.refuse(ctx, vote, "", err)
	})
	outcome.Cluster = cluster.name
	return outcome, err
}

// leaseKey is where a lease's approvals are among the consents. No cluster's name has a slash.
func leaseKey(content string) string { return "lease/" + content }

// requests gives the leases that wait, each with its approvals as they stand.
func (c *cluster) requests() []wire.LeaseRequest {
	requests, rules, inForce := c.ordersOf(c.name).Requests, c.currentBranch().rules.accepted, c.released.Load()
	if rules == nil || inForce == nil {
		return nil
	}
	for i := range requests {
		requests[i].Approval = c.weighLease(release.Docket{Candidate: inForce, Rules: rules}, requests[i]).Approval
	}
	return requests
}

// weighLease bars whoever asked, and whoever has the user's name.
func (c *cluster) weighLease(d release.Docket, r wire.LeaseRequest) *decision {
	userTeam := d.Rules.Fleet.Owner(states.Address{Type: states.TypeUser, Name: r.User}, d.Desired)
	roleTeam := d.Rules.Fleet.Owner(states.Address{Type: states.TypeGroup, Name: r.Role}, d.Desired)
	change := approval.Lease(d.Env(), d.Needs(), userTeam, roleTeam)
	change.Commits = []approval.Commit{{Authors: []string{r.By}, Suspects: []string{r.User}}}
	content := c.mac("lease %q %q %q %d %q %q %d %s", c.name, r.User, r.Role, r.For, r.Reason, r.By, r.Since.UnixNano(), d.Rules.PolicyDigest)
	return c.decide(leaseKey(content), d.Rules, change, content)
}

// pursue takes the lease that which gives as far as it can go.
func (c *cluster) pursue(ctx context.Context, which func() (wire.LeaseRequest, error)) wire.OrderOutcome {
	c.leasing.Lock()
	wanted, err := which()
	outcome := refused(err)
	if err == nil {
		outcome = c.settleLease(ctx, wanted)
	}
	c.leasing.Unlock()
	if lease := outcome.Lease; lease != nil {
		outcome = c.command(ctx, audit.Leased, lease.By, lease.User)
		outcome.Lease = lease
	}
	return outcome
}

// stillWanted is nil unless an order has come since a lease was judged that would have stood in its way.
func stillWanted(wanted wire.LeaseRequest, record ordersRecord) error {
	filed := slices.ContainsFunc(record.Requests, func(r wire.LeaseRequest) bool {
		return r.User == wanted.User && r.Role == wanted.Role && r.Since.Equal(wanted.Since)
	})
	if wanted.Approval != nil && !filed {
		return errors.New("the request has been withdrawn")
	}
	return mayLease(wanted.User, record.Orders)
}

func mayLease(user string, orders states.Orders) error {
	switch {
	case orders.Suspension.Active:
		return errors.New("the cluster is suspended")
	case slices.Contains(orders.Locked(), user):
		return fmt.Errorf("%q is locked; `pgpillar access unlock` comes first", user)
	}
	return nil
}

// settleLease needs c.leasing. Other orders go ahead while the leader plans.
func (c *cluster) settleLease(ctx context.Context, wanted wire.LeaseRequest) wire.OrderOutcome {
	asker := mtls.Identity{Kind: mtls.Operator, Name: wanted.By}
	event := c.orderEvent(audit.Leased, asker, wire.OrderRequest{User: wanted.User, Role: wanted.Role, Reason: wanted.Reason})
	expires := time.Now().UTC().Add(wanted.For).Truncate(time.Millisecond)
	r, err := c.judgeLease(ctx, wanted, expires)
	c.ordering.Lock()
	defer c.ordering.Unlock()
	if err == nil {
		err = stillWanted(wanted, c.ordersOf(c.name))
	}
	if err != nil {
		event.Data.Outcome, event.Data.Message = audit.Refused, err.Error()
		events := []audit.Event{event}
		if r != nil {
			events = append(events, r.Events(audit.MasterSource, audit.PolicyDenied, event.Data)...)
		}
		c.recordOrLog(ctx, events...)
		return refused(err)
	}
	decision := c.weighLease(r.Docket, wanted)
	if wanted.Approval = nil; !decision.Granted() {
		return c.fileRequest(ctx, event, wanted, decision)
	}
	event.Data.Expires = expires
	if len(decision.Seats) > 0 {
		decision.credit(&event.Data)
	}
	lease := states.Lease{User: wanted.User, Role: wanted.Role, Expires: expires, Reason: wanted.Reason, By: asker.String(), Approvers: event.Data.Approvers}
	err = c.Trail.RecordAll(ctx, r.Events(audit.MasterSource, audit.ExceptionUsed, event.Data))
	if err == nil {
		// The request goes first, so that its approvals cannot be used twice.
		err = c.setRequest(ctx, wanted, false)
	}
	if err == nil {
		err = c.give(ctx, event, states.Orders{}, func(_, since time.Time) states.Orders {
			lease.Since = since
			return states.Orders{Leases: []states.Lease{lease}}
		})
	}
	if err != nil {
		return refused(err)
	}
	return wire.OrderOutcome{Lease: &lease}
}

func (c *cluster) fileRequest(ctx context.Context, event audit.Event, wanted wire.LeaseRequest, decision *decision) wire.OrderOutcome {
	waits := release.Waits(decision.Approval, "approve "+c.name+" --lease "+wanted.User)[:1]
	event.Data.Outcome, event.Data.Content, event.Data.Message = audit.Refused, decision.Content, waits[0]
	err := c.Trail.RecordAll(ctx, []audit.Event{event})
	if err == nil {
		err = c.setRequest(ctx, wanted, true)
	}
	if err != nil {
		return refused(err)
	}
	wanted.Approval = decision.Approval
	return wire.OrderOutcome{State: wire.OrderWaiting, Details: waits, Request: &wanted}
}

// setRequest drops any other request for the same membership, with its approvals, and keeps this one or not.
func (c *cluster) setRequest(ctx context.Context, wanted wire.LeaseRequest, keep bool) error {
	same := func(r wire.LeaseRequest) bool { return r.User == wanted.User && r.Role == wanted.Role }
	for _, r := range c.requests() {
		key := leaseKey(r.Approval.Content)
		if _, given := c.Store.Consents.Get(key); given && same(r) && (!keep || !r.Since.Equal(wanted.Since)) {
			if err := c.Store.Consents.Delete(ctx, key); err != nil {
				return err
			}
		}
	}
	record := c.ordersOf(c.name)
	if record.Requests = slices.DeleteFunc(record.Requests, same); keep {
		record.Requests = append(record.Requests, wanted)
	}
	return c.orders.Put(ctx, c.name, record)
}

// judgeLease holds against a lease only the findings that it brings about. The review may come with an error.
func (c *cluster) judgeLease(ctx context.Context, wanted wire.LeaseRequest, expires time.Time) (*release.Review, error) {
	b, nodes := c.currentBranch(), c.probe(ctx, c.name)
	orders := c.ordersAt(nodes)
	inForce, err := c.lastGood(ctx)
	switch {
	case err != nil:
		return nil, err
	case inForce == nil || b.rules.accepted == nil || b.head.err != nil:
		return nil, errors.New("a lease is judged against the release in force and the head's fleet.yaml, and one is lacking; see `pgpillar status`")
	case b.rules.accepted.Gaps() != nil:
		return nil, b.rules.accepted.Gaps()
	case inForce.Cluster.Mode == states.Observe:
		return nil, errObserved
	case mayLease(wanted.User, orders) != nil:
		return nil, mayLease(wanted.User, orders)
	}
	// Leases that run already are part of what is judged, so that a rule against two roles together holds.
	before := release.Docket{Candidate: inForce, Before: inForce, Revision: b.head.revision, Rules: b.rules.accepted, Secrets: c.secretUses.Registry}
	for _, lease := range orders.Leases {
		if other, err := before.Leasing(lease.User, lease.Role, lease.Expires); err == nil && lease.Expires.After(time.Now()) && (lease.User != wanted.User || lease.Role != wanted.Role) {
			before.Candidate = other
		}
	}
	after := before
	if after.Candidate, err = before.Leasing(wanted.User, wanted.Role, expires); err != nil {
		return nil, err
	}
	primary, err := primaryOf(nodes)
	if err != nil {
		return nil, err
	}
	standing, err := c.Releaser.Review(ctx, before, primary)
	if err != nil {
		return nil, err
	}
	r, err := c.Releaser.Review(ctx, after, primary)
	if err != nil {
		return nil, err
	}
	return r, r.Beyond(standing)
}

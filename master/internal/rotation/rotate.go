package rotation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/orders"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// operatorWait is how long an operator is kept waiting. The rotation goes on by itself.
const operatorWait = 15 * time.Second

// Rotate changes a user's generated password now. It needs no approval.
func (d *Driver) Rotate(ctx context.Context, o orders.Order) protocol.OrderOutcome {
	defer d.Releases.Wake(o.Cluster.Name)
	at, err := d.start(ctx, o)
	if errors.Is(err, errNoSuchUser) {
		return protocol.OrderOutcome{State: protocol.OrderIdle, Details: []string{err.Error()}}
	} else if err != nil {
		return orders.Refused(err)
	}
	d.Schedule(o.Cluster.Name)
	return d.waitForRotation(ctx, o, at)
}

// start joins a rotation that is pending. With Now it also ends one that has already published, since that password may be the one that leaked.
func (d *Driver) start(ctx context.Context, o orders.Order) (none status, _ error) {
	session, err := d.Open(ctx, o.Cluster.Name)
	if err != nil {
		return none, err
	}
	defer session.Close()
	r, err := d.read(ctx, o.Cluster.Name, o.User)
	if err != nil {
		return none, err
	}
	observed, err := d.observe(ctx, o.Cluster.Name, session)
	if err != nil {
		return none, err
	}
	pending := r.Step == secrets.RotationPending && !r.IsPublished() && !r.Overtaken()
	r.Actor, r.Reason, r.Urgent = o.Operator.String(), o.Reason, r.Urgent || o.Now
	switch {
	case observed.suspended != nil:
		err = observed.suspended
	case pending && o.Now:
		err = r.Vault.Advance(ctx, secrets.RotationPending)
	case pending:
	case r.Step != secrets.RotationDone && !r.Overtaken() && !o.Now:
		err = fmt.Errorf("the last rotation is not over: %s; use --now to end it early", status{Progress: r.Progress()})
	default:
		err = d.step(ctx, observed, r, begin)
	}
	if err != nil {
		return none, err
	}
	return d.advance(ctx, o.Cluster.Name, session, o.User)[o.User], nil
}

// waitForRotation waits while the rotation may still move on soon, and reports.
func (d *Driver) waitForRotation(ctx context.Context, o orders.Order, at status) protocol.OrderOutcome {
	deadline := time.Now().Add(operatorWait)
	worthWaiting := func(why error) bool {
		return !errors.As(why, new(unreachable)) && !errors.As(why, new(notAdmitted)) && time.Now().Before(deadline) && daemon.Sleep(ctx, minInterval)
	}
	for at.Step != secrets.RotationDone && at.Due.Before(deadline) && worthWaiting(at.wait) {
		if session, err := d.Open(ctx, o.Cluster.Name); err == nil {
			at = d.advance(ctx, o.Cluster.Name, session, o.User)[o.User]
			session.Close()
		}
	}
	outcome := protocol.OrderOutcome{State: protocol.OrderDone, Login: at.Login, Details: []string{at.String()}}
	switch {
	case at.Step == secrets.RotationDraining:
		return outcome
	case at.Step != secrets.RotationDone || at.wait != nil:
		outcome.State = protocol.OrderWaiting
		return outcome
	}
	outcome.Details = []string{at.Login + " is published, and the old password no longer works"}
	if !o.Now {
		return outcome
	}
	r, err := d.read(ctx, o.Cluster.Name, o.User)
	for again := err == nil; again; again = err != nil && !errors.Is(err, wire.ErrUnchecked) && worthWaiting(err) {
		err = checkNoSessions(ctx, d.Agents.Nodes(o.Cluster.Name), r.Cutoffs)
	}
	switch {
	case err == nil:
		outcome.Details = append(outcome.Details, "its sessions on PostgreSQL are ended", "so are its clients on each PgBouncer in an agent's configuration; close those of any other pooler there")
		return outcome
	case errors.As(err, new(unreachable)):
		outcome.State = protocol.OrderUnreachable
	default:
		outcome.State = protocol.OrderFailed
	}
	outcome.Details = append(outcome.Details, err.Error())
	return outcome
}

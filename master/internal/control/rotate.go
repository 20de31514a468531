package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// rotateWait is how long an operator is kept waiting. The rotation goes on by itself.
const rotateWait = 15 * time.Second

// Rotate changes a user's generated password on the chosen clusters, on one operator's word.
func (c *Controller) Rotate(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) ([]wire.OrderOutcome, error) {
	return c.onOrdered(request, func(c *cluster, _ fleet.Cluster) wire.OrderOutcome {
		defer c.wake.Raise()
		var at standpoint
		err := c.exclusively(ctx, func() error {
			err := c.beginRotation(ctx, operator, request)
			if err == nil {
				at = c.rotate(ctx, []string{request.User})[request.User]
			}
			return err
		})
		if errors.Is(err, errNoSuchUser) {
			return wire.OrderOutcome{State: wire.OrderIdle, Details: []string{err.Error()}}
		} else if err != nil {
			return refused(err)
		}
		c.wake.Raise()
		return c.attend(ctx, request, at)
	})
}

// exclusively is inTurn for work that has no outcome.
func (c *cluster) exclusively(ctx context.Context, work func() error) (err error) {
	outcome := c.inTurn(ctx, func(branch) (none wire.Outcome) {
		err = work()
		return none
	})
	if outcome.Errors != nil {
		return errors.New(strings.Join(outcome.Errors, "; "))
	}
	return err
}

// beginRotation joins one that is pending. With Now it also cuts short one that has published, whose password may be the one that leaked.
func (c *cluster) beginRotation(ctx context.Context, operator mtls.Identity, request wire.OrderRequest) error {
	r, err := c.readRotation(ctx, request.User)
	if err != nil {
		return err
	}
	round, err := c.newRound(ctx)
	if err != nil {
		return err
	}
	pending := r.Step == pillar.RotationPending && !r.IsPublished() && !r.Overtaken()
	switch {
	case round.suspended != nil:
		return round.suspended
	case pending && !request.Now:
		return nil
	case r.Step != pillar.RotationDone && !r.Overtaken() && !request.Now:
		return fmt.Errorf("the last rotation is not over: %s; --now cuts it short", standpoint{Progress: r.Progress()})
	}
	if r.Actor, r.Reason, r.Urgent = operator.String(), request.Reason, r.Urgent || request.Now; pending {
		return r.Advance(ctx, pillar.RotationPending)
	}
	return round.begin(ctx, r)
}

// attend waits while the rotation may yet move on soon, and reports.
func (c *cluster) attend(ctx context.Context, request wire.OrderRequest, at standpoint) wire.OrderOutcome {
	user, deadline := request.User, time.Now().Add(rotateWait)
	worthWaiting := func(why error) bool {
		return !errors.As(why, new(unreachable)) && time.Now().Before(deadline) && pause(ctx, rotationPace)
	}
	for at.Step != pillar.RotationDone && at.Due.Before(deadline) && worthWaiting(at.wait) {
		_ = c.exclusively(ctx, func() error { // The last standpoint holds.
			at = c.rotate(ctx, []string{user})[user]
			return nil
		})
	}
	outcome := wire.OrderOutcome{State: wire.OrderDone, Login: at.Login, Details: []string{at.String()}}
	switch {
	case at.Step == pillar.RotationDraining:
		return outcome
	case at.Step != pillar.RotationDone || at.wait != nil:
		outcome.State = wire.OrderWaiting
		return outcome
	}
	outcome.Details = []string{at.Login + " is published, and the old password no longer works"}
	if !request.Now {
		return outcome
	}
	r, err := c.readRotation(ctx, user)
	for err == nil {
		if err = c.sessions(ctx, r.Cutoffs); err == nil {
			outcome.Details = append(outcome.Details, "its sessions on PostgreSQL are ended", "clients of a pooler, such as PgBouncer, are not disconnected; close them there")
			return outcome
		}
		if worthWaiting(err) {
			err = nil
		}
	}
	if outcome.State = wire.OrderFailed; errors.As(err, new(unreachable)) {
		outcome.State = wire.OrderUnreachable
	}
	outcome.Details = append(outcome.Details, err.Error())
	return outcome
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/enrol"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/planview"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// approveLeases shows the leases that wait for a user, and signs them.
func (a approver) approveLeases(ctx context.Context, target, user string) error {
	status, err := protocol.Status.Ask(ctx, a.conn, protocol.Selection{Target: target})
	if err != nil {
		return err
	}
	var waiting []protocol.OrderOutcome
	for _, cluster := range status.Clusters {
		for _, r := range cluster.Requests {
			if r.User == user {
				waiting = append(waiting, protocol.OrderOutcome{Cluster: cluster.Cluster, Request: &r})
			}
		}
	}
	if len(waiting) == 0 {
		return fmt.Errorf("no lease for %q waits for approval on %s", user, target)
	}
	content := func(o protocol.OrderOutcome) string { return o.Request.Approval.Content }
	if waiting, err = choose(a.contents, waiting, content); err != nil {
		return err
	}
	if err := a.showLeases(waiting); err != nil {
		return err
	}
	if err := a.confirm(ctx, len(waiting), content(waiting[0])); err != nil {
		return err
	}
	for i, w := range waiting {
		request, err := enrol.Sign(a.file, w.Cluster, content(w))
		if err == nil {
			waiting[i], err = protocol.ApproveLease.Ask(ctx, a.conn, request)
		}
		if err != nil {
			waiting[i] = protocol.OrderOutcome{Cluster: w.Cluster, State: protocol.OrderRefused, Details: []string{err.Error()}}
		}
	}
	// The command has succeeded even if others must still approve.
	err = printOrders(waiting, a.format.name)
	if errors.Is(err, exitBlocked) && !slices.ContainsFunc(waiting, func(o protocol.OrderOutcome) bool { return o.State == protocol.OrderBlocked }) {
		return nil
	}
	return err
}

func (a approver) showLeases(waiting []protocol.OrderOutcome) error {
	if a.format.name != formatText {
		return nil
	}
	for _, w := range waiting {
		r := w.Request
		fmt.Println(screen.Clean(fmt.Sprintf("%s: %s asks that %s be a member of %s for %s: %s", w.Cluster, r.By, r.User, r.Role, screen.Duration(r.For), r.Reason)))
		if err := planview.Approval(os.Stdout, *r.Approval); err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

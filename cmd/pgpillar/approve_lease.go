package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/planview"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// answerLeases shows the leases that wait for a user, and approves or rejects them.
func (a *approver) answerLeases(ctx context.Context, target, user string) error {
	waiting, err := protocol.WaitingLeases.Ask(ctx, a.conn, protocol.OrderRequest{Selection: protocol.Selection{Target: target}, User: user})
	if err != nil {
		return err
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
		request, err := a.request(w.Cluster, content(w))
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

func (a *approver) showLeases(waiting []protocol.OrderOutcome) error {
	if a.format.name != formatText || a.reject {
		return nil
	}
	for _, w := range waiting {
		r := w.Request
		fmt.Println(screen.Clean(w.Cluster + ": " + describeLease(*r)))
		for _, line := range w.Details {
			printDiagnostic("warning", line)
		}
		if err := planview.Approval(os.Stdout, *r.Approval, r.AccessChanges); err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

func describeLease(r protocol.LeaseRequest) string {
	return fmt.Sprintf("%s asks that %s be a member of %s for %s: %s", r.By, r.User, r.Role, screen.Duration(r.For), r.Reason)
}

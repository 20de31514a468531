package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/enrol"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/planview"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// waitingChange is one change in the plan of its cluster.
type waitingChange struct {
	plan *protocol.Outcome
	protocol.PendingChange
}

func (w waitingChange) content() string { return w.Content }

func (a *approver) answerChanges(cmd *cobra.Command, target string) error {
	ctx := cmd.Context()
	plans, err := askWithProgress(cmd, a.conn, protocol.Plan, protocol.PlanRequest{Selection: protocol.Selection{Target: target}})
	if err != nil {
		return err
	}
	waiting, err := a.chooseChanges(plans, target)
	if err == nil && a.format.name == formatText && !a.reject {
		err = a.showChanges(waiting)
	}
	if err == nil {
		err = a.confirm(ctx, len(waiting), waiting[0].Content)
	}
	if err != nil {
		return err
	}
	var outcomes []protocol.Outcome
	for _, w := range waiting {
		stop := showProgress(cmd)
		answer, err := a.send(ctx, w.plan.Cluster, w.Content)
		stop()
		if err != nil {
			answer = []protocol.Outcome{{Cluster: w.plan.Cluster, Errors: []string{err.Error()}}}
		} else if a.format.name == formatText {
			fmt.Printf("\nYour %s for %s is recorded.\n", a.noun(), screen.Clean(w.plan.Cluster))
			answer[0].Warnings = slices.DeleteFunc(answer[0].Warnings, func(line string) bool { return slices.Contains(w.plan.Warnings, line) })
		}
		if err == nil {
			answer[0] = withoutOthersFaults(answer[0], w.Content)
		}
		outcomes = append(outcomes, answer...)
	}
	// The command has succeeded even if others must still approve.
	if err := printOutcomes(outcomes, a.format.name, a.sql); !errors.Is(err, exitBlocked) {
		return err
	}
	return nil
}

// withoutOthersFaults turns the errors of other changes into warnings, so that they do not fail this one's approval.
func withoutOthersFaults(o protocol.Outcome, content string) protocol.Outcome {
	refused := func(own bool) bool {
		return slices.ContainsFunc(o.Changes, func(c protocol.PendingChange) bool {
			return (c.Content == content) == own && c.State == protocol.StateRefused
		})
	}
	if refused(false) && !refused(true) {
		o.Warnings, o.Errors = append(o.Warnings, o.Errors...), nil
	}
	return o
}

// chooseChanges takes those that --content names. Without it, it takes those that wait for the operator or, if none does, all.
func (a *approver) chooseChanges(plans []protocol.Outcome, target string) (waiting []waitingChange, _ error) {
	for i, plan := range plans {
		for _, change := range plan.Changes {
			if change.Content != "" {
				waiting = append(waiting, waitingChange{&plans[i], change})
			}
		}
	}
	if len(waiting) == 0 {
		printDiagnostics(plans)
		return nil, fmt.Errorf("no change to %s waits for approval", target)
	}
	me, err := enrol.Name(a.file)
	if err != nil {
		return nil, err
	}
	if mine := slices.DeleteFunc(slices.Clone(waiting), func(w waitingChange) bool { return !w.Approval.WaitsFor(me) }); len(a.contents) == 0 && len(mine) > 0 {
		return mine, nil
	}
	return choose(a.contents, waiting, waitingChange.content)
}

// showChanges prints each change after its own part of the plan.
func (a *approver) showChanges(waiting []waitingChange) error {
	var shown []protocol.Outcome
	for i, w := range waiting {
		if i > 0 {
			fmt.Println()
		}
		o := planview.Only(*w.plan, w.PendingChange)
		if err := printOutcome(o, formatText, planview.Options{SQL: a.sql, Color: screen.Of(os.Stdout).Color}); err != nil {
			return err
		}
		shown = append(shown, o)
	}
	printDiagnostics(shown)
	return nil
}

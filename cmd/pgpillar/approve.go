package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/enrol"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/planview"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// approver is one run of `approve`.
type approver struct {
	conn   *wire.Conn
	file   string
	format *format
	// contents, if there are any, name the only changes that may be approved.
	contents contents
	sql, yes bool
}

func approveCommand() *cobra.Command {
	var (
		a     approver
		rules bool
		lease string
		ids   []string
	)
	cmd := &cobra.Command{
		Use:   "approve (TARGET [--lease USER] | --rules)",
		Short: "Show a change that waits for approval, and approve it",
		Long: `Show a change that waits for approval, and sign your approval with your certificate.

On a terminal it asks first. It cannot ask without a terminal, with --yes or with
--format json; then you must give --content. Your approval is valid only for the exact
change that was shown. The change is applied when it has all its approvals.`,
		Example: `  pgpillar approve billing-prod
  pgpillar approve billing-prod --content 5d41402a --yes
  pgpillar approve billing-prod --lease kim
  pgpillar approve --rules`,
		Args: arguments(0, 1),
	}
	cmd.Flags().BoolVar(&rules, "rules", false, "approve the change to fleet.yaml, the policies and the signing keys")
	cmd.Flags().StringVar(&lease, "lease", "", "approve the waiting leases of `USER` instead of the commit")
	cmd.MarkFlagsMutuallyExclusive("rules", "lease")
	cmd.Flags().StringArrayVar(&ids, "content", nil, "approve only the change with this content `ID`, as shown in the plan; may be repeated")
	cmd.Flags().BoolVar(&a.sql, "sql", false, "show the statements")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask for confirmation; needs --content")
	target := targetFlags(cmd)
	a.format = formatFlag(cmd, formatText, formatJSON)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if rules == (len(args) == 1) {
			return withUsage(cmd, errors.New("give either a target or --rules"))
		}
		if a.contents, err = parseContents(ids); err != nil {
			return err
		}
		if a.conn, err = dial(cmd); err != nil {
			return err
		}
		defer a.conn.Close()
		if a.file = operatorFile(cmd); rules {
			return a.approveRules(cmd.Context())
		}
		if lease != "" {
			return a.approveLeases(cmd.Context(), target(args[0]), lease)
		}
		return a.approveClusters(cmd, target(args[0]))
	}
	return cmd
}

func (a approver) approveClusters(cmd *cobra.Command, target string) error {
	ctx := cmd.Context()
	plans, err := askWithProgress(cmd, a.conn, protocol.Plan, protocol.PlanRequest{Selection: protocol.Selection{Target: target}})
	if err != nil {
		return err
	}
	waiting := slices.DeleteFunc(slices.Clone(plans), func(o protocol.Outcome) bool { return o.Approval == nil || o.Approval.Content == "" })
	if len(waiting) == 0 {
		printDiagnostics(plans)
		return fmt.Errorf("no change to %s waits for approval", target)
	}
	content := func(o protocol.Outcome) string { return o.Approval.Content }
	if waiting, err = choose(a.contents, waiting, content); err != nil {
		return err
	}
	if a.format.name == formatText {
		// Missing approvals are not shown as blocks: the seats list them, and the answer lists those that remain.
		for i := range waiting {
			waiting[i].Blocks = nil
			for _, finding := range waiting[i].Findings {
				if finding.Blocks() {
					waiting[i].Blocks = append(waiting[i].Blocks, finding.String())
				}
			}
		}
		if err := printOutcomes(waiting, formatText, a.sql); err != nil && !errors.As(err, new(exitCode)) {
			return err
		}
	}
	if err := a.confirm(ctx, len(waiting), content(waiting[0])); err != nil {
		return err
	}
	var outcomes []protocol.Outcome
	for _, plan := range waiting {
		stop := showProgress(cmd)
		answer, err := a.send(ctx, plan.Cluster, plan.Approval.Content)
		stop()
		if err != nil {
			answer = []protocol.Outcome{{Cluster: plan.Cluster, Errors: []string{err.Error()}}}
		} else if a.format.name == formatText {
			fmt.Printf("\nYour approval for %s is recorded.\n", screen.Clean(plan.Cluster))
			answer[0].Warnings = slices.DeleteFunc(answer[0].Warnings, func(w string) bool { return slices.Contains(plan.Warnings, w) })
		}
		outcomes = append(outcomes, answer...)
	}
	// The command has succeeded even if others must still approve.
	if err := printOutcomes(outcomes, a.format.name, a.sql); !errors.Is(err, exitBlocked) {
		return err
	}
	return nil
}

func (a approver) approveRules(ctx context.Context) error {
	pending, err := protocol.Rules.Ask(ctx, a.conn, struct{}{})
	if err != nil {
		return err
	}
	if pending == nil {
		return errors.New("no change to the rules waits for approval")
	}
	if _, err := choose(a.contents, []protocol.Approval{pending.Approval}, func(a protocol.Approval) string { return a.Content }); err != nil {
		return err
	}
	if a.format.name == formatText {
		for line := range strings.Lines(pending.Diff) {
			fmt.Println(screen.Clean(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
		if err := planview.Approval(os.Stdout, pending.Approval); err != nil {
			return err
		}
	}
	for _, warning := range pending.Warnings {
		printDiagnostic("warning", warning)
	}
	if err := a.confirm(ctx, 1, pending.Approval.Content); err != nil {
		return err
	}
	if _, err := a.send(ctx, "", pending.Approval.Content); err != nil {
		return err
	}
	accepted := len(pending.Approval.Unattributed) == 0
	switch {
	case a.format.name == formatJSON:
		return program.PrintVersioned(struct {
			Accepted bool `json:"accepted"`
			*protocol.PendingRules
		}{accepted, pending})
	case accepted:
		fmt.Println("\nThe rules are accepted.")
	default:
		fmt.Println("\nYour approval is recorded. The rules wait until their author is verified; see `pgpillar status`.")
	}
	return nil
}

// confirm makes sure that a person has seen the changes: now, or when they read the IDs. first is the content of the first change.
func (a approver) confirm(ctx context.Context, changes int, first string) error {
	asks := !a.yes && isTerminal(os.Stdin) && a.format.name == formatText
	switch {
	case asks && !confirmed(ctx, "Approve this?"):
		return errors.New("nothing was approved")
	case asks, len(a.contents) > 0:
		return nil
	case changes > 1:
		return fmt.Errorf("nothing was approved, because approve cannot ask here; read the %d changes, then name each with --content ID", changes)
	}
	return fmt.Errorf("nothing was approved, because approve cannot ask here; read the change, then repeat the command with --content %.16s", first)
}

func (a approver) send(ctx context.Context, cluster, content string) ([]protocol.Outcome, error) {
	request, err := enrol.Sign(a.file, cluster, content)
	if err != nil {
		return nil, err
	}
	return protocol.Approve.Ask(ctx, a.conn, request)
}

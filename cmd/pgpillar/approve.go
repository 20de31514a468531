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

// approver is one run of `approve` or `reject`.
type approver struct {
	conn   *wire.Conn
	file   string
	format *format
	// contents, if there are any, name the only changes that may be answered.
	contents         contents
	reason           string
	sql, yes, reject bool
}

func approveCommand() *cobra.Command {
	a := &approver{}
	cmd := &cobra.Command{
		Use:   "approve [TARGET [--lease USER] | --rules]",
		Short: "List what waits for you, or show a change and approve it",
		Long: `Show a change that waits for approval, and sign your approval with your certificate.
With no target, list the changes, leases and rules that wait for you.

On a terminal it asks first. It cannot ask without a terminal, with --yes or with
--format json; then you must give --content. Your approval is valid only for the exact
change that was shown. The change is applied when it has all its approvals.`,
		Example: `  pgpillar approve
  pgpillar approve billing-prod
  pgpillar approve billing-prod --content 5d41402a --reason "checked with the team" --yes
  pgpillar approve billing-prod --lease kim
  pgpillar approve --rules`,
	}
	cmd.Flags().BoolVar(&a.sql, "sql", false, "show the statements")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask for confirmation; needs --content")
	return a.command(cmd, "approve")
}

func rejectCommand() *cobra.Command {
	a := &approver{reject: true, yes: true}
	cmd := a.command(&cobra.Command{
		Use:   "reject (TARGET [--lease USER] | --rules) --content ID --reason TEXT",
		Short: "Say no to a change that waits for approval",
		Long: `Say no to a change that waits for approval. You must be able to approve it, or be its author.

It is then held back until it is changed or reverted, or until you approve it after all.
A rejected lease is gone.`,
		Example: `  pgpillar reject billing-prod --content 5d41402a --reason "use the read-only group"`,
	}, "reject")
	for _, name := range []string{"content", "reason"} {
		_ = cmd.MarkFlagRequired(name) // Both exist.
	}
	return cmd
}

// command adds what approve and reject share.
func (a *approver) command(cmd *cobra.Command, verb string) *cobra.Command {
	var (
		rules bool
		lease string
		ids   []string
	)
	cmd.Args = arguments(0, 1)
	cmd.Flags().BoolVar(&rules, "rules", false, verb+" the change to fleet.yaml, the policies and the signing keys")
	cmd.Flags().StringVar(&lease, "lease", "", verb+" the waiting leases of `USER` instead of a commit")
	cmd.MarkFlagsMutuallyExclusive("rules", "lease")
	cmd.Flags().StringArrayVar(&ids, "content", nil, verb+" only the change with this content `ID`, as shown in the plan; may be repeated")
	cmd.Flags().StringVar(&a.reason, "reason", "", "`TEXT` that says why, for the audit trail")
	target := targetFlags(cmd)
	a.format = formatFlag(cmd, formatText, formatJSON)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		lists := !rules && len(args) == 0 && len(ids) == 0 && lease == "" && a.reason == "" && !a.yes
		if rules == (len(args) == 1) && !lists {
			return withUsage(cmd, errors.New("give either a target or --rules"))
		}
		if a.contents, err = parseContents(ids); err != nil {
			return err
		}
		if a.conn, err = dial(cmd); err != nil {
			return err
		}
		defer a.conn.Close()
		switch a.file = operatorFile(cmd); {
		case lists:
			return a.listTasks(cmd.Context())
		case rules:
			return a.answerRules(cmd.Context())
		case lease != "":
			return a.answerLeases(cmd.Context(), target(args[0]), lease)
		}
		return a.answerChanges(cmd, target(args[0]))
	}
	return cmd
}

func (a *approver) noun() string {
	if a.reject {
		return "rejection"
	}
	return "approval"
}

func (a *approver) answerRules(ctx context.Context) error {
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
		if err := planview.Approval(os.Stdout, pending.Approval, nil); err != nil {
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
	me, err := enrol.Name(a.file)
	if err != nil {
		return err
	}
	accepted := !a.reject && len(pending.Approval.Unattributed) == 0 && !slices.ContainsFunc(pending.Approval.Rejections, func(no protocol.Rejection) bool { return no.By != me })
	switch {
	case a.format.name == formatJSON:
		return program.PrintVersioned(struct {
			Accepted bool `json:"accepted"`
			*protocol.PendingRules
		}{accepted, pending})
	case accepted:
		fmt.Println("\nThe rules are accepted.")
	default:
		fmt.Printf("\nYour %s is recorded. The rules are not accepted; `pgpillar status` says why.\n", a.noun())
	}
	return nil
}

// confirm makes sure that a person has seen the changes: now, or when they read the IDs. first is the content of the first change.
func (a *approver) confirm(ctx context.Context, changes int, first string) error {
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

// request is a signed approval, or a rejection, which has no signature that could be taken for one.
func (a *approver) request(cluster, content string) (request protocol.ApproveRequest, err error) {
	if !a.reject {
		request, err = enrol.Sign(a.file, cluster, content)
	}
	request.Cluster, request.Content, request.Reason, request.Reject = cluster, content, strings.TrimSpace(a.reason), a.reject
	return request, err
}

func (a *approver) send(ctx context.Context, cluster, content string) ([]protocol.Outcome, error) {
	request, err := a.request(cluster, content)
	if err != nil {
		return nil, err
	}
	return protocol.Approve.Ask(ctx, a.conn, request)
}

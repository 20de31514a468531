package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func applyCommand() *cobra.Command {
	var (
		flags           directFlags
		override, batch string
		sql, yes        bool
	)
	cmd := &cobra.Command{
		Use:   "apply TARGET",
		Short: "Apply the pillar now, and wait for the result",
		Long:  "Apply the pillar now, and wait for the result. On a terminal it shows the plan and asks first.",
		Example: `  pgpillar apply billing-prod
  pgpillar apply -L billing-test,shop-test --yes
  pgpillar apply 'G@env:prod' --batch 10%
  pgpillar apply dev --pillar . --dsn "host=/run/postgresql user=postgres" --gpg-key key.asc`,
		Args: arguments(1, 1),
	}
	flags.add(cmd, func(own *pflag.FlagSet) {
		own.StringVar(&override, "override", "", "override the brake, soft-mandatory policies and approvals, allow adoption, and record this `REASON`")
		own.BoolVar(&flags.direct.Adopt, "adopt", false, "allow removing access from roles and databases that pgpillar has never managed, or taking over a clone's ledger")
		own.StringVar(&flags.direct.Rev, "rev", "", "apply this git `REV` of the pillar, and record its commit")
	})
	target := targetFlags(cmd)
	cmd.Flags().StringVar(&batch, "batch", "", "apply to `N` clusters at a time, or a percentage such as 10%; stop after a batch that does not converge")
	cmd.MarkFlagsMutuallyExclusive("batch", "dsn")
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.Flags().BoolVar(&sql, "sql", false, "show the statements")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("adopt") && !cmd.Flags().Changed("dsn") {
			return errors.New("--adopt needs --dsn; through the master, use `pgpillar override TARGET --adopt --reason TEXT`")
		}
		override = strings.TrimSpace(override)
		if !yes && isTerminal(os.Stdin) && format.name == formatText {
			if err := flags.confirm(cmd, target(args[0]), sql, override != ""); err != nil {
				return err
			}
		}
		outcomes, err := flags.apply(cmd, target(args[0]), override, batch)
		if err != nil {
			return err
		}
		return printOutcomes(outcomes, format.name, sql)
	}
	return cmd
}

func (f *directFlags) apply(cmd *cobra.Command, target, override, batch string) ([]protocol.Outcome, error) {
	direct, err := f.isDirect(cmd)
	if err != nil {
		return nil, err
	}
	if !direct {
		return ask(cmd, protocol.Apply, protocol.ApplyRequest{Selection: protocol.Selection{Target: target}, Batch: batch})
	}
	defer showProgress(cmd)()
	outcome, err := f.master().Apply(cmd.Context(), target, override)
	return []protocol.Outcome{outcome}, err
}

// confirm shows the plan, if it has steps or takes a ledger over, and asks.
func (f *directFlags) confirm(cmd *cobra.Command, target string, sql, overriding bool) error {
	outcomes, err := f.plan(cmd, target)
	isClone := func(o protocol.Outcome) bool { return o.Plan != nil && o.Plan.CloneOf != "" }
	if err != nil || !hasSteps(outcomes) && !slices.ContainsFunc(outcomes, isClone) {
		return err
	}
	if err := printOutcomes(outcomes, formatText, sql); errors.Is(err, exitBlocked) && len(outcomes) == 1 && !overriding {
		return err
	}
	if !confirmed(cmd.Context(), "Apply this?") {
		return errors.New("nothing was applied")
	}
	return nil
}

func confirmed(ctx context.Context, question string) bool {
	fmt.Fprintf(os.Stderr, "\n%s [y/N] ", question)
	answer, _ := interruptible(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// interruptible lets Ctrl-C end a wait for input.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var (
		value T
		done  = make(chan error, 1)
	)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

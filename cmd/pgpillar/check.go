package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/annotate"
	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func checkCommand() *cobra.Command {
	var direct master.Direct
	cmd := &cobra.Command{
		Use:   "check [TARGET]",
		Short: "Render and validate the pillar and run its policies; needs no key or server",
		Example: `  pgpillar check --pillar .
  pgpillar check --pillar . 'G@env:prod' --allow-soft
  pgpillar check --format gitlab > gl-code-quality-report.json`,
		Args: arguments(0, 1),
	}
	pillarFlags(cmd.Flags(), &direct)
	cmd.Flags().BoolVar(&direct.AllowSoft, "allow-soft", false, "report findings that can be overridden as warnings")
	target := targetFlags(cmd)
	format := formatFlag(cmd, formatText, formatJSON, formatGitHub, formatGitLab)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stop := showProgress(cmd)
		outcomes, err := direct.Check(cmd.Context(), target(optional(args, "")))
		stop()
		if err != nil {
			return err
		}
		if len(outcomes) == 0 {
			printDiagnostic("warning", "fleet.yaml lists no cluster, so nothing was checked")
		}
		printDiagnostics(outcomes)
		switch format.name {
		case formatGitHub:
			err = annotate.GitHub(os.Stdout, direct.Dir, outcomes)
		case formatGitLab:
			err = annotate.GitLab(os.Stdout, direct.Dir, outcomes)
		case formatJSON:
			err = printChecks(outcomes)
		default:
			printStates(outcomes)
		}
		if err != nil {
			return err
		}
		return exitCodeOf(outcomes)
	}
	return cmd
}

func printStates(outcomes []protocol.Outcome) {
	for _, outcome := range outcomes {
		state := "ok, " + screen.Count(len(outcome.Resources), "resource")
		if outcome.Failed() {
			state = screen.Count(len(outcome.Errors), "error")
		} else if len(outcome.Blocks) > 0 {
			state = "blocked"
		}
		if outcome.Cluster != "" {
			fmt.Printf("%s: %s\n", screen.Clean(outcome.Cluster), state)
		}
	}
}

// checked is one line of `check` in JSON.
type checked struct {
	Cluster  string             `json:"cluster"`
	Findings []protocol.Finding `json:"findings"`
	Faults   []protocol.Fault   `json:"faults"`
	Warnings []string           `json:"warnings"`
	Blocks   []string           `json:"blocks"`
	Errors   []string           `json:"errors"`
}

func printChecks(outcomes []protocol.Outcome) error {
	lines := make([]checked, len(outcomes))
	for i, o := range outcomes {
		lines[i] = checked{o.Cluster, list(o.Findings), list(o.Faults), list(o.Warnings), list(o.Blocks), list(o.Errors)}
	}
	return program.PrintVersioned(lines...)
}

package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
)

func rolloverCommand() *cobra.Command {
	return parent("rollover", "Replace the certificate authority and the signing key, with no outage",
		rolloverStep("start", "Create new keys with the CA that master.yaml names, and tell all peers to trust them"),
		rolloverStep("next", "Take the next step if all peers are ready: switch to the new keys, then retire the old ones"),
		rolloverStep("status", "Show the stage, and the peers that are not ready"),
		rolloverStep("cancel", "Delete the new keys, if they are not in use yet"),
	)
}

func rolloverStep(action, short string) *cobra.Command {
	step := enrolment.RolloverStep{Action: action}
	cmd := &cobra.Command{Use: action, Short: short, Example: "  pgpillar key rollover " + action, Args: arguments(0, 0)}
	if action == "next" {
		cmd.Flags().BoolVar(&step.Force, "force", false, "continue even if peers are not ready; they can then no longer connect")
	}
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := ask(cmd, enrolment.RollOver, step)
		if err != nil {
			return err
		}
		if status.Lagging = list(status.Lagging); format.name == formatJSON {
			err = program.PrintVersioned(status)
		} else {
			err = printRollover(status)
		}
		if err == nil && status.Held {
			printDiagnostic("blocked", "nothing was changed; wait for the lagging peers, delete their keys, or lock them out with --force")
			return exitBlocked
		}
		return err
	}
	return cmd
}

func printRollover(status enrolment.Rollover) error {
	fmt.Printf("Certificates come from %s, which ends on %s.\n", screen.Clean(status.Authority), status.Expires.Format(time.DateOnly))
	fmt.Println(map[string]string{
		enrolment.NoRollover: "No rollover is under way.",
		enrolment.Announced:  "The new keys are announced. `pgpillar key rollover next` switches to them.",
		enrolment.Switched:   "The new keys are in use. Take a backup; `pgpillar key rollover next` then retires the old ones.",
	}[status.Stage])
	if len(status.Lagging) == 0 {
		fmt.Println("Nobody lags.")
		return nil
	}
	fmt.Println()
	var rows [][]string
	for _, laggard := range status.Lagging {
		rows = append(rows, []string{laggard.Name, laggard.Why})
	}
	return screen.PrintTable(os.Stdout, rows, "LAGGING", "WHY")
}

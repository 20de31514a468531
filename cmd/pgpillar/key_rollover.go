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
		rolloverStep("start", "Make new keys, with the authority that master.yaml names, and have the peers trust them"),
		rolloverStep("next", "Switch to the new keys or, after that, retire the old ones, if nobody lags"),
		rolloverStep("status", "Show the stage, and who has not caught up"),
		rolloverStep("cancel", "Drop new keys that are not in use yet"),
	)
}

func rolloverStep(action, short string) *cobra.Command {
	step := enrolment.RolloverStep{Action: action}
	cmd := &cobra.Command{Use: action, Short: short, Example: "  pgpillar key rollover " + action, Args: arguments(0, 0)}
	if action == "next" {
		cmd.Flags().BoolVar(&step.Force, "force", false, "go on, and lock out those who lag")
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
			printDiagnostic("blocked", "nothing was changed; let those who lag catch up, delete their keys, or lock them out with --force")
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

package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func policyCommand() *cobra.Command {
	return parent("policy", "Test the policies, and show their input", policyTestCommand(), policyInputCommand(), policyExportCommand())
}

func policyTestCommand() *cobra.Command {
	var direct master.Direct
	cmd := &cobra.Command{
		Use:     "test",
		Short:   "Run the test_ rules in policy/",
		Example: "  pgpillar policy test --pillar .",
		Args:    arguments(0, 0),
	}
	pillarFlags(cmd.Flags(), &direct)
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		results, err := direct.TestPolicies(cmd.Context())
		if err != nil {
			return err
		}
		totals := map[string]int{}
		for _, result := range results {
			totals[result.Outcome]++
		}
		if format.name == formatJSON {
			err = program.PrintJSON(results...)
		} else {
			printFailures(results)
			fmt.Printf("%d passed, %d failed, %d skipped\n", totals["passed"], totals["failed"], totals["skipped"])
		}
		if err == nil && totals["failed"] > 0 {
			return exitFailed
		}
		return err
	}
	return cmd
}

func printFailures(results []master.PolicyTest) {
	for _, r := range results {
		if r.Outcome != "failed" {
			continue
		}
		fmt.Println(screen.Clean(fmt.Sprintf("%s:%d: %s failed", r.File, r.Line, r.Name)))
		for line := range strings.Lines(strings.TrimSpace(r.Message + "\n" + r.Output)) {
			fmt.Println("  " + screen.Clean(strings.TrimRight(line, "\n")))
		}
	}
}

func policyInputCommand() *cobra.Command {
	direct := master.Direct{PolicyInput: true}
	cmd := &cobra.Command{
		Use:     "input TARGET",
		Short:   "Print the input that `check` gives the policies",
		Long:    "Print the input that `check` gives the policies, one line for each cluster. For the input of a live plan, use `plan --format policy-input`.",
		Example: "  pgpillar policy input billing-prod > input.json",
		Args:    arguments(1, 1),
	}
	pillarFlags(cmd.Flags(), &direct)
	target := targetFlags(cmd)
	formatFlag(cmd, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		outcomes, err := direct.Check(cmd.Context(), target(args[0]))
		if err != nil {
			return err
		}
		for _, outcome := range outcomes {
			if err := printPolicyInput(outcome); err != nil {
				return err
			}
		}
		// Findings are not errors here. `check` reports them.
		failed := slices.DeleteFunc(outcomes, func(o protocol.Outcome) bool { return o.PolicyInput != nil })
		printDiagnostics(failed)
		return exitCodeOf(failed)
	}
	return cmd
}

func printPolicyInput(outcome protocol.Outcome) error {
	if outcome.PolicyInput == nil {
		return nil
	}
	return program.PrintJSON(outcome.PolicyInput)
}

func policyExportCommand() *cobra.Command {
	var direct master.Direct
	cmd := &cobra.Command{
		Use:   "export DIR",
		Short: "Write the policies, the built-in rules and their data to a new folder, for use with the opa command",
		Example: `  pgpillar policy export bundle
  opa eval --strict-builtin-errors --bundle bundle --input input.json data.builtin.drops.deny`,
		Args: arguments(1, 1),
	}
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		files, err := direct.ExportPolicies(cmd.Context())
		if err != nil {
			return err
		}
		if entries, _ := os.ReadDir(args[0]); len(entries) > 0 {
			return fmt.Errorf("%s is not empty, so nothing was written; choose another folder", args[0])
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			file := filepath.Join(args[0], name)
			if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(file, []byte(files[name]), 0o644); err != nil {
				return err
			}
		}
		return format.print(result{"dir": args[0], "files": slices.Sorted(maps.Keys(files))}, "Wrote %s to %s.\n", screen.Count(len(files), "file"), shellQuote(args[0]))
	}
	pillarFlags(cmd.Flags(), &direct)
	return cmd
}

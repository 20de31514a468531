package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/checkup"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Check the keys, the master, Patroni and PostgreSQL, and say how to fix what is wrong",
		Long: `Check the keys, the master, Patroni and PostgreSQL, and say how to fix what is wrong.

If the agent is running, it runs the checks. Otherwise this command runs them; for root,
it runs them as the owner of state_dir. It changes nothing. It exits with 1 if a check fails.`,
		Example: "  pgpillar-agent status\n  pgpillar-agent status --config agent.yaml --format json",
		Args:    cobra.NoArgs,
	}
	node := nodeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stop := screen.Progress(cmd.Context(), os.Stderr, cmd.CommandPath(), nil)
		var checks checkup.List
		if config, takeOver, err := node.load(); err != nil {
			checks.Fail("file", err.Error(), "fix the file, or name another with --config; on a new node, `pgpillar-agent join` writes it")
		} else {
			checks = config.Diagnose(cmd.Context(), takeOver)
		}
		stop()
		return program.PrintChecks(checks, *node.asJSON)
	}
	return cmd
}

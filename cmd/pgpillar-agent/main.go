// Command pgpillar-agent keeps the local PostgreSQL node at the state that
// the master releases.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(os.Stderr, "error:", line)
		}
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "pgpillar-agent",
		Short:         "Apply pgpillar's releases to the local PostgreSQL",
		Example:       "  pgpillar-agent run --config /etc/pgpillar/agent.yaml",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(joinCommand(), runCommand(), statusCommand(), lockCommand(), holdCommand())
	return program.Complete(root)
}

func runCommand() *cobra.Command {
	return program.Daemon[agent.Config, *agent.Agent]{
		Name: "agent", Load: agent.LoadConfig, Start: agent.Start,
		Log: func(c agent.Config) daemon.LogConfig { return c.Log },
	}.Command("pgpillar-agent run")
}

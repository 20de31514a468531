// Command pgpillar-agent keeps the PostgreSQL node beside it at the state that
// the master releases.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/agent"
)

func main() {
	root := &cobra.Command{
		Use:           "pgpillar-agent",
		Short:         "Apply pgpillar's releases to the local PostgreSQL",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(joinCommand(), runCommand(), statusCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func runCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Run the agent until SIGTERM or SIGINT",
		Long:    "Run the agent until SIGTERM or SIGINT.\n\n`pgpillar key issue agent/CLUSTER/NODE` writes its configuration and keys.",
		Example: "  pgpillar-agent run --config /etc/pgpillar/agent.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), file) },
	}
	cmd.Flags().StringVar(&file, "config", "/etc/pgpillar/agent.yaml", "the agent's configuration `FILE`")
	return cmd
}

func run(ctx context.Context, file string) error {
	config, err := agent.LoadConfig(file)
	if err != nil {
		return err
	}
	log, err := config.Log.Logger(os.Stderr)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	running, err := agent.Start(ctx, config, log)
	if err != nil {
		return err
	}
	<-ctx.Done()
	stop() // A second signal ends the process at once.
	running.Close()
	log.Info("agent stopped")
	return nil
}

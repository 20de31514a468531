package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/dev"
)

func devCommand() *cobra.Command {
	var (
		options dev.Options
		secrets secretFlags
	)
	cmd := &cobra.Command{
		Use:   "dev --dir DIR",
		Short: "Run a master, an agent and a PostgreSQL locally, to try pgpillar",
		Long: `Run a master and one agent, for the cluster dev, until Ctrl-C.

The master follows the branch that is checked out in the pillar. All files are kept in
DIR, and the next start uses them again. DIR/operator.yaml is written when all is ready.`,
		Example: "  pgpillar dev --dir try\n  pgpillar dev --dir try --pillar ~/pillar --gpg-key key.asc",
		Args:    arguments(0, 0),
	}
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Secrets, options.Logger = secrets.config(), slog.New(slog.NewTextHandler(os.Stderr, nil))
		return dev.Run(cmd.Context(), options, func(ready dev.Ready) { printReady(ready, format) })
	}
	cmd.Flags().StringVar(&options.Dir, "dir", "", "`DIR` for all files")
	cmd.Flags().StringVar(&options.Pillar, "pillar", "", "the pillar's git `REPO` (default: a starter in DIR/pillar)")
	cmd.Flags().StringVar(&options.DSN, "dsn", "", "use the server at this `DSN` (default: a new test server in DIR/postgres)")
	secrets.add(cmd.Flags())
	cmd.MarkFlagsOneRequired("dir")
	return cmd
}

func printReady(ready dev.Ready, format *format) {
	if format.name == formatJSON {
		_ = format.print(result{ // Keep the servers running even if printing fails.
			"pillar": ready.Pillar, "config": ready.OperatorFile, "public_key": ready.PublicKeyFile,
			"socket_dir": ready.SocketDir, "master_http": ready.MasterHTTP, "agent_http": ready.AgentHTTP,
		}, "")
		return
	}
	fmt.Printf(`
Ready. Each commit to %s is applied within seconds. In another terminal:

  export %s=%s
  pgpillar status
  pgpillar audit tail
  pgpillar secret encrypt --key %s
`, shellQuote(ready.Pillar), configVariable, shellQuote(ready.OperatorFile), shellQuote(ready.PublicKeyFile))
	if ready.SocketDir != "" {
		fmt.Printf("  psql -h %s -U postgres\n", shellQuote(ready.SocketDir))
	}
	fmt.Printf("\nMetrics: http://%s/metrics (master), http://%s/metrics (agent). Ctrl-C stops all.\n\n", ready.MasterHTTP, ready.AgentHTTP)
}

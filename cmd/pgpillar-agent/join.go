package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
)

const maxTokenSize = 16 << 10

func joinCommand() *cobra.Command {
	var options agent.JoinOptions
	cmd := &cobra.Command{
		Use:   "join [TOKEN]",
		Short: "Create this node's keys, ask the master to enrol them, and write the configuration",
		Long: `Create this node's keys, ask the master to enrol them, and write the configuration.

TOKEN comes from ` + "`pgpillar key token CLUSTER`" + `. If TOKEN is missing or is -, it is read from
standard input, so that ps does not show it. If you run the command again, it keeps the
existing keys and configuration.`,
		Example: `  pgpillar-agent join pgpillar1_MIIB... --patroni /etc/patroni/config.yml
  pgpillar-agent join --standalone --name reports < token`,
		Args: cobra.ArbitraryArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&options.ConfigFile, "config", "/etc/pgpillar/agent.yaml", "the configuration `FILE` to write")
	flags.StringVar(&options.StateDir, "state-dir", "", "`DIR` for the keys and the state (default /var/lib/pgpillar-agent)")
	flags.StringVar(&options.Patroni, "patroni", "", "Patroni's configuration `FILE` (default /etc/patroni/config.yml)")
	flags.StringVar(&options.StandbyScope, "standby-scope", "", "for a node in a standby cluster: the Patroni `SCOPE` of that standby cluster")
	flags.BoolVar(&options.Standalone, "standalone", false, "this PostgreSQL runs without Patroni")
	flags.StringVar(&options.DSN, "dsn", "", "the agent's `DSN` for PostgreSQL (default dbname=postgres)")
	flags.StringVar(&options.Name, "name", "", "the `NODE`'s name (default: Patroni's name, or the host's)")
	asJSON := program.JSONFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("patroni", "standalone")
	cmd.MarkFlagsMutuallyExclusive("standby-scope", "standalone")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		token, err := readToken(args)
		if err != nil {
			return err
		}
		joined, err := agent.Join(cmd.Context(), token, options)
		if err != nil {
			return err
		}
		if *asJSON {
			return program.PrintVersioned(joined)
		}
		fmt.Printf("%s is %s, with the fingerprint\n\n  %s\n\n", joined.Node, joined.State, joined.Fingerprint)
		if joined.State == enrolment.KeyPending {
			fmt.Printf("Ask an admin to run:\n\n  pgpillar key accept %q --fingerprint %.32s\n\n", joined.Node.String(), joined.Fingerprint)
		}
		fmt.Printf("Start the agent now, with `systemctl enable --now pgpillar-agent` or `pgpillar-agent run --config %s`.\n", options.ConfigFile)
		for _, warning := range joined.Warnings {
			fmt.Fprintln(os.Stderr, "warning:", warning)
		}
		return nil
	}
	return cmd
}

func readToken(args []string) (string, error) {
	// A token that a mail program has wrapped arrives in pieces.
	if len(args) > 0 && args[0] != "-" {
		return strings.Join(args, ""), nil
	}
	if input, err := os.Stdin.Stat(); err == nil && input.Mode()&os.ModeCharDevice != 0 {
		fmt.Fprintln(os.Stderr, "Paste the token, then press Enter and Ctrl-D.")
	}
	token, err := io.ReadAll(io.LimitReader(os.Stdin, maxTokenSize))
	return string(token), err
}

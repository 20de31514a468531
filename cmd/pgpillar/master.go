package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pillar"
)

const defaultMasterConfig = "/etc/pgpillar/" + master.ConfigFile

func masterCommand() *cobra.Command {
	return parent("master", "Set up and run the master", masterInitCommand(), masterRunCommand())
}

func masterInitCommand() *cobra.Command {
	var options master.InitOptions
	cmd := &cobra.Command{
		Use:     "init DIR --pillar URL",
		Short:   "Write a master's configuration and keys",
		Example: "  pgpillar master init /var/lib/pgpillar --pillar /srv/pillar --listen 0.0.0.0:4222 --address master.example.com",
		Args:    arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := master.Init(args[0], options); err != nil {
				return err
			}
			path := func(name string) string { return shellQuote(filepath.Join(args[0], name)) }
			fmt.Printf(`Wrote the master's configuration and keys. Back them up: they command the fleet. Next:

  Commit %s to the top of the pillar; secrets are encrypted to it.
  pgpillar master run --config %s
  export %s=%s
  pgpillar key issue agent/CLUSTER/NODE --out DIR
`, path(pillar.PublicKeyFile), path(master.ConfigFile), configVariable, path(master.OperatorFile))
			return nil
		},
	}
	cmd.Flags().StringVar(&options.PillarURL, "pillar", "", "path or `URL` of the pillar's git repository")
	cmd.Flags().StringVar(&options.Branch, "branch", "", "`BRANCH` to follow (default: the repository's own)")
	cmd.Flags().StringVar(&options.Listen, "listen", "", "`HOST:PORT` for agents and operators (default 127.0.0.1:4222)")
	cmd.Flags().StringVar(&options.Address, "address", "", "`NAME` by which they reach this host (default: from --listen)")
	cmd.Flags().StringVar(&options.HTTPListen, "http-listen", "", "`HOST:PORT` for metrics, probes and the webhook (default 127.0.0.1:9470)")
	cmd.MarkFlagsOneRequired("pillar")
	return cmd
}

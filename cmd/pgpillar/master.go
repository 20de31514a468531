package main

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pillar/secrets"
)

const defaultMasterConfig = "/etc/pgpillar/" + master.ConfigFile

func masterCommand() *cobra.Command {
	return parent("master", "Set up and run the master", masterInitCommand(), masterRunCommand(), masterNATSCommand(), backupCommand(), restoreCommand())
}

func masterInitCommand() *cobra.Command {
	var options master.InitOptions
	cmd := &cobra.Command{
		Use:   "init DIR --pillar URL",
		Short: "Write a master's configuration and keys",
		Example: "  pgpillar master init /var/lib/pgpillar --pillar /srv/pillar --listen 0.0.0.0:4222 --address master.example.com\n" +
			"  pgpillar master init /var/lib/pgpillar --pillar /srv/pillar --nats n1:4222 --nats n2:4222 --nats n3:4222",
		Args: arguments(1, 1),
	}
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := master.Init(args[0], options); err != nil {
			return err
		}
		config := cmp.Or(options.ConfigFile, filepath.Join(args[0], master.ConfigFile))
		if format.name == formatJSON {
			return format.print(result{"config": config, "operator_config": filepath.Join(args[0], master.OperatorFile), "public_key": filepath.Join(args[0], secrets.PublicKeyFile)}, "")
		}
		path := func(name string) string { return shellQuote(filepath.Join(args[0], name)) }
		fmt.Printf(`Wrote the master's configuration and keys. Back them up, and keep them safe: they control the fleet. Next:

  Commit %s to the top of the pillar; secrets are encrypted to it.
  pgpillar master run --config %s
  export %s=%s
  pgpillar key token CLUSTER
`, path(secrets.PublicKeyFile), shellQuote(config), configVariable, path(master.OperatorFile))
		if len(options.Servers) > 0 {
			fmt.Printf("\nBefore that, start the NATS servers. "+serversAdvice+"For each further master, copy everything except that folder to its host.\n", path(master.ServersDir))
		}
		return nil
	}
	cmd.Flags().StringVar(&options.ConfigFile, configFlag, "", "`FILE` to write the configuration to (default DIR/"+master.ConfigFile+")")
	cmd.Flags().StringVar(&options.PillarURL, "pillar", "", "path or `URL` of the pillar's git repository")
	cmd.Flags().StringVar(&options.Branch, "branch", "", "`BRANCH` to follow (default: the repository's own)")
	cmd.Flags().StringVar(&options.Listen, "listen", "", "`HOST:PORT` for agents and operators (default 127.0.0.1:4222)")
	cmd.Flags().StringVar(&options.Address, "address", "", "the host `NAME` that agents and operators connect to (default: from --listen)")
	cmd.Flags().StringVar(&options.HTTPListen, "http-listen", "", "`HOST:PORT` for metrics, probes and the webhook (default 127.0.0.1:9470)")
	cmd.Flags().StringSliceVar(&options.Servers, "nats", nil, "`HOST:PORT` of an external NATS server, for several masters; give three or more")
	cmd.Flags().StringSliceVar(&options.Routes, "nats-route", nil, "`HOST:PORT` of each --nats server for connections from the other servers (default port 6222)")
	cmd.MarkFlagsOneRequired("pillar")
	cmd.MarkFlagsMutuallyExclusive("nats", "listen")
	cmd.MarkFlagsMutuallyExclusive("nats", "address")
	return cmd
}

const serversAdvice = "Move each folder in %s to its host, and run in it:\n\n  nats-server -c nats-server.conf\n\n"

// withMasterConfig makes a command that works from master.yaml.
func withMasterConfig(cmd *cobra.Command, run func(cmd *cobra.Command, config master.Config, args []string) error) *cobra.Command {
	file := cmd.Flags().String(configFlag, defaultMasterConfig, "the master's configuration `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := master.LoadConfig(*file)
		if err != nil {
			return err
		}
		return run(cmd, config, args)
	}
	return cmd
}

func masterNATSCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nats",
		Short:   "Write the external NATS servers' configuration again, from nats.servers",
		Example: "  pgpillar master nats --config /var/lib/pgpillar/master.yaml",
		Args:    arguments(0, 0),
	}
	format := formatFlag(cmd, formatText, formatJSON)
	return withMasterConfig(cmd, func(cmd *cobra.Command, config master.Config, _ []string) error {
		err := master.WriteServers(cmd.Context(), config)
		if err == nil {
			dir := filepath.Join(config.DataDir, master.ServersDir)
			err = format.print(result{"dir": dir}, serversAdvice, shellQuote(dir))
		}
		return err
	})
}

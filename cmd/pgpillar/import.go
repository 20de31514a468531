package main

import (
	"errors"
	"math"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func importCommand() *cobra.Command {
	var (
		flags serverFlags
		from  string
	)
	cmd := &cobra.Command{
		Use:   "import (TARGET | --dsn DSN | --from TOOL FILE...)",
		Short: "Print an SLS file that describes an existing server, or another tool's files",
		Example: `  pgpillar import --dsn "host=/run/postgresql user=postgres" > existing.sls
  pgpillar import billing-prod > billing.sls
  pgpillar import --from k8s-operator manifests/*.yaml
  pgpillar import --from postgres-formula postgres.sls`,
		Args: arguments(0, math.MaxInt),
	}
	flags.add(cmd, func(own *pflag.FlagSet) {
		own.String("pillar", "", "this `DIR` is ignored; the flag exists to match plan and apply")
	})
	cmd.Flags().StringVar(&from, "from", "", "convert the files of `TOOL`: k8s-operator or postgres-formula")
	target := targetFlags(cmd)
	format := formatFlag(cmd, formatYAML, formatJSON)
	cmd.MarkFlagsMutuallyExclusive("dsn", "from")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		direct, err := flags.isDirect(cmd)
		var sls []byte
		switch {
		case err != nil:
		case from != "" && len(args) > 0:
			sls, err = master.ImportFiles(from, args)
		case direct && len(args) <= 1:
			sls, err = importServer(cmd, flags, optional(args, ""))
		case from == "" && len(args) == 1:
			sls, err = ask(cmd, protocol.Import, protocol.Selection{Target: target(args[0])})
		default:
			err = withUsage(cmd, errors.New("name one cluster, a server, or a tool and its files"))
		}
		if err == nil {
			err = format.print(result{"sls": string(sls)}, "%s", sls)
		}
		return err
	}
	return cmd
}

func importServer(cmd *cobra.Command, flags serverFlags, cluster string) ([]byte, error) {
	engine, err := agent.NewEngine(flags.dsn, cluster, flags.protected...)
	if err != nil {
		return nil, err
	}
	defer showProgress(cmd)()
	description, err := engine.Describe(cmd.Context())
	if err != nil {
		return nil, err
	}
	return master.ImportServer(description)
}

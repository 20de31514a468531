package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

func importCommand() *cobra.Command {
	var (
		flags     serverFlags
		from, out string
	)
	cmd := &cobra.Command{
		Use:   "import (TARGET | --dsn DSN | --from TOOL FILE...)",
		Short: "Print an SLS file that describes an existing server, or another tool's files",
		Example: `  pgpillar import --dsn "host=/run/postgresql user=postgres" > existing.sls
  pgpillar import billing-prod > billing.sls
  pgpillar import billing-prod --out pillar/billing
  pgpillar import --from k8s-operator manifests/*.yaml
  pgpillar import --from postgres-formula postgres.sls`,
		Args: arguments(0, math.MaxInt),
	}
	flags.add(cmd, func(own *pflag.FlagSet) {
		own.String("pillar", "", "this `DIR` is ignored; the flag exists to match plan and apply")
	})
	cmd.Flags().StringVar(&from, "from", "", "convert the files of `TOOL`: k8s-operator or postgres-formula")
	cmd.Flags().StringVar(&out, "out", "", "write a file for the roles and one for each database into `DIR`, which must be new or empty")
	target := targetFlags(cmd)
	format := formatFlag(cmd, formatYAML, formatJSON)
	cmd.MarkFlagsMutuallyExclusive("dsn", "from")
	cmd.MarkFlagsMutuallyExclusive("out", "from")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		direct, err := flags.isDirect(cmd)
		var sls []byte
		var files map[string]string
		switch {
		case err != nil:
		case from != "" && len(args) > 0:
			sls, err = master.ImportFiles(from, args)
		case from != "" || len(args) > 1 || !direct && len(args) == 0:
			err = withUsage(cmd, errors.New("name one cluster, a server, or a tool and its files"))
		case direct && out != "":
			files, err = importServer(cmd, flags, optional(args, ""), master.ImportServerFolder)
		case direct:
			sls, err = importServer(cmd, flags, optional(args, ""), master.ImportServer)
		case out != "":
			files, err = ask(cmd, protocol.ImportFolder, protocol.Selection{Target: target(args[0])})
		default:
			sls, err = ask(cmd, protocol.Import, protocol.Selection{Target: target(args[0])})
		}
		if err != nil {
			return err
		}
		if out == "" {
			return format.print(result{"sls": string(sls)}, "%s", sls)
		}
		paths, err := writeFolder(out, files)
		if err != nil {
			return err
		}
		return format.print(result{"files": paths}, "%s\n\nRead the notes in init.sls, and list the folder in top.sls.\n", strings.Join(paths, "\n"))
	}
	return cmd
}

// writeFolder never mixes its files with others, since one left from an earlier import would look current.
func writeFolder(dir string, files map[string]string) (paths []string, err error) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 { // Any other fault shows when a file is written.
		return nil, fmt.Errorf("%s is not empty, and nothing is overwritten; name a new folder, and compare the two", dir)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("the master sent a file %q outside the folder", name)
		}
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(files[name]), 0o666)); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func importServer[Pillar any](cmd *cobra.Command, flags serverFlags, cluster string, write func(states.Description) (Pillar, error)) (none Pillar, _ error) {
	engine, err := agent.NewEngine(flags.dsn, cluster, flags.protected...)
	if err != nil {
		return none, err
	}
	defer showProgress(cmd)()
	description, err := engine.Describe(cmd.Context())
	if err != nil {
		return none, err
	}
	return write(description)
}

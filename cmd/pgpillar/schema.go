package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/master"
)

func schemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema pillar|fleet|policy",
		Short: "Print the JSON Schema of SLS files, fleet.yaml or policy.yaml",
		Long: `Print the JSON Schema of SLS files, fleet.yaml or policy.yaml.

An editor uses it to complete keys and to mark mistakes. "pgpillar init" writes all
three into .schemas. Write them again after you upgrade pgpillar.`,
		Example:   "  pgpillar schema pillar > .schemas/pillar.json",
		Args:      arguments(1, 1),
		ValidArgs: master.SchemaNames(),
	}
	formatFlag(cmd, formatJSON)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		text, err := master.Schema(args[0])
		if err != nil {
			return err
		}
		_, err = os.Stdout.Write(text)
		return err
	}
	return cmd
}

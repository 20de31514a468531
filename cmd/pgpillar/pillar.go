package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/starter"
	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pillar"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init DIR",
		Short:   "Write a starter pillar repository",
		Example: "  pgpillar init pillar",
		Args:    arguments(1, 1),
	}
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := starter.Write(args[0]); err != nil {
			return err
		}
		dir := filepath.Clean(args[0])
		return format.print(result{"dir": dir}, `Wrote a starter pillar to %[1]s. Next:

  pgpillar check --pillar %[1]s
  git -C %[1]s add -A && git -C %[1]s commit -m "Start the pillar"
  pgpillar dev --dir try --pillar %[1]s
`, shellQuote(dir))
	}
	return cmd
}

func renderCommand() *cobra.Command {
	var (
		direct  master.Direct
		explain string
		expand  bool
	)
	cmd := &cobra.Command{
		Use:     "render CLUSTER",
		Short:   "Print a cluster's merged pillar, with secrets masked",
		Example: "  pgpillar render billing-prod --pillar .\n  pgpillar render billing-prod --expand\n  pgpillar render billing-prod --explain pgpillar:users:billing_app:member_of",
		Args:    arguments(1, 1),
	}
	pillarFlags(cmd.Flags(), &direct)
	cmd.Flags().StringVar(&explain, "explain", "", "show which files set `KEY`, written a:b:c, and what they overrode")
	cmd.Flags().BoolVar(&expand, "expand", false, "write out the resources of each app, and one grant for each database of a list or glob")
	format := formatFlag(cmd, formatYAML, formatJSON)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rendered, err := direct.Render(cmd.Context(), args[0], expand)
		if err != nil {
			return err
		}
		for _, warning := range rendered.Warnings {
			printDiagnostic("warning", warning.Error())
		}
		if cmd.Flags().Changed("explain") {
			return printOrigins(rendered, explain, format.name)
		}
		if format.name == formatJSON {
			return program.PrintJSON(rendered.Root.Masked())
		}
		encoder := yaml.NewEncoder(os.Stdout)
		encoder.SetIndent(2)
		return encoder.Encode(rendered.Root.Masked())
	}
	return cmd
}

type origin struct {
	File   string        `json:"file"`
	Line   int           `json:"line"`
	Effect pillar.Effect `json:"effect"`
	Value  *pillar.Node  `json:"value"`
	Via    []string      `json:"via,omitempty"`
}

func printOrigins(rendered *pillar.Rendered, key, format string) error {
	origins, err := rendered.Explain(key)
	if err != nil {
		return err
	}
	for _, o := range origins {
		if format == formatJSON {
			err = program.PrintJSON(origin{o.Position.File, o.Position.Line, o.Effect, o.Value, o.Via})
		} else if value, jsonErr := o.Value.MarshalJSON(); jsonErr != nil {
			err = jsonErr
		} else {
			note := string(o.Effect)
			if len(o.Via) > 0 {
				note += "; via " + strings.Join(o.Via, ", ")
			}
			_, err = fmt.Println(screen.Clean(fmt.Sprintf("%s: %s (%s)", o.Position, value, note)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

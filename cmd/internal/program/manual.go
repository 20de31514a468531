//go:build manual

package program

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// addManual is behind a tag so that the programs that are shipped link no Markdown renderer.
func addManual(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use:    "manual DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			root.DisableAutoGenTag = true
			asMarkdown(root)
			return doc.GenManTree(root, &doc.GenManHeader{Source: "pgpillar " + thisBuild().Version, Manual: "pgpillar"}, args[0])
		},
	})
}

// asMarkdown escapes the help, which is plain text, for a generator that takes it for Markdown.
func asMarkdown(cmd *cobra.Command) {
	escape := strings.NewReplacer("*", `\*`, "<", `\<`).Replace
	cmd.Long = escape(cmd.Long)
	cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = escape(flag.Usage) })
	for _, child := range cmd.Commands() {
		asMarkdown(child)
	}
}

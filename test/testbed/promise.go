package testbed

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Promised holds what the product offers to a golden list, or with update rewrites the list.
func Promised(t testing.TB, file string, update bool, offered []string) {
	t.Helper()
	offered = slices.Compact(slices.Sorted(slices.Values(offered)))
	if update {
		WriteFile(t, file, strings.Join(offered, "\n")+"\n")
	}
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.Split(strings.TrimSpace(string(text)), "\n")
	if gone := without(promised, offered); gone != "" {
		t.Errorf("%s promises what is gone or changed, which breaks its users. Put it back; only if it was never released, run `make golden`:\n%s", file, gone)
	}
	if added := without(offered, promised); added != "" {
		t.Errorf("%s lacks what is new. If it is meant to be kept for good, run `make golden`; otherwise make it internal:\n%s", file, added)
	}
}

func without(all, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(others, line) }), "\n")
}

// CommandLines lists cmd and those below it, each with its aliases and its own flags.
func CommandLines(cmd *cobra.Command) (lines []string) {
	if cmd.Hidden {
		return nil
	}
	lines = append(lines, cmd.CommandPath())
	for _, alias := range cmd.Aliases {
		lines = append(lines, cmd.Parent().CommandPath()+" "+alias)
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		// A format's type is its choices, to which more may be added.
		for kind := range strings.SplitSeq(flag.Value.Type(), "|") {
			lines = append(lines, fmt.Sprintf("%s --%s %s", cmd.CommandPath(), flag.Name, kind))
		}
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", cmd.CommandPath(), flag.Shorthand, flag.Name))
		}
	})
	for _, child := range cmd.Commands() {
		lines = append(lines, CommandLines(child)...)
	}
	return lines
}

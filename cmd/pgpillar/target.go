package main

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// targetFlags adds Salt's flags, which say how TARGET is read, to a command whose Args are set.
// The result turns the argument into the compound expression that means the same.
func targetFlags(cmd *cobra.Command) (expression func(argument string) string) {
	flags := cmd.Flags()
	list := flags.BoolP("list", "L", false, "TARGET is a list of clusters, such as a,b")
	pcre := flags.BoolP("pcre", "E", false, "TARGET is a regular expression for the start of the name")
	grain := flags.BoolP("grain", "G", false, "TARGET is a grain and a glob, such as env:prod")
	compound := flags.BoolP("compound", "C", false, "TARGET is a compound expression (the default)")
	nodegroup := flags.BoolP("nodegroup", "N", false, "TARGET is a nodegroup of fleet.yaml")
	cmd.MarkFlagsMutuallyExclusive("list", "pcre", "grain", "compound", "nodegroup")
	cmd.ValidArgsFunction = completeClusters
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && (*list || *pcre || *grain || *compound || *nodegroup) {
			return withUsage(cmd, errors.New("-L, -E, -G, -C and -N say how to read TARGET, which is missing"))
		}
		return nil
	})
	return func(argument string) string {
		switch {
		case *list:
			return "L@" + strings.Join(strings.FieldsFunc(argument, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }), ",")
		case *pcre:
			return "E@" + withoutSpaces(argument)
		case *grain:
			return grainWord(argument)
		case *nodegroup:
			return "N@" + withoutSpaces(argument)
		}
		return argument
	}
}

// withoutSpaces escapes spaces as in a regular expression, since what follows one would be another word of the compound.
func withoutSpaces(text string) string {
	return regexp.MustCompile(`\\?[\s\v\x{85}\pZ]`).ReplaceAllLiteralString(text, `\x20`)
}

// grainWord writes a value that holds spaces as a regular expression, as a glob has no escape for them.
func grainWord(argument string) string {
	if !strings.ContainsFunc(argument, unicode.IsSpace) {
		return "G@" + argument
	}
	return "P@" + withoutSpaces(strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(argument))) + "$"
}

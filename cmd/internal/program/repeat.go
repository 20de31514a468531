package program

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// single is the value of a flag that keeps only the last of its uses. It counts them and
// refuses none, because cobra parses a command line twice to complete it, and because
// pflag would quote the refused value, which may hold a password.
//
// It has no IsBoolFlag, so the help shows a switch as --sql, and not as --sql[=true|false].
type single struct {
	pflag.Value
	uses int
}

func (s *single) Set(text string) error {
	s.uses++
	return s.Value.Set(text)
}

// refuseRepeats makes it a usage error to repeat a flag that is not a list, on cmd and all commands below it.
func refuseRepeats(cmd *cobra.Command) {
	cmd.Flags().VisitAll(countUses)
	cmd.PersistentFlags().VisitAll(countUses)
	if cmd.Args != nil {
		cmd.Args = cobra.MatchAll(noRepeats, cmd.Args)
	} else if cmd.Runnable() {
		cmd.Args = noRepeats
	}
	for _, child := range cmd.Commands() {
		refuseRepeats(child)
	}
}

func countUses(flag *pflag.Flag) {
	switch flag.Value.(type) {
	case pflag.SliceValue, *single:
		return
	}
	flag.Value = &single{Value: flag.Value}
	// The help leaves out a default of zero, and knows "0s" as one only for pflag's own type.
	if flag.DefValue == "0s" {
		flag.DefValue = "0"
	}
}

func noRepeats(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*single); ok && value.uses > 1 {
			err = fmt.Errorf("--%s is given %d times, and can be given only once; usage: %s (see --help)", flag.Name, value.uses, cmd.UseLine())
		}
	})
	return err
}

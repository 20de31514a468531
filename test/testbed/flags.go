package testbed

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// RepeatEveryFlag gives each flag of each command twice. A list must keep both values.
// Any other flag must be refused by its name, and the command must not run.
func RepeatEveryFlag(t *testing.T, newRoot func() *cobra.Command) {
	for todo := []*cobra.Command{newRoot()}; len(todo) > 0; todo = todo[1:] {
		cmd := todo[0]
		if todo = append(todo, cmd.Commands()...); !cmd.Runnable() {
			continue
		}
		repeat := func(flag *pflag.Flag) {
			t.Run(cmd.CommandPath()+" --"+flag.Name, func(t *testing.T) {
				repeatFlag(t, newRoot(), strings.Fields(cmd.CommandPath())[1:], flag)
			})
		}
		cmd.LocalFlags().VisitAll(repeat)
		cmd.InheritedFlags().VisitAll(repeat)
	}
}

// repeatFlag tries values on spare, which is the same flag in another tree.
func repeatFlag(t *testing.T, root *cobra.Command, path []string, spare *pflag.Flag) {
	values := []string{"1", "1h", spare.DefValue}
	valid := slices.IndexFunc(values, func(value string) bool { return spare.Value.Set(value) == nil })
	if valid < 0 {
		t.Fatalf("the flag takes none of %q; add a value that it takes", values)
	}
	cmd, _, err := root.Find(path)
	if err != nil {
		t.Fatal(err)
	}
	ran, use := false, "--"+spare.Name+"="+values[valid]
	cmd.RunE = func(*cobra.Command, []string) error {
		ran = true
		return nil
	}
	root.SetOut(io.Discard)
	root.SetArgs(append(path, use, use))
	err = root.Execute()
	refused := err != nil && strings.HasPrefix(err.Error(), "--"+spare.Name+" is given 2 times")
	if list, adds := cmd.Flag(spare.Name).Value.(pflag.SliceValue); adds {
		if len(list.GetSlice()) != 2 || refused {
			t.Errorf("the list is %q, and the error %v; want both values", list.GetSlice(), err)
		}
	} else if ran || !refused {
		t.Errorf("the command ran: %t, with the error %v; want a usage error", ran, err)
	}
}

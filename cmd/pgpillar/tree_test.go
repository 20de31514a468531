package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/pillar"
)

func TestEveryCommandKeepsTheConventions(t *testing.T) {
	// These log, and print no result.
	daemons := []string{"pgpillar master run", "pgpillar audit forward"}
	for todo := []*cobra.Command{rootCommand()}; len(todo) > 0; todo = todo[1:] {
		cmd, path := todo[0], todo[0].CommandPath()
		if todo = append(todo, cmd.Commands()...); cmd.HasSubCommands() || cmd.Hidden {
			continue
		}
		if !strings.Contains(cmd.Example, path) {
			t.Errorf("%s has no example", path)
		}
		if format := cmd.Flags().Lookup("format"); !slices.Contains(daemons, path) && (format == nil || format.Value.Set(formatJSON) != nil) {
			t.Errorf("%s has no --format json", path)
		}
		for _, letter := range strings.Split("LEGCN", "") {
			if strings.Contains(cmd.Use, "TARGET") && cmd.Flags().ShorthandLookup(letter) == nil {
				t.Errorf("%s takes a TARGET, and has no -%s", path, letter)
			}
		}
	}
}

func TestTargetFlagsMatchAsInSalt(t *testing.T) {
	for _, c := range []struct{ flag, argument, want string }{
		{"-L", "web1,db1", "db1 web1"},
		{"-L", "web1, db1 web2", "db1 web1 web2"},
		{"-L", "web*", ""},
		{"-E", "(db|web)1", "db1 web1"},
		{"-E", "eb", ""},
		{"-E", "nothing or *", ""},
		{"-G", "id:web*", "web1 web2"},
		{"-G", "id:nothing or *", ""},
		{"-C", "web* and not L@web2", "web1"},
		{"-N", "front", "web1 web2"},
	} {
		cmd := &cobra.Command{Args: arguments(1, 1)}
		expression := targetFlags(cmd)
		if err := cmd.ParseFlags([]string{c.flag}); err != nil {
			t.Fatal(err)
		}
		target, err := pillar.ParseTarget(expression(c.argument), map[string]string{"front": "web*"})
		if err != nil {
			t.Fatal(err)
		}
		names := slices.DeleteFunc([]string{"db1", "web1", "web2"}, func(name string) bool { return !target.Match(pillar.Cluster{Name: name}) })
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s %q matches %q, want %q", c.flag, c.argument, got, c.want)
		}
	}
}

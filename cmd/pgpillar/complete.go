package main

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// completionTimeout keeps a master that is away from blocking the shell.
const completionTimeout = 2 * time.Second

// completable matches the names that need no quoting in a shell.
var completable = regexp.MustCompile(`^[\w.-]+$`)

// completeClusters offers the names of the master's clusters for a command's first argument.
func completeClusters(cmd *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	answer := make(chan []string, 1)
	go func() {
		var all []string
		if conn, err := dial(cmd); err == nil {
			defer conn.Close()
			all, _ = protocol.ClusterNames.Ask(ctx, conn, struct{}{}) // A completion shows no error.
		}
		answer <- all
	}()
	select {
	case all := <-answer:
		for _, name := range all {
			if strings.HasPrefix(name, typed) && completable.MatchString(name) {
				names = append(names, name)
			}
		}
	case <-ctx.Done():
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/pkg/daemon"
)

// reloadSocket is empty unless systemd has given the service a RuntimeDirectory.
func reloadSocket(name string) string {
	for _, dir := range filepath.SplitList(os.Getenv("RUNTIME_DIRECTORY")) {
		if filepath.Base(dir) == "pgpillar-"+name {
			return filepath.Join(dir, "reload")
		}
	}
	return ""
}

// reloadCommand is the units' ExecReload, and makes `systemctl reload` fail when the reload does.
// Only the daemon can check the files: systemd shows a service's credentials to no other process of a sandboxed unit.
func reloadCommand(name string) *cobra.Command {
	return &cobra.Command{
		Use:    "reload",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			socket := reloadSocket(name)
			if socket == "" {
				return fmt.Errorf("only systemd uses this command; run `systemctl reload pgpillar-%s`, or send SIGHUP", name)
			}
			refusal, err := daemon.Ask[string](cmd.Context(), socket, struct{}{})
			if err != nil {
				return fmt.Errorf("the %s did not say whether it has reloaded: %w", name, err)
			}
			if refusal != "" {
				return errors.New(refusal)
			}
			return nil
		},
	}
}

// answerReloads passes each request of reloadCommand on, as a channel that takes the refusal or nil.
func answerReloads(ctx context.Context, name string, requests chan<- chan error) (stop func(), err error) {
	socket := reloadSocket(name)
	if socket == "" {
		return func() {}, nil
	}
	return daemon.Answer(ctx, socket, func(ctx context.Context, _ struct{}) string {
		result := make(chan error)
		select {
		case requests <- result:
		case <-ctx.Done():
			return "the " + name + " is stopping"
		}
		if refusal := <-result; refusal != nil {
			return refusal.Error()
		}
		return ""
	})
}

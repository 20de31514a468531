// Package program is what pgpillar and pgpillar-agent have in common as
// commands: running a daemon under systemd, their version, and their manual.
package program

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/pkg/daemon"
)

// Config is a daemon's configuration.
type Config interface {
	// Check reads the files that the configuration names, and contacts and changes nothing.
	Check() error
}

// Running is a daemon that has started.
type Running interface {
	// Alive fails or hangs if the daemon needs a restart.
	Alive() error
	Close()
}

// Daemon is the master or the agent.
type Daemon[C Config, R Running] struct {
	Name  string
	Load  func(file string, settings ...daemon.Setting) (C, error)
	Log   func(C) daemon.LogConfig
	Start func(context.Context, C, *slog.Logger) (R, error)
}

// Command returns `run`, whose whole command line is path.
func (d Daemon[C, R]) Command(path string) *cobra.Command {
	var file string
	var sets []string
	var check bool
	prefix := "PGPILLAR_" + strings.ToUpper(d.Name) + "_"
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the " + d.Name + " until SIGTERM or SIGINT",
		Long: fmt.Sprintf(`Run the %s until SIGTERM or SIGINT. SIGHUP reloads its configuration.

A variable such as %sHTTP_LISTEN overrides a key of the configuration file.
--set overrides both.`, d.Name, prefix),
		Example: fmt.Sprintf("  %[1]s --set log.level=debug\n  %[1]s --check --config new.yaml", path),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := settingsOf[C](prefix, sets)
			if err != nil {
				return err
			}
			s := supervisor[C, R]{Daemon: d, file: file, settings: settings}
			if !check {
				return s.run(cmd.Context())
			}
			if _, err = s.load(); err == nil {
				fmt.Println(file, "is valid.")
			}
			return err
		},
	}
	cmd.AddCommand(reloadCommand(d.Name))
	cmd.Flags().StringVar(&file, "config", "/etc/pgpillar/"+d.Name+".yaml", "the "+d.Name+"'s configuration `FILE`")
	cmd.Flags().StringArrayVar(&sets, "set", nil, "override a key of the file with `KEY=VALUE`, such as http.listen=:9000; may be repeated")
	cmd.Flags().BoolVar(&check, "check", false, "only check the configuration and the files that it names")
	_ = cmd.RegisterFlagCompletionFunc("set", completeKey[C]) // It fails only for a flag that is not there.
	return cmd
}

func settingsOf[C Config](prefix string, sets []string) ([]daemon.Setting, error) {
	settings, err := daemon.Environment[C](prefix, os.Environ())
	for _, set := range sets {
		key, value, found := strings.Cut(set, "=")
		if !found {
			return nil, fmt.Errorf("--set %s lacks a value; write --set KEY=VALUE", key)
		}
		settings = append(settings, daemon.Setting{Origin: "--set", Key: key, Value: value})
	}
	return settings, err
}

func completeKey[C Config](*cobra.Command, []string, string) (keys []string, _ cobra.ShellCompDirective) {
	for _, key := range daemon.Keys[C]() {
		keys = append(keys, key+"=")
	}
	return keys, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}

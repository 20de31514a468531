package main

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Check the keys, the master, Patroni and PostgreSQL, and say how to fix what is wrong",
		Long: `Check the keys, the master, Patroni and PostgreSQL, and say how to fix what is wrong.

A running agent makes the checks itself. Otherwise this command does, and changes
nothing; root makes them as the owner of state_dir. It exits with 1 if one fails.`,
		Example: "  pgpillar-agent status\n  pgpillar-agent status --config agent.yaml --format json",
		Args:    cobra.NoArgs,
	}
	file := cmd.Flags().String("config", "/etc/pgpillar/agent.yaml", "the agent's configuration `FILE`")
	format := cmd.Flags().String("format", "text", "how to print the result: `text|json`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !strings.EqualFold(*format, "text") && !strings.EqualFold(*format, "json") {
			return errors.New("--format: choose text or json")
		}
		stop := screen.Progress(cmd.Context(), os.Stderr, cmd.CommandPath(), nil)
		checks := diagnose(cmd, *file)
		stop()
		return program.PrintChecks(checks, strings.EqualFold(*format, "json"))
	}
	return cmd
}

func diagnose(cmd *cobra.Command, file string) (checks checkup.List) {
	settings, envErr := daemon.Environment[agent.Config]("PGPILLAR_AGENT_", os.Environ())
	config, err := agent.LoadConfig(file, settings...)
	if err = errors.Join(envErr, err); err != nil {
		checks.Fail("file", err.Error(), "correct it, or name another with --config; `pgpillar-agent join` writes a new node's")
		return checks
	}
	owner := otherOwner(config.StateDir)
	if owner == nil {
		return config.Diagnose(cmd.Context(), func() error { return nil })
	}
	// The role is by default the user's name, which is read before the user changes.
	if os.Getenv("PGUSER") == "" {
		os.Setenv("PGUSER", owner.Username)
	}
	return config.Diagnose(cmd.Context(), func() error { return become(owner) })
}

// otherOwner is nil unless root looks at another user's folder.
func otherOwner(dir string) *user.User {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	owner, err := user.LookupId(strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid)))
	if err != nil || owner.Uid == "0" {
		return nil
	}
	return owner
}

// become is for good, since peer authentication and file modes go by the user.
func become(owner *user.User) error {
	groups, err := owner.GroupIds()
	var ids []int
	for _, text := range append([]string{owner.Uid, owner.Gid}, groups...) {
		id, parseErr := strconv.Atoi(text)
		ids, err = append(ids, id), errors.Join(err, parseErr)
	}
	if err != nil {
		return err
	}
	return errors.Join(syscall.Setgroups(ids[1:]), syscall.Setgid(ids[1]), syscall.Setuid(ids[0]))
}

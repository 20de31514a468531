package main

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

// node is the flags of a command that asks this node's agent, or does its work when it is not running.
type node struct {
	file   *string
	asJSON *bool
}

func nodeFlags(cmd *cobra.Command) node {
	return node{cmd.Flags().String("config", "/etc/pgpillar/agent.yaml", "the agent's configuration `FILE`"), program.JSONFlag(cmd)}
}

// load reads the configuration. For root, takeOver switches to the agent's user. For other users it does nothing.
func (n node) load() (config agent.Config, takeOver func() error, err error) {
	settings, envErr := daemon.Environment[agent.Config]("PGPILLAR_AGENT_", os.Environ())
	config, err = agent.LoadConfig(*n.file, settings...)
	if err = errors.Join(envErr, err); err != nil {
		return config, nil, err
	}
	owner := otherOwner(config.StateDir)
	if owner == nil {
		return config, func() error { return nil }, nil
	}
	// The role is by default the user's name, which is read before the user changes.
	if os.Getenv("PGUSER") == "" {
		os.Setenv("PGUSER", owner.Username)
	}
	return config, func() error { return become(owner) }, nil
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

// become switches the user permanently, because peer authentication and file modes depend on it.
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

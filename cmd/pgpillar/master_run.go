package main

import (
	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

func masterRunCommand() *cobra.Command {
	return program.Daemon[master.Config, *master.Master]{
		Name: "master", Load: master.LoadConfig, Start: master.Start,
		Log: func(c master.Config) daemon.LogConfig { return c.Log },
	}.Command("pgpillar master run")
}

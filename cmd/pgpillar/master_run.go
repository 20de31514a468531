package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/master"
)

func masterRunCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Run the master until SIGTERM or SIGINT",
		Example: "  pgpillar master run --config /var/lib/pgpillar/master.yaml",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := master.LoadConfig(file)
			if err != nil {
				return err
			}
			log, err := config.Log.Logger(os.Stderr)
			if err != nil {
				return err
			}
			running, err := master.Start(cmd.Context(), config, log)
			if err != nil {
				return err
			}
			<-cmd.Context().Done()
			running.Close()
			log.Info("master stopped")
			return nil
		},
	}
	cmd.Flags().StringVar(&file, configFlag, defaultMasterConfig, "the master's configuration `FILE`")
	return cmd
}

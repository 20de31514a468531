package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/master"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the keys, enrolments, approvals and audit trail to one file",
		Long: `Write the keys, enrolments, approvals and audit trail to one file.

Run it on a master's host, whether or not the master is running. The file is not
encrypted, and whoever has it commands the fleet.`,
		Example: "  pgpillar master backup /mnt/safe/pgpillar.backup --config /var/lib/pgpillar/master.yaml",
		Args:    arguments(1, 1),
	}
	format := formatFlag(cmd, formatText, formatJSON)
	return withMasterConfig(cmd, func(cmd *cobra.Command, config master.Config, args []string) error {
		out, err := renameio.NewPendingFile(args[0], renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(args[0])))
		if err != nil {
			return err
		}
		defer out.Cleanup() //nolint:errcheck // It only removes a file that was not finished.
		stop := working(cmd)
		summary, err := master.Backup(cmd.Context(), config, out)
		stop()
		if err == nil {
			err = out.CloseAtomicallyReplace()
		}
		if err == nil {
			err = format.print(result{"file": args[0], "records": summary.Records, "events": summary.Events},
				"Wrote the keys, %d records and %d events to %s. Keep it as safe as the keys.\n", summary.Records, summary.Events, shellQuote(args[0]))
		}
		return err
	})
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE DIR",
		Short: "Make a master's folder and store from a backup",
		Long: `Make a master's folder and store from a backup.

It replaces no key and no store. A master.yaml that is in DIR already is used in
place of the backup's.`,
		Example: "  pgpillar master restore /mnt/safe/pgpillar.backup /var/lib/pgpillar",
		Args:    arguments(2, 2),
	}
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer in.Close()
		stop := working(cmd)
		summary, err := master.Restore(cmd.Context(), in, args[1], program.Actor())
		stop()
		if err != nil {
			return err
		}
		config := filepath.Join(args[1], master.ConfigFile)
		return format.print(result{"config": config, "records": summary.Records, "events": summary.Events, "time": summary.Time}, `Restored the keys, %d records and %d events as of %s. Certificates that were issued
or deleted since then must be issued or deleted again. Next:

  pgpillar master run --config %s
`, summary.Records, summary.Events, summary.Time.Format(time.RFC3339), shellQuote(config))
	}
	return cmd
}

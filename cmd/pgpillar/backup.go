package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/program"
	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pillar/secrets"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE (--encrypt-to KEY | --no-encryption)",
		Short: "Write the keys, enrolments, approvals and audit trail to one file",
		Long: `Write the keys, enrolments, approvals and audit trail to one file.

Run it on a master's host, whether or not the master is running. FILE must not
exist. Anyone who can read the backup can control the fleet, so encrypt it.`,
		Example: "  pgpillar master backup /mnt/safe/pgpillar.backup --encrypt-to backup-key.asc --config /var/lib/pgpillar/master.yaml",
		Args:    arguments(1, 1),
	}
	keyFile := cmd.Flags().String("encrypt-to", "", "encrypt it to each OpenPGP public key in `FILE`")
	plain := cmd.Flags().Bool("no-encryption", false, "write the fleet's keys unencrypted")
	format := formatFlag(cmd, formatText, formatJSON)
	return withMasterConfig(cmd, func(cmd *cobra.Command, config master.Config, args []string) (err error) {
		if (*keyFile != "") == *plain {
			return withUsage(cmd, errors.New("a backup holds the fleet's private keys; give either --encrypt-to KEY.asc or --no-encryption"))
		}
		var recipients *secrets.PublicKeys
		advice := "It is not encrypted, so keep it as safe as the keys."
		if !*plain {
			if recipients, err = readRecipients(*keyFile, config); err != nil {
				return err
			}
			advice = "It is encrypted, and a restore needs the private key."
		}
		var summary master.BackupSummary
		err = writeNewFile(args[0], func(out io.Writer) (err error) {
			defer showProgress(cmd)()
			summary, err = master.Backup(cmd.Context(), config, out, recipients)
			return err
		})
		if err != nil {
			return err
		}
		return format.print(result{"file": args[0], "records": summary.Records, "events": summary.Events, "encrypted": !*plain},
			"Wrote the keys, %d records and %d events to %s. %s\n", summary.Records, summary.Events, shellQuote(args[0]), advice)
	})
}

func readRecipients(file string, config master.Config) (*secrets.PublicKeys, error) {
	keys, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if own, err := os.ReadFile(filepath.Join(config.DataDir, secrets.PublicKeyFile)); err == nil && bytes.Equal(own, keys) {
		printDiagnostic("warning", file+" is the master's own key; if the master is lost, you can restore only with a separate copy of its private key")
	}
	return secrets.ParsePublicKeys(file, keys)
}

// writeNewFile writes a private file atomically. It never replaces an existing file.
func writeNewFile(path string, write func(io.Writer) error) error {
	exists := fmt.Errorf("%s exists, and is never overwritten; choose a new name", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	out, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer out.Cleanup() //nolint:errcheck // It only removes a file that was not finished.
	if err := write(out); err != nil {
		return err
	}
	if err := out.Sync(); err != nil {
		return err
	}
	// The name may have been taken meanwhile. A hard link would claim it too, but many network shares have none.
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return exists
	}
	if err != nil {
		return err
	}
	return errors.Join(claim.Close(), out.CloseAtomicallyReplace())
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE DIR",
		Short: "Create a master's folder and store from a backup",
		Long: `Create a master's folder and store from a backup.

It never replaces an existing key or store. If DIR already has a master.yaml, that
file is used instead of the one in the backup.

A key may have been deleted since the backup. So all SIEMs and operators, except
the admin in DIR, are pending until you run ` + "`pgpillar key accept`" + `.
Join tokens are not restored.`,
		Example: "  pgpillar master restore /mnt/safe/pgpillar.backup /var/lib/pgpillar --gpg-key backup-private.asc",
		Args:    arguments(2, 2),
	}
	var keys secretFlags
	keys.addGPG(cmd.Flags())
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer in.Close()
		stop := showProgress(cmd)
		summary, err := master.Restore(cmd.Context(), master.BackupFile{Content: in, Keys: keys.config().GPG}, args[1], program.Actor())
		stop()
		if err != nil {
			return err
		}
		config := filepath.Join(args[1], master.ConfigFile)
		return format.print(result{"config": config, "records": summary.Records, "events": summary.Events, "time": summary.Time}, `Restored the keys, %d records and %d events as of %s.
Operators and SIEMs are pending: accept those that were not deleted since then.
Keys that were issued since then must be issued again. Next:

  pgpillar master run --config %s
  export `+configVariable+`=%s
  pgpillar key list
  pgpillar key accept NAME
`, summary.Records, summary.Events, summary.Time.Format(time.RFC3339), shellQuote(config), shellQuote(filepath.Join(args[1], master.OperatorFile)))
	}
	return cmd
}

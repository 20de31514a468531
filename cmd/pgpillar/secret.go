package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

func secretCommand() *cobra.Command {
	return parent("secret", "Encrypt the pillar's secrets, and rotate generated passwords", encryptCommand(), rekeyCommand(), rotateCommand())
}

func rotateCommand() *cobra.Command {
	var request protocol.OrderRequest
	cmd := orderCommand(&cobra.Command{
		Use:   "rotate TARGET USER",
		Short: "Give a user a new generated password, and publish it in Vault",
		Long: `Give a user a new generated password, and publish it in Vault.

It needs no commit and no approval. With overlap, the old login works until its grace
period is over and its last session has ended; then the master disables it.
Without overlap, the old password stops working a moment before the new one is published.

--now ends the old password's sessions on PostgreSQL, and its clients on each PgBouncer
in an agent's configuration. A client of any other pooler stays connected and can still
run queries. Close its connection in that pooler.`,
		Example: `  pgpillar secret rotate billing-prod billing_app
  pgpillar secret rotate -G env:prod billing_app --now --reason "leaked in a build log"`,
	}, protocol.Rotate, &request)
	cmd.Flags().BoolVar(&request.Now, "now", false, "after a leak: do not wait for replicas or clients, and end the old password's sessions")
	return cmd
}

// recipients say whom to encrypt to.
type recipients struct{ dir, keyFile string }

func (r *recipients) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.dir, "pillar", ".", "the pillar's `DIR`")
	cmd.Flags().StringVar(&r.keyFile, "key", "", "public key `FILE` to encrypt to (default "+secrets.PublicKeyFile+" in the pillar)")
}

func (r *recipients) keys() (*secrets.PublicKeys, error) {
	if r.keyFile != "" {
		data, err := os.ReadFile(r.keyFile)
		if err != nil {
			return nil, err
		}
		return secrets.ParsePublicKeys(r.keyFile, data)
	}
	keys, err := secrets.ReadPublicKeys(os.DirFS(r.dir))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no %s in %q; copy it there from the master's folder, or name a public key with --key", secrets.PublicKeyFile, r.dir)
	}
	return keys, err
}

func encryptCommand() *cobra.Command {
	var (
		to     recipients
		indent uint8
	)
	cmd := &cobra.Command{
		Use:   "encrypt",
		Short: "Encrypt a password from standard input, or from a prompt",
		Long: `Encrypt a password from standard input, or from a prompt.

Paste the block below "password: |", in a file whose first line is #!yaml|gpg or #!jinja|yaml|gpg.`,
		Example: "  pgpillar secret encrypt --indent 8\n  pgpillar secret encrypt --key master.asc < password.txt",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("a password is never taken as an argument, because the shell's history would keep it; pipe it in, or type it at the prompt")
			}
			return nil
		},
	}
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		keys, err := to.keys()
		if err != nil {
			return err
		}
		password, err := readPassword(cmd.Context())
		if err != nil {
			return err
		}
		block, err := keys.Encrypt(password)
		if err == nil && format.name == formatJSON {
			return format.print(result{"block": block}, "")
		}
		for line := range strings.Lines(block) {
			if line != "\n" {
				line = strings.Repeat(" ", int(indent)) + line
			}
			fmt.Print(line)
		}
		return err
	}
	to.add(cmd)
	cmd.Flags().Uint8Var(&indent, "indent", 0, "indent the block by `N` spaces")
	return cmd
}

func readPassword(ctx context.Context) (secret.Text, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	if err != nil { // Not a terminal.
		return interruptible(ctx, func() (secret.Text, error) { return secret.Read(os.Stdin) })
	}
	defer term.Restore(fd, state) //nolint:errcheck // It matters only after an interrupt, when nothing more can be done.
	var typed [2][]byte
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(os.Stderr, prompt)
		typed[i], err = interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
		fmt.Fprintln(os.Stderr)
		if err != nil {
			return secret.Text{}, err
		}
	}
	if string(typed[0]) != string(typed[1]) {
		return secret.Text{}, errors.New("the two passwords differ")
	}
	return secret.Read(strings.NewReader(string(typed[0])))
}

func rekeyCommand() *cobra.Command {
	var (
		to   recipients
		from secretFlags
	)
	cmd := &cobra.Command{
		Use:     "rekey --gpg-key FILE",
		Short:   "Encrypt every secret in the pillar to a new key, and change nothing else",
		Example: "  pgpillar secret rekey --pillar . --gpg-key old-private.asc --key new-public.asc",
		Args:    arguments(0, 0),
	}
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(*cobra.Command, []string) error {
		keys, err := to.keys()
		if err != nil {
			return err
		}
		secrets, err := secrets.NewResolver(from.config(), nil)
		if err != nil {
			return err
		}
		defer secrets.Close()
		changed, err := secrets.Rekey(to.dir, keys)
		if format.name == formatJSON {
			return errors.Join(err, format.print(result{"changed": list(changed)}, ""))
		}
		for _, file := range changed {
			fmt.Println(screen.Clean(file))
		}
		if err == nil {
			printDiagnostic("note", screen.Count(len(changed), "file")+" changed")
		}
		return err
	}
	to.add(cmd)
	from.addGPG(cmd.Flags())
	cmd.MarkFlagsOneRequired("gpg-key")
	return cmd
}

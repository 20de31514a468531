package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// GPGKey is a key pair made by the real gpg, in a keyring of its own.
type GPGKey struct {
	// PrivateFile is the path of the exported, armored private key.
	PrivateFile   string
	PublicArmored string
	Fingerprint   string

	home       string
	passphrase string
	t          testing.TB
}

// NewGPGKey makes a key with no passphrase. The algorithm is "cv25519" or, for example, "rsa2048".
func NewGPGKey(t testing.TB, algorithm string) *GPGKey {
	t.Helper()
	return NewLockedGPGKey(t, algorithm, "")
}

// NewLockedGPGKey makes a key that a passphrase protects.
func NewLockedGPGKey(t testing.TB, algorithm, passphrase string) *GPGKey {
	t.Helper()
	NeedsServer(t)
	gpgconf := Program(t, "gpgconf")
	key := &GPGKey{home: ShortDir(t), passphrase: passphrase, t: t}
	t.Cleanup(func() { output(t, exec.Command(gpgconf, "--homedir", key.home, "--kill", "gpg-agent")) })
	// By default the agent spends seconds on hashing passphrases.
	WriteFile(t, filepath.Join(key.home, "gpg-agent.conf"), "s2k-count 65536\n")

	primary := algorithm
	if algorithm == "cv25519" {
		primary = "ed25519"
	}
	created := strings.Fields(key.GPG("", "--status-fd", "1", "--quick-generate-key", "Test <test@example.com>", primary, "sign", "never"))
	key.Fingerprint = created[len(created)-1]
	key.GPG("", "--quick-add-key", key.Fingerprint, algorithm, "encrypt", "never")
	key.PublicArmored = key.GPG("", "--armor", "--export")
	key.PrivateFile = WriteFile(t, filepath.Join(key.home, "private.asc"), key.GPG("", "--armor", "--export-secret-keys"))
	return key
}

// Encrypt returns an armored block for this key. The options are gpg's.
func (k *GPGKey) Encrypt(text string, options ...string) string {
	k.t.Helper()
	return k.GPG(text, append(options, "--armor", "--recipient", k.Fingerprint, "--encrypt")...)
}

func (k *GPGKey) gitOptions() []string {
	k.t.Helper()
	// git passes gpg no options, and so no keyring.
	script := WriteFile(k.t, filepath.Join(k.home, "sign"), fmt.Sprintf("#!/bin/sh\nexec '%s' --homedir '%s' --batch \"$@\"\n", Program(k.t, "gpg"), k.home))
	if err := os.Chmod(script, 0o700); err != nil {
		k.t.Fatal(err)
	}
	return []string{"-c", "gpg.program=" + script, "-c", "user.signingKey=" + k.Fingerprint}
}

// GPG runs gpg on this key's keyring, and returns its output.
func (k *GPGKey) GPG(input string, args ...string) string {
	k.t.Helper()
	common := []string{
		"--homedir", k.home, "--batch", "--quiet", "--trust-model", "always", "--disable-dirmngr",
		"--pinentry-mode", "loopback", "--passphrase", k.passphrase,
	}
	cmd := exec.Command(Program(k.t, "gpg"), append(common, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return output(k.t, cmd)
}

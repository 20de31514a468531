package testbed

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// SSHKey is a key pair made by the real ssh-keygen.
type SSHKey struct {
	PrivateFile string
	// Public is the line of the .pub file.
	Public string

	t testing.TB
}

// NewSSHKey makes a key with no passphrase. The algorithm is "ed25519", "ecdsa" or "rsa".
func NewSSHKey(t testing.TB, algorithm string) *SSHKey {
	t.Helper()
	key := &SSHKey{PrivateFile: filepath.Join(t.TempDir(), "key"), t: t}
	key.keygen("", "-q", "-t", algorithm, "-N", "", "-C", "test@example.com")
	key.Public = key.keygen("", "-y")
	return key
}

// Sign returns an armored signature of text.
func (k *SSHKey) Sign(namespace, text string) string {
	k.t.Helper()
	return k.keygen(text, "-Y", "sign", "-n", namespace)
}

func (k *SSHKey) keygen(input string, args ...string) string {
	k.t.Helper()
	cmd := exec.Command(Program(k.t, "ssh-keygen"), append(args, "-f", k.PrivateFile)...)
	// An empty environment keeps it from the developer's agent.
	cmd.Env, cmd.Stdin = []string{}, strings.NewReader(input)
	return output(k.t, cmd)
}

func (k *SSHKey) gitOptions() []string {
	return []string{"-c", "gpg.format=ssh", "-c", "user.signingKey=" + k.PrivateFile}
}

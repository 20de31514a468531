package gpg

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pgpillar/pgpillar/pillar/internal/credential"
)

// Config names the private keys, and the one passphrase of those that have one.
type Config struct {
	KeyFiles       []string `yaml:"key_files,omitempty"`
	PassphraseFile string   `yaml:"passphrase_file,omitempty"`
	// PassphraseCredential is the name of a systemd credential.
	PassphraseCredential string `yaml:"passphrase_credential,omitempty"`
}

// ResolvePaths makes relative paths relative to base.
func (c *Config) ResolvePaths(base string) {
	credential.ResolvePaths(base, &c.PassphraseFile)
	for i := range c.KeyFiles {
		credential.ResolvePaths(base, &c.KeyFiles[i])
	}
}

// passphrase returns the first line of its file, as gpg's --passphrase-file does, or nothing if none is configured.
func (c Config) passphrase() ([]byte, error) {
	file := c.PassphraseFile
	if name := c.PassphraseCredential; name != "" {
		dir := os.Getenv("CREDENTIALS_DIRECTORY")
		switch {
		case file != "":
			return nil, errors.New("set passphrase_file or passphrase_credential, not both")
		case name != filepath.Base(name):
			return nil, fmt.Errorf("passphrase_credential is %q, which is not a name; for a path, use passphrase_file", name)
		case dir == "":
			return nil, fmt.Errorf("systemd passed no credentials; add LoadCredential=%s:FILE or LoadCredentialEncrypted= to the unit", name)
		}
		file = filepath.Join(dir, name)
	}
	if file == "" {
		return nil, nil
	}
	content, err := credential.Read(file)
	if err != nil {
		return nil, fmt.Errorf("passphrase: %w", err)
	}
	line, _, _ := bytes.Cut(content, []byte("\n"))
	if line = bytes.TrimSuffix(line, []byte("\r")); len(line) == 0 {
		return nil, fmt.Errorf("passphrase: the first line of %s is empty", file)
	}
	return line, nil
}

// Package credential reads the files that hold keys, tokens and passphrases, however an editor saved them.
package credential

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/textfile"
)

// Read returns the decoded content of a file.
func Read(file string) ([]byte, error) {
	data, err := os.ReadFile(file)
	return textfile.Decode(data), err
}

// ReadToken returns the one word that a file holds.
func ReadToken(file string) (secret.Text, error) {
	data, err := Read(file)
	if err != nil {
		return secret.Text{}, err
	}
	token := strings.TrimSpace(string(data))
	if token == "" {
		return secret.Text{}, fmt.Errorf("%s is empty", file)
	}
	if strings.ContainsFunc(token, unicode.IsControl) {
		return secret.Text{}, fmt.Errorf("%s must hold the credential alone, on one line", file)
	}
	return secret.NewText(token), nil
}

// ResolvePaths makes each relative path relative to base. An empty one stays empty.
func ResolvePaths(base string, paths ...*string) {
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(base, *path)
		}
	}
}

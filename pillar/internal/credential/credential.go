// Package credential reads the files that hold keys, tokens and passphrases, however an editor saved them.
package credential

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// Decode returns data as UTF-8 if it begins with a byte order mark, and otherwise as it is.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	return decoded, err
}

// Read returns the decoded content of a file.
func Read(file string) ([]byte, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return Decode(data)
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

// Package secret holds passwords and SCRAM verifiers in types that print as a
// mask, so that a stray log line or error message cannot show them.
package secret

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/textfile"
)

// Mask stands wherever a secret would be printed.
const Mask = "********"

const maxSize = 64 << 10

// Text is a secret string. Every way of printing or encoding it gives Mask.
type Text struct {
	// A pointer, because fmt prints unexported fields without calling Format.
	value *string
}

// NewText wraps value.
func NewText(value string) Text { return Text{&value} }

// Reveal returns the secret itself.
func (t Text) Reveal() string {
	if t.value == nil {
		return ""
	}
	return *t.value
}

// Format prints Mask under every verb.
func (Text) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Mask) }

// MarshalText returns Mask.
func (Text) MarshalText() ([]byte, error) { return []byte(Mask), nil }

// Read takes a secret as a person saves or pipes it: without a byte order mark or final line breaks.
func Read(r io.Reader) (Text, error) {
	data, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxSize+1))
	value := strings.TrimRight(string(data), "\r\n")
	switch {
	case err != nil:
		return Text{}, err
	case len(data) > maxSize:
		return Text{}, fmt.Errorf("the secret is larger than the limit of %d KiB", maxSize>>10)
	case value == "":
		return Text{}, errors.New("the secret is empty")
	}
	return NewText(value), nil
}

// ReadFile is Read for a file. Its errors name the path.
func ReadFile(path string) (Text, error) {
	file, err := os.Open(path)
	if err != nil {
		return Text{}, err
	}
	defer file.Close()
	text, err := Read(file)
	if err != nil {
		return Text{}, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

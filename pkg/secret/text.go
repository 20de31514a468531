// Package secret holds passwords and SCRAM verifiers in types that print as a
// mask, so that a stray log line or error message cannot show them.
package secret

import (
	"fmt"
	"io"
)

// Mask stands wherever a secret would be printed.
const Mask = "********"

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

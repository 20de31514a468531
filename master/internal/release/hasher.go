package release

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Hasher is a key for the digests that are stored and shown. Without a key, a digest would let anyone test guessed passwords.
type Hasher []byte

// Sum is the keyed hash of the formatted text.
func (key Hasher) Sum(format string, parts ...any) string {
	return hex.EncodeToString(key.bytes(format, parts...))
}

func (key Hasher) bytes(format string, parts ...any) []byte {
	h := hmac.New(sha256.New, key)
	fmt.Fprintf(h, format, parts...)
	return h.Sum(nil)
}

// State identifies what a candidate asks for. It is empty if that is nothing, as before the first release.
func (key Hasher) State(c *Candidate) string {
	if len(c.Resources) == 0 {
		return ""
	}
	return key.Sum("state %x", c.Digest)
}

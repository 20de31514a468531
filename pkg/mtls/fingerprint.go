package mtls

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// Fingerprint names a certificate, or a peer's public keys together.
func Fingerprint(parts ...[]byte) string {
	sum := sha256.Sum256(slices.Concat(parts...))
	return hex.EncodeToString(sum[:])
}

package wire

import (
	"time"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// What an admin asks about certificates.
const (
	IssueKey  Verb[KeyRequest, IssuedKey]   = "issue-key"
	DeleteKey Verb[mtls.Identity, struct{}] = "delete-key"
)

// KeyRequest asks for a certificate. The private keys stay with the caller.
type KeyRequest struct {
	Identity mtls.Identity `json:"identity"`
	// PublicKey is PKIX, and SealKey an agent's X25519 key.
	PublicKey []byte        `json:"public_key"`
	SealKey   []byte        `json:"seal_key,omitempty"`
	Role      Role          `json:"role,omitempty"`
	ValidFor  time.Duration `json:"valid_for_ns"`
	// Replace withdraws the identity's present certificate.
	Replace bool `json:"replace,omitempty"`
}

// IssuedKey is all that a new peer needs from the master.
type IssuedKey struct {
	// Master is the URL to connect to.
	Master string `json:"master"`
	// Certificate and Authority are DER, and SigningKey is Ed25519.
	Certificate []byte `json:"certificate"`
	Authority   []byte `json:"authority"`
	SigningKey  []byte `json:"signing_key"`
}

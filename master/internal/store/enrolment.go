package store

import (
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// Enrolment is the one certificate that may connect as an identity.
type Enrolment struct {
	Identity    mtls.Identity `json:"identity"`
	Fingerprint string        `json:"fingerprint"`
	// SealKey is an agent's X25519 key, and Role an operator's.
	SealKey []byte    `json:"seal_key,omitempty"`
	Role    wire.Role `json:"role,omitempty"`
}

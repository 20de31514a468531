package pillar

import (
	"context"

	"github.com/pgpillar/pgpillar/pillar/internal/vault"
)

// VaultSigning is what a role of Vault's PKI engine is asked for.
type VaultSigning = vault.Signing

// Certify has the role at MOUNT/sign/ROLE certify a key, under the login that
// reads secrets. It returns the certificate and then its issuers, as PEM.
func (s *Secrets) Certify(ctx context.Context, path string, request VaultSigning) ([]byte, error) {
	if s.vault == nil {
		return nil, s.noVault
	}
	return s.vault.Sign(ctx, path, request)
}

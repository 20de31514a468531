package secrets

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

// CheckVault logs in to Vault. The address is empty if none is configured, and ends is zero unless the token will simply run out.
func (s *Resolver) CheckVault(ctx context.Context) (address string, ends time.Time, err error) {
	switch {
	case errors.Is(s.noVault, vault.ErrNoAddress):
		return "", ends, nil
	case s.vault == nil:
		return "", ends, s.noVault
	}
	return s.vault.Check(ctx)
}

// CheckKey is nil if what `secret encrypt` writes for a pillar's PublicKeyFile can be decrypted.
func (s *Resolver) CheckKey(files fs.FS) error {
	keys, err := ReadPublicKeys(files)
	if err != nil {
		return err
	}
	block, err := keys.Encrypt(secret.NewText("a test"))
	if err == nil {
		_, err = s.keyring.Decrypt(block)
	}
	return err
}

// Certify has the role at MOUNT/sign/ROLE certify a key, under the login that
// reads secrets. It returns the certificate and then its issuers, as PEM.
func (s *Resolver) Certify(ctx context.Context, path string, request vault.Signing) ([]byte, error) {
	if s.vault == nil {
		return nil, s.noVault
	}
	return s.vault.Sign(ctx, path, request)
}

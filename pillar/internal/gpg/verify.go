package gpg

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

var errBadSignature = errors.New("bad signature")

// SigningKey is a public key with its subkeys.
type SigningKey struct{ entity *openpgp.Entity }

// ErrPrivateKey is the error of ParseSigningKeys for a key that should have stayed with its owner.
var ErrPrivateKey = errors.New("it holds a private key; commit only the public one, and replace the key")

// ParseSigningKeys reads one or more exported public keys.
func ParseSigningKeys(data []byte) ([]SigningKey, error) {
	entities, err := parseKeys(data)
	if err != nil {
		return nil, err
	}
	var keys []SigningKey
	for _, entity := range entities {
		if entity.PrivateKey != nil || slices.ContainsFunc(entity.Subkeys, func(sub openpgp.Subkey) bool { return sub.PrivateKey != nil }) {
			return nil, ErrPrivateKey
		}
		keys = append(keys, SigningKey{entity})
	}
	return keys, nil
}

// Fingerprints are those of the key and its subkeys.
func (k SigningKey) Fingerprints() []string {
	all := []string{fmt.Sprintf("%X", k.entity.PrimaryKey.Fingerprint)}
	for _, sub := range k.entity.Subkeys {
		all = append(all, fmt.Sprintf("%X", sub.PublicKey.Fingerprint))
	}
	return all
}

// Signature is one detached signature.
type Signature struct {
	packet *packet.Signature
	raw    []byte
}

// ParseSignature reads an armored signature. Like git, it refuses several.
func ParseSignature(armored string) (Signature, error) {
	block, err := armor.Decode(strings.NewReader(armored))
	if err != nil || strings.Count(armored, "-----BEGIN ") != 1 {
		return Signature{}, errBadSignature
	}
	raw, err := io.ReadAll(block.Body)
	if err != nil {
		return Signature{}, errBadSignature
	}
	rest := bytes.NewReader(raw)
	first, err := packet.Read(rest)
	signature, ok := first.(*packet.Signature)
	if err != nil || !ok || rest.Len() > 0 || signature.IssuerKeyId == nil || signature.SigType != packet.SigTypeBinary {
		return Signature{}, errBadSignature
	}
	if slices.Contains([]crypto.Hash{crypto.MD5, crypto.SHA1, crypto.RIPEMD160}, signature.Hash) {
		return Signature{}, fmt.Errorf("signed with the weak hash %s", signature.Hash)
	}
	return Signature{signature, raw}, nil
}

// Issuer names the key that the signature claims to be from.
func (s Signature) Issuer() string { return fmt.Sprintf("%016X", *s.packet.IssuerKeyId) }

// Claims reports whether the signature names this key or one of its subkeys.
func (s Signature) Claims(key SigningKey) bool {
	return len(openpgp.EntityList{key.entity}.KeysById(*s.packet.IssuerKeyId)) > 0
}

// Verify checks the signature, and that the key is valid now: the signature's own date is the signer's to choose.
func (s Signature) Verify(key SigningKey, signed []byte) error {
	_, err := openpgp.CheckDetachedSignature(openpgp.EntityList{key.entity}, bytes.NewReader(signed), bytes.NewReader(s.raw), nil)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrKeyRevoked), len(key.entity.Revocations) > 0:
		return fmt.Errorf("signed by the revoked key %s", s.Issuer())
	case errors.Is(err, pgperrors.ErrKeyExpired):
		return fmt.Errorf("signed by the expired key %s", s.Issuer())
	case errors.Is(err, pgperrors.ErrSignatureExpired):
		return errors.New("the signature has expired, or is dated in the future")
	}
	return errBadSignature
}

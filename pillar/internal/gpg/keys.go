// Package gpg finds PGP blocks in text as Salt does, and checks, decrypts and encrypts them. It also verifies signatures.
package gpg

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/textfile"
)

var keyBlockStart = regexp.MustCompile(`-----BEGIN PGP (PUBLIC|PRIVATE) KEY BLOCK-----`)

// parseKeys reads what `gpg --export` or `--export-secret-keys` wrote, armored or not.
func parseKeys(data []byte) (openpgp.EntityList, error) {
	data = textfile.Decode(data)
	starts := keyBlockStart.FindAllIndex(data, -1)
	if len(starts) == 0 {
		keys, err := openpgp.ReadKeyRing(bytes.NewReader(data))
		if err != nil || len(keys) == 0 {
			return nil, errors.New("it holds no OpenPGP key that can be read; export one with gpg")
		}
		return keys, nil
	}
	var all openpgp.EntityList
	// The library reads only the first block of a file.
	for i, start := range starts {
		keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(data[start[0]:]))
		if err != nil || len(keys) == 0 {
			return nil, fmt.Errorf("key block %d is damaged, or of a kind that is not supported; export an RSA or cv25519 key with gpg", i+1)
		}
		all = append(all, keys...)
	}
	return all, nil
}

// GenerateKey makes an armored cv25519 key pair that never expires, in the format that GnuPG 2.2 reads.
func GenerateKey(name string) (private secret.Text, public string, err error) {
	key, err := openpgp.NewEntity(name, "", "", &packet.Config{
		Algorithm: packet.PubKeyAlgoEdDSA, Curve: packet.Curve25519, DefaultCipher: packet.CipherAES256,
	})
	if err != nil {
		return secret.Text{}, "", fmt.Errorf("generating a key named %q: %w", name, err)
	}
	armored, err := encodeArmor(openpgp.PrivateKeyType, func(w io.Writer) error { return key.SerializePrivate(w, nil) })
	if err != nil {
		return secret.Text{}, "", err
	}
	public, err = encodeArmor(openpgp.PublicKeyType, key.Serialize)
	return secret.NewText(armored), public, err
}

// encodeArmor returns what write produces as an armored block that ends in a newline.
func encodeArmor(blockType string, write func(io.Writer) error) (string, error) {
	var text strings.Builder
	encoder, err := armor.Encode(&text, blockType, nil)
	if err != nil {
		return "", err
	}
	if err := errors.Join(write(encoder), encoder.Close()); err != nil {
		return "", err
	}
	return text.String() + "\n", nil
}

func keyNames(ids []uint64) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = fmt.Sprintf("%016X", id)
		if id == hiddenRecipient {
			names[i] = "a hidden recipient"
		}
	}
	return strings.Join(names, ", ")
}

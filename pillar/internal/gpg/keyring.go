package gpg

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// The cache holds the passwords of a large fleet, in at most about 50 MB.
const (
	cacheEntries   = 1 << 16
	maxCachedValue = 512
)

// Keyring decrypts. It is safe for concurrent use.
type Keyring struct {
	keys  privateKeys
	cache *lru.Cache[[sha256.Size]byte, secret.Text]
}

// privateKeys is a key ring that also tries primary keys for a hidden recipient.
type privateKeys struct{ openpgp.EntityList }

func (p privateKeys) DecryptionKeys() []openpgp.Key {
	keys := p.EntityList.DecryptionKeys()
	for _, key := range p.EntityList {
		if key.PrimaryKey.PubKeyAlgo.CanEncrypt() {
			keys = append(keys, p.KeysById(key.PrimaryKey.KeyId)...)
		}
	}
	return keys
}

// OpenKeyring reads and unlocks the private keys. There may be none.
func OpenKeyring(config Config) (*Keyring, error) {
	passphrase, err := config.passphrase()
	if err != nil {
		return nil, err
	}
	ring := &Keyring{}
	for _, file := range config.KeyFiles {
		data, err := os.ReadFile(file)
		if errors.Is(err, syscall.EISDIR) {
			return nil, fmt.Errorf("%s is a folder; write its keys to a file with `gpg --homedir %[1]s --export-secret-keys`", file)
		}
		if err != nil {
			return nil, err
		}
		keys, err := unlock(data, passphrase)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		ring.keys.EntityList = append(ring.keys.EntityList, keys...)
	}
	ring.cache, err = lru.New[[sha256.Size]byte, secret.Text](cacheEntries)
	return ring, err
}

func unlock(data, passphrase []byte) (openpgp.EntityList, error) {
	keys, err := parseKeys(data)
	if err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(key *openpgp.Entity) bool { return key.PrivateKey == nil })
	if len(keys) == 0 {
		return nil, errors.New("it holds only a public key; export the private one with `gpg --armor --export-secret-keys`")
	}
	for _, key := range keys {
		if key.DecryptPrivateKeys(passphrase) == nil {
			continue
		}
		if passphrase == nil {
			return nil, fmt.Errorf("key %s has a passphrase; give it with --gpg-passphrase-file, "+
				"or with passphrase_file or passphrase_credential in the master's configuration", key.PrimaryKey.KeyIdString())
		}
		return nil, fmt.Errorf("the passphrase does not unlock key %s", key.PrimaryKey.KeyIdString())
	}
	return keys, nil
}

// Decrypt replaces each block in value by its plaintext and drops the line ends at the end, as Salt does.
func (k *Keyring) Decrypt(value string) (secret.Text, error) {
	id := sha256.Sum256([]byte(value))
	if known, ok := k.cache.Get(id); ok {
		return known, nil
	}
	around, messages, err := parseValue(value)
	if err != nil {
		return secret.Text{}, err
	}
	text := around[0]
	for i, m := range messages {
		plain, err := k.decrypt(m)
		if err != nil {
			return secret.Text{}, err
		}
		if text += plain.Reveal(); len(text) > maxPlaintext {
			return secret.Text{}, errTooLarge
		}
		text += around[i+1]
	}
	result := secret.NewText(strings.TrimRight(text, "\r\n"))
	if len(text) <= maxCachedValue {
		k.cache.Add(id, result)
	}
	return result, nil
}

func (k *Keyring) decrypt(m message) (secret.Text, error) {
	if len(k.keys.EntityList) == 0 {
		return secret.Text{}, errors.New("there is no private key to decrypt the PGP block; " +
			"give one with --gpg-key, or with gpg.key_files in the master's configuration")
	}
	// This limit also covers compressed packets that come before the text.
	config := &packet.Config{MaxDecompressedMessageSize: new(int64(2 * maxPlaintext))}
	opened, err := openpgp.ReadMessage(bytes.NewReader(m.packets), k.keys, nil, config)
	if errors.Is(err, pgperrors.ErrKeyIncorrect) && !m.addressedTo(k.keys.EntityList) {
		return secret.Text{}, fmt.Errorf("the PGP block is encrypted to %s, and the private key is %s; encrypt it with `pgpillar secret encrypt`",
			keyNames(m.recipients), keyNames(primaryIDs(k.keys.EntityList)))
	}
	if err != nil {
		return secret.Text{}, errDamaged
	}
	// Tampering shows only at the end of the text, so none of it counts before that.
	plain, err := io.ReadAll(io.LimitReader(opened.UnverifiedBody, maxPlaintext+1))
	switch {
	case len(plain) > maxPlaintext:
		return secret.Text{}, errTooLarge
	case err != nil:
		return secret.Text{}, errDamaged
	case !opened.LiteralData.IsBinary:
		plain = bytes.ReplaceAll(plain, []byte("\r\n"), []byte("\n"))
	}
	return secret.NewText(string(plain)), nil
}

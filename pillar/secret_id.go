package pillar

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/pgpillar/pgpillar/pillar/internal/gpg"
)

// SecretID is equal for two references to one secret, and says nothing of its value. The master stores it.
type SecretID string

// IDs names the secrets that a reference reads. A plain password is no secret, and where the
// external pillar keeps a key is not known here, so those have none.
func (s Secret) IDs(cluster, user string) (ids []SecretID) {
	add := func(format string, parts ...any) {
		sum := sha256.Sum256(fmt.Appendf(nil, format, parts...))
		ids = append(ids, SecretID(base64.RawStdEncoding.EncodeToString(sum[:15])))
	}
	switch s.Kind {
	case SecretVerifier:
		// What follows the salt is the keys. The rest can be respelled.
		add("verifier %s", s.Text.Reveal()[strings.LastIndex(s.Text.Reveal(), "$")+1:])
	case SecretGPG:
		blocks, _ := gpg.Ciphertexts(s.Text.Reveal()) // A state with a malformed block does not compile.
		for _, block := range blocks {
			add("gpg %x", block)
		}
	case SecretVault, SecretGenerate:
		// A rotation's record holds the next password, under the key password.
		path := strings.TrimSuffix(strings.Trim(s.VaultPath(cluster, user), "/"), recordSuffix)
		key := cmp.Or(s.Key, "password")
		if add("vault %q %q", path, key); s.Kind == SecretGenerate && key != "password" {
			add("vault %q %q", path, "password")
		}
	case SecretPlain, SecretExternal:
	}
	return ids
}

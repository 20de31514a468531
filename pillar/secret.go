package pillar

import (
	"time"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// SecretKind says where a secret is kept.
type SecretKind string

// The kinds of secret.
const (
	// SecretPlain is a password that stands in the file as it is.
	SecretPlain SecretKind = "plain"
	// SecretVerifier is a SCRAM verifier that stands in the file as it is.
	SecretVerifier SecretKind = "verifier"
	SecretGPG      SecretKind = "gpg"
	SecretVault    SecretKind = "vault"
	SecretExternal SecretKind = "external"
	SecretGenerate SecretKind = "generate"
)

// Secret is a reference to a secret.
type Secret struct {
	Kind     SecretKind
	Position Position
	// Text is the password, the verifier, or the string that holds PGP blocks.
	Text secret.Text
	// Path is a path in Vault. It may be empty for a generated password.
	Path string
	// Key is a key at Path, or of the external pillar.
	Key string
	// Schedule is for a generated password.
	Schedule Schedule
}

// VaultPath is Path, or the default place of a user's generated password.
func (s Secret) VaultPath(cluster, user string) string {
	if s.Kind == SecretGenerate && s.Path == "" {
		return "secret/pdb/" + cluster + "/" + user
	}
	return s.Path
}

// Schedule says how a generated password is rotated.
type Schedule struct {
	// Every is zero for a password that changes only on demand.
	Every time.Duration
	// Grace is zero where the pillar names none.
	Grace   time.Duration
	Overlap bool
}

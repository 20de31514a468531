// Package secrets turns the pillar's references to secrets into passwords, with GPG and Vault. Start with NewResolver.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/internal/gpg"
	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

// GPGConfig names the private keys and their passphrase.
type GPGConfig = gpg.Config

// Config says where secrets come from. The zero value has no private key, and finds Vault through VAULT_ADDR.
type Config struct {
	GPG       GPGConfig        `yaml:"gpg,omitempty"`
	Vault     vault.Config     `yaml:"vault,omitempty"`
	ExtPillar []vault.External `yaml:"ext_pillar,omitempty"`
}

// ResolvePaths makes relative file paths relative to base.
func (c *Config) ResolvePaths(base string) {
	c.GPG.ResolvePaths(base)
	c.Vault.ResolvePaths(base)
}

// Resolver turns references into passwords. It is safe for concurrent use.
type Resolver struct {
	keyring  *gpg.Keyring
	external []vault.External
	// Where vault is nil, noVault says why.
	vault   *vault.Client
	noVault error
}

// NewResolver unlocks the private keys and checks the configuration. It does not contact Vault. The logger may be nil.
func NewResolver(config Config, log *slog.Logger) (*Resolver, error) {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	keyring, err := gpg.OpenKeyring(config.GPG)
	if err != nil {
		return nil, fmt.Errorf("gpg: %w", err)
	}
	s := &Resolver{keyring: keyring, external: slices.Clone(config.ExtPillar)}
	if _, err := s.externalPaths("cluster", "env"); err != nil {
		return nil, err
	}
	// A stray VAULT_* variable must not stop a pillar that does not use Vault.
	s.vault, s.noVault = vault.New(config.Vault, log)
	if s.noVault != nil && config.Vault != (vault.Config{}) {
		return nil, fmt.Errorf("vault: %w", s.noVault)
	}
	return s, nil
}

// Close ends the renewal of the Vault token.
func (s *Resolver) Close() {
	if s.vault != nil {
		s.vault.Close()
	}
}

// Check returns an *Error if a GPG secret does not decrypt to a password. Other kinds pass. It uses no network.
func (s *Resolver) Check(ref pillar.Secret) error {
	if ref.Kind != pillar.SecretGPG {
		return nil
	}
	if _, err := usablePassword(s.keyring.Decrypt(ref.Text.Reveal())); err != nil {
		return ref.Position.Errorf("%v", err)
	}
	return nil
}

// Request asks for the passwords of one cluster.
type Request struct {
	Cluster, Env string
	// Refs are the references, by user name.
	Refs map[string]pillar.Secret
	// Generate allows writing to Vault. Without it, a password that is yet to be generated is left out of the result.
	Generate bool
	// Preview, without Generate, gives a random password that is stored nowhere for each that Generate would store.
	Preview bool
	// Generated has the reference's Path for each user whose password was generated earlier. Vault keeps
	// no trace of a purged secret, so only this tells one from a password that is yet to be generated.
	Generated map[string]string
	// MaybeGenerated lists the users of which that is not known. No password is generated for them either.
	MaybeGenerated []string
	// Replace lists the users whose generated password must not be used again. Generate stores a new one over it.
	Replace []string
	// Renamed has the users that take over a generated password. Generate stores it under the new name, and only over one that Replace lists.
	Renamed map[string]Rename
	// Extras, if set, gives more keys for the new secret of a user.
	Extras func(user string) map[string]string
	// Logins, if set, names the roles other than a user that its generated password may be for.
	Logins func(user string) []string
	// FirstLogin, if set, chooses the role that a new secret names. Otherwise it is the first of the logins.
	FirstLogin func(user string, logins []string) (string, error)
}

// ResolveRotations returns the passwords by user name, and the rotation status of each generated one. If any
// reference fails, it returns only a joined *Error for each. It reads each Vault path once, with no cache,
// and generates passwords only when everything else has resolved.
func (s *Resolver) ResolveRotations(ctx context.Context, request Request) (map[string]secret.Text, map[string]*Rotation, error) {
	r := &resolution{Resolver: s, request: request, passwords: make(map[string]secret.Text, len(request.Refs)), rotations: map[string]*Rotation{}, staged: map[string][]string{}, failed: map[string]error{}}
	if s.vault != nil {
		r.view = s.vault.View()
	}
	var missing []string
	for _, user := range slices.Sorted(maps.Keys(request.Refs)) {
		if !r.resolve(ctx, user, false) {
			missing = append(missing, user)
		}
	}
	r.generate(ctx, missing)
	if len(r.errs) > 0 {
		return nil, nil, &Failure{ByUser: r.failed, Outage: r.outage != nil, errs: r.errs}
	}
	return r.passwords, r.rotations, nil
}

// resolution is one call of ResolveRotations.
type resolution struct {
	*Resolver
	request   Request
	view      *vault.View
	passwords map[string]secret.Text
	rotations map[string]*Rotation
	// staged has, for each renamed user, the paths that are yet to be written, in order.
	staged map[string][]string
	errs   []error
	failed map[string]error
	// outage keeps Vault from being waited for, and reported, for each user.
	outage error
}

// Failure says whose secrets could not be read.
type Failure struct {
	// ByUser may lack users whose password was still to be generated.
	ByUser map[string]error
	// Outage says that Vault could not be used at all.
	Outage bool
	errs   []error
}

// NewFailure returns nil if byUser is empty.
func NewFailure(byUser map[string]error) error {
	if len(byUser) == 0 {
		return nil
	}
	f := &Failure{ByUser: byUser}
	for _, user := range slices.Sorted(maps.Keys(byUser)) {
		f.errs = append(f.errs, byUser[user])
	}
	return f
}

func (f *Failure) Error() string   { return errors.Join(f.errs...).Error() }
func (f *Failure) Unwrap() []error { return f.errs }

// resolve records a user's password or error, and reports whether there is a password.
func (r *resolution) resolve(ctx context.Context, user string, generate bool) bool {
	ref := r.request.Refs[user]
	var password secret.Text
	var err error
	switch ref.Kind {
	case pillar.SecretPlain, pillar.SecretVerifier:
		password, err = usablePassword(ref.Text, nil)
	case pillar.SecretGPG:
		password, err = usablePassword(r.keyring.Decrypt(ref.Text.Reveal()))
	case pillar.SecretVault, pillar.SecretExternal, pillar.SecretGenerate:
		if r.outage != nil {
			r.failed[user] = r.outage
			return false
		}
		password, err = r.fromVault(ctx, user, ref, generate)
		if ref.Kind == pillar.SecretGenerate && errors.Is(err, vault.ErrNoSecret) {
			if err = r.gone(user, ref); err == nil {
				return false
			}
		}
	default:
		err = fmt.Errorf("unknown kind of secret %q", ref.Kind)
	}
	if err != nil {
		r.fail(user, ref, err)
		return false
	}
	r.passwords[user] = password
	return true
}

func (r *resolution) fail(user string, ref pillar.Secret, cause error) {
	err := ref.Position.Errorf("user %q: %v", user, cause)
	if errors.Is(cause, ErrVault) {
		err = vaultFailure{err}
	}
	if _, down := errors.AsType[vault.Outage](cause); down || errors.Is(cause, r.noVault) {
		r.outage = err
	}
	r.errs, r.failed[user] = append(r.errs, err), err
}

// usablePassword passes on the result of a lookup, unless PostgreSQL could not take it as a password.
func usablePassword(password secret.Text, err error) (secret.Text, error) {
	switch {
	case err != nil:
		return secret.Text{}, err
	case password.Reveal() == "":
		return secret.Text{}, errors.New("the password is empty")
	case strings.ContainsRune(password.Reveal(), 0):
		return secret.Text{}, errors.New("the password holds a zero byte; was it saved as UTF-16?")
	}
	return password, nil
}

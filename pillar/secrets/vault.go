package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

// ErrVault marks, for errors.Is, a failure that can end without a commit: Vault is
// sealed or unreachable, or it denies or lacks a secret.
var ErrVault = errors.New("vault failed")

// vaultFailure makes an error match ErrVault and keeps its message.
type vaultFailure struct{ error }

func (f vaultFailure) Unwrap() error      { return f.error }
func (vaultFailure) Is(target error) bool { return target == ErrVault }

func (r *resolution) fromVault(ctx context.Context, user string, ref pillar.Secret, generate bool) (secret.Text, error) {
	if r.view == nil {
		return secret.Text{}, r.noVault
	}
	if ref.Kind == pillar.SecretExternal {
		return r.fromExternal(ctx, ref.Key)
	}
	path, err := r.vaultPath(user, ref)
	if err != nil {
		return secret.Text{}, err
	}
	key := cmp.Or(ref.Key, "password")
	if rename, renamed := r.request.Renamed[user]; renamed {
		if err := r.stageRename(ctx, user, rename, path, key); err != nil {
			return secret.Text{}, err
		}
	}
	var password secret.Text
	logins := r.logins(user, ref)
	switch {
	case ref.Kind == pillar.SecretVault:
		var data vault.Data
		if data, err = r.view.Read(ctx, path); err == nil {
			password, err = data.Text(key)
		}
	case key == vault.UserKey:
		return secret.Text{}, fmt.Errorf("the key %q holds the user's name; keep the generated password under another", key)
	case generate:
		var first string
		if first, err = r.firstLogin(user); err != nil {
			return secret.Text{}, err
		}
		password, err = r.view.Generate(ctx, path, key, append([]string{first}, logins...), r.extras(user))
	default:
		password, err = r.view.Generated(ctx, path, key, logins)
	}
	if password, err = usablePassword(password, err); err != nil {
		return secret.Text{}, failureAt(path, err)
	}
	if ref.Kind == pillar.SecretGenerate {
		r.rotations[user], err = r.readRotation(ctx, user, ref, path, password)
	}
	return password, err
}

func (r *resolution) extras(user string) map[string]string {
	if r.request.Extras == nil {
		return nil
	}
	return r.request.Extras(user)
}

// logins lists the names that a user's secret may hold, beginning with the one that a new secret gets.
func (r *resolution) logins(user string, ref pillar.Secret) []string {
	switch {
	case r.request.Logins == nil:
		return []string{user}
	case ref.Schedule.Overlap:
		return append(r.request.Logins(user), user)
	}
	return append([]string{user}, r.request.Logins(user)...)
}

func (r *resolution) vaultPath(user string, ref pillar.Secret) (string, error) {
	if ref.Kind != pillar.SecretGenerate || ref.Path != "" {
		return vault.CleanPath(ref.Path)
	}
	for _, name := range []string{r.request.Cluster, user} {
		if !vault.IsName(name) {
			return "", fmt.Errorf("%q cannot be part of a Vault path; say where to keep the password: {generate: true, vault: PATH}", name)
		}
	}
	return ref.VaultPath(r.request.Cluster, user), nil
}

func (r *resolution) fromExternal(ctx context.Context, key string) (secret.Text, error) {
	if len(r.external) == 0 {
		return secret.Text{}, errors.New("there is no external pillar; name one with --ext-pillar, or with ext_pillar in the master's configuration")
	}
	entries, err := r.externalPaths(r.request.Cluster, r.request.Env)
	if err != nil {
		return secret.Text{}, err
	}
	data, err := r.view.Merge(ctx, entries)
	if err != nil {
		return secret.Text{}, vaultFailure{fmt.Errorf("external pillar %w", err)}
	}
	password, err := usablePassword(data.Text(strings.Split(key, ":")...))
	if err != nil {
		paths := make([]string, len(entries))
		for i, entry := range entries {
			paths[i] = entry.Path
		}
		return secret.Text{}, vaultFailure{fmt.Errorf("external pillar %s: %w", strings.Join(paths, ", "), err)}
	}
	return password, nil
}

// externalPaths returns the entries of the external pillar as they are for one cluster.
func (s *Resolver) externalPaths(cluster, env string) ([]vault.External, error) {
	entries := make([]vault.External, len(s.external))
	for i, entry := range s.external {
		var err error
		if entries[i], err = vault.Expand(entry, cluster, env); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

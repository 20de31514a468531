package vault

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// UserKey is the key under which a generated password's user is stored.
const UserKey = "username"

// Generated returns the password that was generated at a clean path, for one of a user's logins.
// ErrNoSecret means that there is none yet, and that Generate may make one.
func (v *View) Generated(ctx context.Context, path, key string, logins []string) (secret.Text, error) {
	data, err := v.Read(ctx, path)
	if errors.Is(err, ErrNoSecret) {
		return secret.Text{}, v.mayGenerate(ctx, path)
	}
	if err != nil {
		return secret.Text{}, err
	}
	if owner, err := data.Text(UserKey); err == nil && !slices.Contains(logins, owner.Reveal()) {
		return secret.Text{}, fmt.Errorf("the secret's %s is that of another user; give each user a path of its own", UserKey)
	}
	password, err := data.Text(key)
	if err != nil {
		return secret.Text{}, fmt.Errorf("%w, and a secret that exists is never overwritten; set that key, or choose another path", err)
	}
	return password, nil
}

// mayGenerate returns ErrNoSecret if it is safe to store a new password at an empty path.
func (v *View) mayGenerate(ctx context.Context, path string) error {
	engine, err := v.mountOf(ctx, path)
	if err != nil {
		return err
	}
	if !engine.versioned {
		return fmt.Errorf("%s is KV version 1, which has no check-and-set, so no password is generated there; "+
			"run `vault kv enable-versioning %[1]s`, or store a password yourself", engine.path)
	}
	return ErrNoSecret
}

// Generate stores a new password for the first of the logins, unless there is one, and returns the one that Vault then holds.
// The extras are stored beside it.
func (v *View) Generate(ctx context.Context, path, key string, logins []string, extras map[string]string) (secret.Text, error) {
	if password, err := v.Generated(ctx, path, key, logins); !errors.Is(err, ErrNoSecret) {
		return password, err
	}
	engine, err := v.mountOf(ctx, path)
	if err != nil {
		return secret.Text{}, err
	}
	data := map[string]string{}
	maps.Copy(data, extras)
	data[UserKey], data[key] = logins[0], rand.Text()
	_, writeErr := v.client.request(ctx, engine.apiPath(path), map[string]any{
		"options": map[string]int{"cas": 0},
		"data":    data,
	})
	if writeErr == nil {
		v.client.log.Info("stored a generated password in Vault", "path", path)
	}
	// Whoever won the write, only what can be read back is used. The loser of a race gets
	// 400, or 403 if its policy allows create but not update.
	delete(v.read, path)
	password, err := v.Generated(ctx, path, key, logins)
	switch {
	case !errors.Is(err, ErrNoSecret):
		return password, err
	case isDenial(writeErr):
		return secret.Text{}, fmt.Errorf("permission denied; to store a generated password, the token's policy needs create on %s", engine.apiPath(path))
	case writeErr != nil:
		return secret.Text{}, fmt.Errorf("storing a generated password: %w", writeErr)
	}
	return secret.Text{}, errors.New("the generated password was stored, but cannot be read yet")
}

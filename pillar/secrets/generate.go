package secrets

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

// gone says why a password that is not in Vault must not be generated, or is nil.
func (r *resolution) gone(user string, ref pillar.Secret) error {
	path := ref.VaultPath(r.request.Cluster, user)
	if place, earlier := r.request.Generated[user]; earlier && place == ref.Path {
		return vaultFailure{fmt.Errorf("the generated password is gone from Vault; put it or another one back at %s", path)}
	}
	if slices.Contains(r.request.MaybeGenerated, user) {
		return vaultFailure{fmt.Errorf("it has a password from pgpillar, and %s is empty, so a generated password may be gone from Vault; "+
			"put it back there or, if this is to be its first generated password, put a new one there", path)}
	}
	return nil
}

// generate gives new passwords to the users that have none in Vault, and to those whose password must be replaced.
func (r *resolution) generate(ctx context.Context, missing []string) {
	for _, user := range slices.Sorted(maps.Keys(r.request.Refs)) {
		isMissing, replaced := slices.Contains(missing, user), slices.Contains(r.request.Replace, user)
		switch _, renamed := r.request.Renamed[user]; {
		case len(r.errs) > 0:
			return
		case renamed:
			if r.request.Generate {
				r.storeRename(ctx, user)
			}
		case r.request.Refs[user].Kind != pillar.SecretGenerate, !isMissing && !replaced:
		case r.request.Generate:
			if (!isMissing || r.resolve(ctx, user, true)) && replaced {
				r.replace(ctx, user, isMissing)
			}
		case r.request.Preview:
			r.preview(user)
		}
	}
}

// firstLogin is the role that a user's new secret names.
func (r *resolution) firstLogin(user string) (string, error) {
	logins := r.logins(user, r.request.Refs[user])
	if r.request.FirstLogin == nil {
		return logins[0], nil
	}
	return r.request.FirstLogin(user, logins)
}

// preview gives a password that is stored nowhere.
func (r *resolution) preview(user string) {
	login, err := r.firstLogin(user)
	if err != nil {
		r.fail(user, r.request.Refs[user], err)
		return
	}
	r.passwords[user] = secret.NewText(rand.Text())
	r.rotations[user] = &Rotation{
		RotationRecord: RotationRecord{User: user, Step: RotationDone, Published: time.Now().UTC()},
		Login:          login, Password: r.passwords[user],
	}
}

// replace publishes a new password, unless the secret is fresh. It also ends any rotation that
// was left under way, whose pending or draining password would otherwise be used again.
func (r *resolution) replace(ctx context.Context, user string, fresh bool) {
	found := r.rotations[user]
	var err error
	if !fresh {
		if found.To, err = r.firstLogin(user); err == nil {
			found.Pending = secret.NewText(rand.Text())
			err = found.Publish(ctx)
		}
	}
	found.RotationRecord = RotationRecord{User: user, Step: RotationDone, Published: time.Now().UTC(), Cutoffs: found.Cutoffs}
	if err == nil && found.unusable == nil && found.view.Version(found.path+recordSuffix) != (vault.Version{}) {
		err = found.Advance(ctx, RotationDone)
	}
	if err != nil {
		r.fail(user, r.request.Refs[user], fmt.Errorf("its earlier password must not work again, and cannot be replaced: %w", err))
		return
	}
	r.passwords[user] = found.Password
	// Another user may refer to the same secret, and has been given the old password.
	for other, ref := range r.request.Refs {
		if ref.Kind == pillar.SecretVault || ref.Kind == pillar.SecretExternal {
			r.resolve(ctx, other, false)
		}
	}
}

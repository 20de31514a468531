package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/pillar/vault"
)

// Rename says where a renamed user's generated password has been kept.
type Rename struct {
	// Path is clean. It may be the one that the user still has.
	Path string
	// Names maps the old name of the user, and of each of its logins, to the new one.
	Names map[string]string
}

func (n Rename) name(old string) string { return cmp.Or(n.Names[old], old) }

// stageRename lets the view read the secret and its rotation's record at path, with the new names. It writes nothing.
func (r *resolution) stageRename(ctx context.Context, user string, rename Rename, path, key string) error {
	if _, done := r.staged[user]; done {
		return nil
	}
	target, err := r.view.Read(ctx, path)
	if err != nil && !errors.Is(err, vault.ErrNoSecret) {
		return failureAt(path, err)
	}
	occupied := err == nil && !slices.Contains(r.request.Replace, user)
	source, err := r.view.Read(ctx, rename.Path)
	switch {
	case errors.Is(err, vault.ErrNoSecret) && occupied:
		return nil // Somebody has moved it.
	case errors.Is(err, vault.ErrNoSecret):
		return vaultFailure{fmt.Errorf("the generated password of its old name is gone from Vault; put it or another one back at %s", rename.Path)}
	case err != nil:
		return failureAt(rename.Path, err)
	}
	password, err := usablePassword(source.Text(key))
	if err != nil {
		return failureAt(rename.Path, err)
	}
	if there, _ := target.Text(key); occupied && there.Reveal() != password.Reveal() {
		return vaultFailure{fmt.Errorf("its password cannot move from %s to %s, which holds another secret; "+
			"remove the one that is not in use with `vault kv metadata delete`", rename.Path, path)}
	}
	r.staged[user] = nil
	// The record comes first, so that the new secret is never without it.
	if err := r.stageRecord(ctx, user, rename, path); err != nil {
		return err
	}
	if occupied {
		source = target
	}
	moved := maps.Clone(source)
	if login, named := source[vault.UserKey].(string); named {
		moved[vault.UserKey] = rename.name(login)
	}
	r.stage(user, path, moved)
	return nil
}

// stageRecord keeps a rotation that is under way, and the time from which rotate_every counts.
// It leaves the records that cannot be used to readRotation, which knows whether the user needs one.
func (r *resolution) stageRecord(ctx context.Context, user string, rename Rename, path string) error {
	source, err := r.view.Read(ctx, rename.Path+recordSuffix)
	record := RotationRecord{User: user, Step: RotationDone, Published: r.view.Version(rename.Path).Created}
	switch {
	case errors.Is(err, vault.ErrNoSecret), errors.Is(err, vault.ErrDenied):
	case err != nil:
		return failureAt(rename.Path+recordSuffix, err)
	case rename.isRecordOf(user, source):
		record = RotationRecord{}
		_ = source.Decode(&record) // It has just been decoded.
	default:
		source = nil
	}
	target, err := r.view.Read(ctx, path+recordSuffix)
	needed := source != nil || r.request.Refs[user].Schedule.Every > 0
	if errors.Is(err, vault.ErrNoSecret) && needed || err == nil && rename.isRecordOf(user, target) {
		moved, err := vault.Encode(rename.record(record))
		if err != nil {
			return err
		}
		if pending, found := source["password"]; found {
			moved["password"] = pending
		}
		r.stage(user, path+recordSuffix, moved)
	}
	return nil
}

// isRecordOf takes the user's old name and its new one.
func (n Rename) isRecordOf(user string, data vault.Data) bool {
	var record RotationRecord
	return data.Decode(&record) == nil && n.name(record.User) == user
}

func (n Rename) record(old RotationRecord) RotationRecord {
	record := old
	record.User, record.From, record.To, record.Abandoned = n.name(old.User), n.name(old.From), n.name(old.To), nil
	for _, login := range old.Abandoned {
		record.Abandoned = append(record.Abandoned, n.name(login))
	}
	record.Cutoffs = maps.Clone(old.Cutoffs)
	clear(record.Cutoffs)
	for login, cutoff := range old.Cutoffs {
		record.Cutoffs[n.name(login)] = cutoff
	}
	return record
}

func (r *resolution) stage(user, path string, data vault.Data) {
	if r.view.Stage(path, data) {
		r.staged[user] = append(r.staged[user], path)
	}
}

// storeRename writes what was staged, unless Vault has changed since. The old secret stays, for the clients that still read it.
func (r *resolution) storeRename(ctx context.Context, user string) {
	for _, path := range r.staged[user] {
		data, _ := r.view.Read(ctx, path) // It has been staged.
		if err := r.view.Update(ctx, path, data); err != nil {
			r.fail(user, r.request.Refs[user], failureAt(path, err))
			return
		}
	}
}

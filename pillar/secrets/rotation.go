package secrets

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/vault"
	"github.com/pgpillar/pgpillar/pkg/secret"
)

// recordSuffix puts a rotation's record where a right to read just the published secret does not reach.
const recordSuffix = "/rotation"

// RotationStep says how far a rotation has come. Its values are stored in Vault.
type RotationStep string

// The steps, in their order.
const (
	// RotationPending has a new password that clients cannot see yet.
	RotationPending RotationStep = "pending"
	// RotationDraining has published it, and the previous login still works.
	RotationDraining RotationStep = "draining"
	// RotationClosing is disabling the previous login.
	RotationClosing RotationStep = "closing"
	RotationDone    RotationStep = "done"
)

// RotationRecord is all that must be known to go on with a rotation. It is stored as JSON.
type RotationRecord struct {
	User  string       `json:"user"`
	Step  RotationStep `json:"step"`
	Since time.Time    `json:"since"`
	// The rotation goes From one login To another, or to the same.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Abandoned are the logins of a rotation that this one has cut short, which must be closed too.
	Abandoned []string `json:"abandoned,omitempty"`
	// Behind says that a replica may still have had the old password when the new one was published.
	Behind bool `json:"behind,omitempty"`
	// Urgent skips the waits.
	Urgent bool   `json:"urgent,omitempty"`
	Actor  string `json:"actor,omitempty"`
	Reason string `json:"reason,omitempty"`

	// Published is when the password was last changed.
	Published time.Time `json:"published"`
	// Cutoffs say, by login, before when no session may have begun.
	Cutoffs map[string]time.Time `json:"cutoffs,omitempty"`
}

// Rotation is a generated password as it was read from Vault. Its methods write only if nobody else has since.
type Rotation struct {
	RotationRecord
	// Login and Password are what clients read.
	Login    string
	Password secret.Text
	// Pending is the password of a pending rotation.
	Pending secret.Text

	view      *vault.View
	path, key string
	// unusable says why there can be no record, for a password that has never needed one.
	unusable error
}

// readRotation follows the reading of the published secret, so that the record is never the older of the two.
func (r *resolution) readRotation(ctx context.Context, user string, ref pillar.Secret, path string, password secret.Text) (*Rotation, error) {
	published, _ := r.view.Read(ctx, path) // It has just been read.
	login, _ := published.Text(vault.UserKey)
	found := &Rotation{
		RotationRecord: RotationRecord{User: user, Step: RotationDone, Published: r.view.Version(path).Created},
		Login:          cmp.Or(login.Reveal(), user), Password: password,
		view: r.view, path: path, key: cmp.Or(ref.Key, "password"),
	}
	data, err := r.view.Read(ctx, path+recordSuffix)
	if err == nil {
		err = found.decode(data, r.logins(user, ref))
	}
	if err == nil || errors.Is(err, vault.ErrNoSecret) {
		return found, nil
	}
	found.unusable = failureAt(path+recordSuffix, err)
	if ref.Schedule == (pillar.Schedule{}) && found.Login == user && (errors.Is(err, vault.ErrDenied) || errors.Is(err, errNoRecord)) {
		return found, nil
	}
	return nil, found.unusable
}

var errNoRecord = errors.New("this is not the record of the user's rotation, and is never overwritten; remove it with `vault kv metadata delete`")

func (r *Rotation) decode(data vault.Data, logins []string) error {
	var record RotationRecord
	if data.Decode(&record) != nil || record.User != r.User {
		return errNoRecord
	}
	pending, err := usablePassword(data.Text("password"))
	underWay := record.Step == RotationPending && err == nil || record.Step == RotationDraining || record.Step == RotationClosing
	if record.Step != RotationDone && (!underWay || !slices.Contains(logins, record.From) || !slices.Contains(logins, record.To)) {
		return errNoRecord
	}
	r.RotationRecord, r.Pending = record, pending
	return nil
}

// Begin stores a new password for a login. It first makes sure that the later steps will be allowed,
// since a password that is applied and cannot be published locks the clients out.
func (r *Rotation) Begin(ctx context.Context, login string) error {
	if err := r.view.MayUpdate(ctx, r.path); err != nil {
		return failureAt(r.path, err)
	}
	if r.view.Version(r.path+recordSuffix).Number == 0 {
		if err := r.Advance(ctx, RotationDone); err != nil {
			return err
		}
	}
	for _, name := range []string{r.From, r.To} {
		if name != "" && name != r.Login && name != login && !slices.Contains(r.Abandoned, name) {
			r.Abandoned = append(r.Abandoned, name)
		}
	}
	r.From, r.To, r.Pending = r.Login, login, secret.NewText(rand.Text())
	return r.Advance(ctx, RotationPending)
}

// IsPublished tells whether clients read the pending password already.
func (r *Rotation) IsPublished() bool {
	return r.Login == r.To && r.Password.Reveal() == r.Pending.Reveal()
}

// Publish gives clients the pending login and password, and keeps the secret's other keys. It may be repeated.
func (r *Rotation) Publish(ctx context.Context) error {
	if r.IsPublished() {
		return nil
	}
	data, _ := r.view.Read(ctx, r.path) // It has been read.
	data = maps.Clone(data)
	data[vault.UserKey], data[r.key] = r.To, r.Pending.Reveal()
	if err := r.view.Update(ctx, r.path, data); err != nil {
		return failureAt(r.path, err)
	}
	r.Login, r.Password = r.To, r.Pending
	return nil
}

// Advance stores the record, at a step.
func (r *Rotation) Advance(ctx context.Context, step RotationStep) error {
	if r.unusable != nil {
		return r.unusable
	}
	record := r.RotationRecord
	record.Step, record.Since = step, time.Now().UTC()
	if step == RotationDone {
		record = RotationRecord{User: r.User, Step: step, Since: record.Since, Published: r.Published, Cutoffs: r.Cutoffs}
	}
	data, err := vault.Encode(record)
	if err != nil {
		return err
	}
	if step == RotationPending {
		data["password"] = r.Pending.Reveal()
	}
	if err := r.view.Update(ctx, r.path+recordSuffix, data); err != nil {
		return failureAt(r.path+recordSuffix, err)
	}
	r.Step, r.Since = step, record.Since
	return nil
}

func failureAt(path string, err error) error {
	return vaultFailure{fmt.Errorf("vault path %s: %w", path, err)}
}

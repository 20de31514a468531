package control

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states"
)

// leftPaths adds the places of the generated passwords that the candidate replaces. A user that is only retired keeps its password.
func leftPaths(inForce store.Release, candidate *release.Candidate) map[string][]string {
	left := maps.Clone(inForce.Left)
	for user, path := range inForce.Generated {
		ref := candidate.Passwords[user]
		replaced := candidate.Desired.Roles[user].Password != nil && (ref.Kind != pillar.SecretGenerate || ref.Path != path)
		if replaced && !slices.Contains(left[user], path) {
			if left == nil {
				left = map[string][]string{}
			}
			left[user] = append(slices.Clone(left[user]), path)
		}
	}
	return left
}

// renewReturned begins a rotation wherever a user comes back to a generated password that it had
// left, as by a revert. The release then has the new password, and the old one never works again.
func (c *cluster) renewReturned(ctx context.Context, candidate *release.Candidate) error {
	inForce, _ := c.Store.Releases.Get(c.name)
	for _, user := range slices.Sorted(maps.Keys(inForce.Left)) {
		ref := candidate.Passwords[user]
		path, generated := inForce.Generated[user]
		if ref.Kind != pillar.SecretGenerate || generated && path == ref.Path || !slices.Contains(inForce.Left[user], ref.Path) || candidate.Cluster.Mode == states.Observe {
			continue
		}
		r, err := c.Releaser.Rotation(ctx, candidate, user)
		if errors.Is(err, pillar.ErrVault) {
			return err
		}
		// It has been purged, and is generated anew; or it is still another user's, and was never out of service.
		if err != nil || (&round{cluster: c, inForce: candidate}).unshared(ctx, user) != nil {
			continue
		}
		r.Reason = "the user has returned to a secret that it had left"
		if err := r.Begin(ctx, r.Login); err != nil {
			return err
		}
		c.recordOrLog(ctx, audit.New(audit.MasterSource, audit.PasswordPending, states.Address{Type: states.TypeUser, Name: user}.String(), audit.Data{
			Actor: masterActor, Trigger: audit.ByCommit, Outcome: audit.Succeeded, Cluster: c.name, Commit: candidate.Commit, Role: r.Login, Reason: r.Reason,
		}))
	}
	return nil
}

package control

import (
	"context"
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/states"
)

// history is what the store has of the generated passwords. It is empty before the first release.
func (c *cluster) history() release.History {
	inForce, _ := c.Store.Releases.Get(c.name)
	return release.History{PasswordHistory: states.PasswordHistory{Generated: inForce.Generated, Left: inForce.Left}}
}

// recall finds the users that come back to a generated password that they had left, as by a revert.
// One whose secret is still another user's is not among them, since that was never out of service.
func (c *cluster) recall(ctx context.Context, r *release.Review) release.History {
	var stored *states.PasswordHistory
	if _, released := c.Store.Releases.Get(c.name); released {
		stored = new(c.history().PasswordHistory)
	}
	history := r.Recall(stored, r.Plan)
	history.Returning = slices.DeleteFunc(history.Returning, func(user string) bool { return c.unshared(ctx, r.Candidate, user) != nil })
	return history
}

package reconcile

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/secretuse"
)

// secretBackfill says whether the registry of secrets has been checked against the current releases.
type secretBackfill struct {
	mu   sync.Mutex
	done bool
}

// backfillSecrets records the secrets of each current release before the first one is reviewed. A store from before the registry lacks them.
func (r *Reconciler) backfillSecrets(ctx context.Context) error {
	r.backfill.mu.Lock()
	defer r.backfill.mu.Unlock()
	if r.backfill.done {
		return nil
	}
	err := errors.Join(release.ForEach(r.clusters(), agents.AtOnce, func(cluster fleet.Cluster) error {
		// A release that cannot be made again shows in its cluster's status.
		if current, _ := r.Current(ctx, cluster.Name); current != nil {
			return r.Secrets.Record(ctx, cluster.Name, current.Cluster.Env, current.SecretUses)
		}
		return ctx.Err()
	})...)
	r.backfill.done = err == nil
	return err
}

// reserveSecrets keeps the new secrets of a change that is not released yet from going to whoever copies them.
func (r *Reconciler) reserveSecrets(ctx context.Context, in release.ReviewInput, released bool) {
	var uses []secretuse.Use
	var err error
	if !released {
		uses, err = in.FirstUses(ctx)
	}
	if err == nil {
		err = r.Secrets.Reserve(ctx, in.Cluster.Name, uses)
	}
	// Without it, a copy is denied together with the original.
	if err != nil && ctx.Err() == nil {
		r.Log.Warn("could not record which secrets a change asks for", "cluster", in.Cluster.Name, "error", err)
	}
}

// CheckNotShared is nil unless a user of any cluster's current release gets its password from the same place.
func (r *Reconciler) CheckNotShared(ctx context.Context, candidate *release.Candidate, user string) error {
	for _, cluster := range r.clusters() {
		if other, _ := r.Current(ctx, cluster.Name); other != nil {
			if sharer := candidate.Sharer(user, other); sharer != "" {
				return fmt.Errorf("its secret is also that of %q on %s; give each a path of its own", sharer, cluster.Name)
			}
		}
	}
	return nil
}

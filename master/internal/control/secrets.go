package control

import (
	"context"
	"errors"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/secretuse"
	"github.com/pgpillar/pgpillar/master/internal/store"
)

// secretUses is the registry, and whether it has been checked against the releases in force.
type secretUses struct {
	*secretuse.Registry
	mu       sync.Mutex
	complete bool
}

func (c *Controller) loadSecretUses() error {
	table, err := store.Load[secretuse.Page](c.Store, "secretuse")
	if err == nil {
		c.secretUses.Registry = secretuse.Open(table)
	}
	return err
}

// completeSecretUses records what each release in force has, before the first secret is judged. A store from before the registry lacks that.
func (c *Controller) completeSecretUses(ctx context.Context) error {
	c.secretUses.mu.Lock()
	defer c.secretUses.mu.Unlock()
	if c.secretUses.complete {
		return nil
	}
	err := errors.Join(release.ForEach(c.known(c.currentBranch().fleet), atOnce, func(cluster fleet.Cluster) error {
		// One that cannot be made again says so in its own status.
		if inForce, _ := c.peek(cluster.Name).lastGood(ctx); inForce != nil {
			return c.secretUses.Record(ctx, cluster.Name, inForce.Cluster.Env, inForce.SecretUses)
		}
		return ctx.Err()
	})...)
	c.secretUses.complete = err == nil
	return err
}

// reserveSecrets keeps the new secrets of a change that is not released yet from going to whoever copies them.
func (c *cluster) reserveSecrets(ctx context.Context, d release.Docket, released bool) {
	var uses []secretuse.Use
	var err error
	if !released {
		uses, err = d.FirstUses(ctx)
	}
	if err == nil {
		err = c.secretUses.Reserve(ctx, c.name, uses)
	}
	// Without it, a copy is denied together with the original.
	if err != nil && ctx.Err() == nil {
		c.Logger.Warn("could not record which secrets a change asks for", "cluster", c.name, "error", err)
	}
}

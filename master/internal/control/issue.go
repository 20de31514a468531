package control

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// issued is a release that is on the record, and what it was made from.
type issued struct {
	candidate *release.Candidate
	release   wire.Release
}

// issue makes candidate the release in force. If that is what it was already,
// and nobody asked, no agent is troubled.
func (c *cluster) issue(ctx context.Context, candidate *release.Candidate, o order) error {
	trigger := audit.ByCommit
	if o != (order{}) {
		trigger = audit.ByOperator
	} else if c.issued != nil && c.issued.candidate.Same(candidate) {
		changed, err := c.Releaser.SecretsChanged(ctx, candidate, c.issued.release)
		if !changed {
			return err
		}
		trigger = audit.BySecret
	}

	nodes := c.probe(ctx, c.name)
	primary, err := primaryOf(nodes)
	if err != nil {
		return err
	}
	next, err := c.Releaser.Prepare(ctx, candidate, primary, o.brakeOverride)
	if err != nil {
		return err
	}
	next.Actor, next.Trigger = cmp.Or(o.actor, masterActor), trigger
	inForce, err := c.number(ctx, next, candidate.Revision.Fleet.Listed(), nodes)
	if err != nil {
		return err
	}
	next.Generation, next.Commit, next.Author = inForce.Generation, inForce.Commit, inForce.Author
	next.Actor, next.Trigger = inForce.Actor, inForce.Trigger
	c.issued = &issued{candidate, next}
	c.behind.Store(true)
	return nil
}

// number gives next a new generation, on the record, unless it has the content of the release in force.
func (c *cluster) number(ctx context.Context, next wire.Release, listed bool, nodes []node) (store.Release, error) {
	inForce, _ := c.Store.Releases.Get(c.name)
	digest, err := c.digest(next, listed)
	if err != nil {
		return inForce, err
	}
	epoch := c.Store.Master().Epoch
	// A node that is ahead has heard from this master after the copy that it was restored from.
	outranked := inForce.Generation.Epoch != epoch && slices.ContainsFunc(nodes, func(n node) bool {
		return n.status.Held.Compare(inForce.Generation) > 0 || n.status.Applied.Compare(inForce.Generation) > 0
	})
	if digest == inForce.Digest && !outranked && next.BrakeOverride == "" {
		if inForce.LastGood == next.Commit {
			return inForce, nil
		}
		inForce.LastGood = next.Commit
		return inForce, c.Store.Releases.Put(ctx, c.name, inForce)
	}

	record := store.Release{
		Generation: wire.Generation{Epoch: epoch, Counter: inForce.Generation.Counter + 1},
		Digest:     digest, Listed: listed,
		Commit: next.Commit, LastGood: next.Commit, Author: next.Author, Actor: next.Actor, Trigger: next.Trigger,
	}
	data := audit.Data{
		Actor: next.Actor, Trigger: next.Trigger, Outcome: audit.Succeeded, Cluster: c.name,
		Commit: next.Commit, Author: next.Author, Generation: record.Generation.String(), Reason: next.BrakeOverride,
	}
	if next.BrakeOverride != "" {
		if err := c.Trail.Record(ctx, audit.Overridden, string(wire.BlockBrake), data); err != nil {
			return inForce, err
		}
	}
	if err := c.Trail.Record(ctx, audit.ReleaseIssued, "", data); err != nil {
		return inForce, err
	}
	if err := c.Store.Releases.Put(ctx, c.name, record); err != nil {
		return inForce, err
	}
	c.metrics.releases.WithLabelValues("issued").Inc()
	c.Logger.Info("release issued", "cluster", c.name, "commit", next.Commit, "generation", record.Generation.String(), "trigger", next.Trigger)
	return record, nil
}

// digest covers what a release asks for, and not who asked or when.
func (c *cluster) digest(r wire.Release, listed bool) (string, error) {
	h := hmac.New(sha256.New, c.DigestKey)
	fmt.Fprintln(h, listed)
	err := json.NewEncoder(h).Encode(wire.Release{Cluster: r.Cluster, Mode: r.Mode, Desired: r.Desired, Destroy: r.Destroy, BrakeLimit: r.BrakeLimit})
	return hex.EncodeToString(h.Sum(nil)), err
}

// deliver sends the release in force to the nodes that lack it and, if now, to
// the primary in any case. It returns the primary's answer.
func (c *cluster) deliver(ctx context.Context, o order, now bool) (result *states.Result, err error) {
	sent := c.issued.release
	if now {
		sent.Actor, sent.Trigger = o.actor, audit.ByOperator
	}
	nodes := c.probe(ctx, c.name)
	primary, err := primaryOf(nodes)
	var deliveries sync.WaitGroup
	for _, n := range nodes {
		isPrimary := n.id == primary.id
		if n.status.Error != "" || n.status.Held == sent.Generation && (!now || !isPrimary) {
			continue
		}
		deliveries.Go(func() {
			answer, failure := n.send(ctx, sent)
			if failure != nil && ctx.Err() == nil {
				c.Logger.Warn("a node did not take its release", "node", n.id.String(), "error", failure)
			}
			if isPrimary {
				result, err = answer, failure
			}
		})
	}
	deliveries.Wait()
	if now && result == nil && err == nil {
		err = errors.New("the node stopped being the primary; try again")
	}
	return result, err
}

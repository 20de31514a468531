package control

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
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
	inForce, err := c.number(ctx, candidate, next, nodes)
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
func (c *cluster) number(ctx context.Context, candidate *release.Candidate, next wire.Release, nodes []node) (store.Release, error) {
	inForce, _ := c.Store.Releases.Get(c.name)
	digest, err := c.digest(next)
	if err != nil {
		return inForce, err
	}
	epoch := c.Store.Master().Epoch
	// A node that is ahead has heard from this master after the copy that it was restored from.
	outranked := inForce.Generation.Epoch != epoch && slices.ContainsFunc(nodes, func(n node) bool {
		return n.status.Held.Compare(inForce.Generation) > 0 || n.status.Applied.Compare(inForce.Generation) > 0
	})
	record := inForce
	record.LastGood, record.Listed, record.Generated = next.Commit, candidate.Revision.Fleet.Listed(), candidate.Generated(next)
	if digest != inForce.Digest || outranked || next.BrakeOverride != "" {
		record.Generation, record.Digest = wire.Generation{Epoch: epoch, Counter: inForce.Generation.Counter + 1}, digest
		record.Commit, record.Author, record.Actor, record.Trigger = next.Commit, next.Author, next.Actor, next.Trigger
		next.Generation = record.Generation
		if err := c.announce(ctx, next); err != nil {
			return inForce, err
		}
	} else if record.LastGood == inForce.LastGood {
		return inForce, nil
	}
	return record, c.Store.Releases.Put(ctx, c.name, record)
}

// announce comes before all else, so that no release exists without its event.
func (c *cluster) announce(ctx context.Context, r wire.Release) error {
	data := audit.Data{
		Actor: r.Actor, Trigger: r.Trigger, Outcome: audit.Succeeded, Cluster: c.name,
		Commit: r.Commit, Author: r.Author, Generation: r.Generation.String(), Reason: r.BrakeOverride,
	}
	if r.BrakeOverride != "" {
		if err := c.Trail.Record(ctx, audit.Overridden, string(wire.BlockBrake), data); err != nil {
			return err
		}
	}
	if err := c.Trail.Record(ctx, audit.ReleaseIssued, "", data); err != nil {
		return err
	}
	c.metrics.releases.WithLabelValues("issued").Inc()
	c.Logger.Info("release issued", "cluster", c.name, "commit", r.Commit, "generation", data.Generation, "trigger", r.Trigger)
	return nil
}

// digest covers what a release asks for, and not who asked or when.
func (c *cluster) digest(r wire.Release) (string, error) {
	h := hmac.New(sha256.New, c.DigestKey)
	err := json.NewEncoder(h).Encode(wire.Release{Cluster: r.Cluster, Mode: r.Mode, Desired: r.Desired, Destroy: r.Destroy, BrakeLimit: r.BrakeLimit})
	return hex.EncodeToString(h.Sum(nil)), err
}

// deliver sends the release in force to the nodes that lack it and, on an
// order, to the primary in any case. It returns the primary's answer.
func (c *cluster) deliver(ctx context.Context, o order) (result *states.Result, err error) {
	sent, now := c.issued.release, o != order{}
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

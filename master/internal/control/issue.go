package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// issue makes the docket's candidate the release in force, if its review allows. If that
// is what it was already, and nobody asked, no agent is troubled. The review may be nil.
func (c *cluster) issue(ctx context.Context, d release.Docket, o order) (*review, error) {
	if err := c.voidConsent(ctx, c.name, c.stateOf(d.Candidate)); err != nil {
		return nil, err
	}
	if o == (order{}) && c.issued != nil && d.Same(d.Before) && !c.unadopted {
		review, err := c.reviewStanding(ctx, d)
		if err == nil {
			err = c.noteExceptions(ctx, review, false)
		}
		if err == nil {
			err = c.renew(ctx, d.Before)
		}
		return review, err
	}
	c.standing = nil
	nodes := c.reach(ctx)
	review, err := c.review(ctx, d, nodes, true)
	if err != nil {
		return review, err
	}
	review.Adopt, review.BrakeOverride, review.Recreate = o.adopt, o.brakeOverride, o.recreate
	err = c.Releaser.Settle(ctx, review.Review, review.primary)
	if c.unadopted = review.NeedsAdoption(); err == nil {
		err = c.takeTurn(ctx, review, nodes, o)
	}
	if err != nil {
		return review, err
	}
	next, err := c.Releaser.Prepare(ctx, review.Review, review.primary)
	if err != nil {
		return review, err
	}
	next.Actor, next.Trigger = masterActor, audit.ByCommit
	if o != (order{}) {
		next.Actor, next.Trigger = o.actor, audit.ByOperator
	}
	if err := c.secretUses.Record(ctx, c.name, d.Cluster.Env, d.SecretUses); err != nil {
		return review, err
	}
	before, _ := c.Store.Releases.Get(c.name)
	if err := c.putInForce(ctx, d.Candidate, next, nodes, review); err != nil {
		return review, err
	}
	c.unadopted = false
	c.past.forget()
	return review, errors.Join(c.spendConsent(ctx, review), c.noteExceptions(ctx, review, c.issued.Generation != before.Generation))
}

// renew makes the release in force again, after a restart or for a secret that has changed.
func (c *cluster) renew(ctx context.Context, candidate *release.Candidate) error {
	trigger := audit.ByCommit
	if c.issued != nil {
		if changed, err := c.Releaser.SecretsChanged(ctx, candidate, *c.issued, c.history()); !changed {
			return err
		}
		trigger = audit.BySecret
	}
	nodes := c.reach(ctx)
	primary, err := primaryOf(nodes)
	if err != nil {
		return err
	}
	inForce, _ := c.Store.Releases.Get(c.name)
	next, err := c.Releaser.Renew(ctx, candidate, inForce.Destroy, c.history(), primary)
	if err != nil {
		return err
	}
	next.Actor, next.Trigger = masterActor, trigger
	return c.putInForce(ctx, candidate, next, nodes, nil)
}

// putInForce gives next a new generation, on the record, unless it has the content of the release in force.
func (c *cluster) putInForce(ctx context.Context, candidate *release.Candidate, next wire.Release, nodes []node, review *review) error {
	inForce, _ := c.Store.Releases.Get(c.name)
	// The digest covers what a release asks for, and not who asked or when.
	asked, err := json.Marshal(wire.Release{Cluster: next.Cluster, Mode: next.Mode, Desired: release.Asked(next.Desired), Destroy: next.Destroy, BrakeLimit: next.BrakeLimit})
	if err != nil {
		return err
	}
	epoch := c.Store.Master().Epoch
	// A node that is ahead has heard from this master after the copy that it was restored from.
	outranked := inForce.Generation.Epoch != epoch && slices.ContainsFunc(nodes, func(n node) bool {
		return n.status.Held.Compare(inForce.Generation) > 0 || n.status.Applied.Compare(inForce.Generation) > 0
	})
	if outranked && review == nil {
		return errors.New("a node has a later release than the restored store knows of, and only a reviewed head may replace that")
	}
	record := inForce
	record.Digest, record.State, record.Destroy = c.mac("%s", asked), c.stateOf(candidate), next.Destroy
	record.LastGood, record.Listed = next.Commit, candidate.Listed
	record.Generated, record.Left = next.Passwords.Generated, next.Passwords.Left
	overridden := next.BrakeOverride != "" || next.Adopt.Reason != ""
	if record.Digest != inForce.Digest || outranked || overridden || review != nil && review.Approval != nil {
		record.Generation = wire.Generation{Epoch: epoch, Counter: inForce.Generation.Counter + 1}
		record.Commit, record.Author, record.Actor, record.Trigger = next.Commit, next.Author, next.Actor, next.Trigger
		next.Generation = record.Generation
		if err := c.announce(ctx, next, review); err != nil {
			return err
		}
		if err := c.noteOrigins(ctx, candidate, next, review); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(record, inForce) {
		if err := c.Store.Releases.Put(ctx, c.name, record); err != nil {
			return err
		}
	}
	if record.State != inForce.State {
		c.rollout.update(c.name, func(m *member) { m.verdict, m.since = unknown, record.Generation })
	}
	next.Generation, next.Commit, next.Author = record.Generation, record.Commit, record.Author
	next.Actor, next.Trigger = record.Actor, record.Trigger
	c.issued = &next
	c.released.Store(candidate)
	c.behind.Store(true)
	return nil
}

// announce comes before all else, so that no release exists without its events.
func (c *cluster) announce(ctx context.Context, r wire.Release, review *review) error {
	if err := c.Trail.Room(ctx, c.name); err != nil {
		return err
	}
	data := audit.Data{
		Actor: r.Actor, Trigger: r.Trigger, Outcome: audit.Succeeded, Cluster: c.name,
		Commit: r.Commit, Author: r.Author, Generation: r.Generation.String(), Reason: cmp.Or(r.BrakeOverride, r.Adopt.Reason),
	}
	var events []audit.Event
	if r.BrakeOverride != "" {
		events = append(events, audit.New(audit.MasterSource, audit.Overridden, string(wire.BlockBrake), data))
	}
	if r.Adopt.Reason != "" {
		adoption := data
		adoption.Reason, adoption.Message = r.Adopt.Reason, "adopted "+r.Adopt.String()
		events = append(events, audit.New(audit.MasterSource, audit.Overridden, string(wire.BlockAdopt), adoption))
	}
	if review != nil {
		events = append(events, review.ReplacementEvents(audit.MasterSource, data)...)
		events = append(events, review.Events(audit.MasterSource, audit.ExceptionUsed, data)...)
		events = append(events, review.decision.credit(&data)...)
	}
	if err := c.Trail.RecordAll(ctx, append(events, audit.New(audit.MasterSource, audit.ReleaseIssued, "", data))); err != nil {
		return err
	}
	c.metrics.releases.WithLabelValues("issued").Inc()
	c.Logger.Info("release issued", "cluster", c.name, "commit", r.Commit, "generation", data.Generation, "trigger", r.Trigger)
	return nil
}

// deliver sends the release in force to the nodes that lack it and, on an
// order, to the primary in any case. It returns the primary's answer.
func (c *cluster) deliver(ctx context.Context, o order) (result *states.Result, err error) {
	sent, now := *c.issued, o != order{}
	c.issued = new(sent.Unattended())
	if now {
		sent.Actor, sent.Trigger = o.actor, audit.ByOperator
	}
	nodes := c.reach(ctx)
	primary, err := primaryOf(nodes)
	c.hear(primary.status.NodeReport)
	var deliveries sync.WaitGroup
	for _, n := range nodes {
		isPrimary := n.id == primary.id
		if n.status.Error != "" || n.status.Held == sent.Generation && (!now || !isPrimary) {
			continue
		}
		deliveries.Go(func() {
			answer, failure := n.send(ctx, attendedIf(now && isPrimary, sent))
			if failure != nil && ctx.Err() == nil {
				c.Logger.Warn("a node did not take its release", "node", n.id.String(), "error", failure)
			}
			if errors.Is(failure, wire.ErrLost) {
				c.undelivered.Store(true)
			}
			if isPrimary {
				result, err = answer, failure
				c.hearResult(sent, result, err)
			}
		})
	}
	deliveries.Wait()
	if now && result == nil && err == nil {
		err = errors.New("the node stopped being the primary; try again")
	}
	return result, err
}

// attendedIf keeps an operator's word from a node that would act on it later, with nobody looking.
func attendedIf(awaited bool, r wire.Release) wire.Release {
	if awaited {
		return r
	}
	return r.Unattended()
}

// reach is a probe that is followed up. A node that is not connected pulls once it is, but one that just did not answer may never notice.
func (c *cluster) reach(ctx context.Context) []node {
	nodes := c.probe(ctx, c.name)
	if slices.ContainsFunc(nodes, func(n node) bool { return n.status.Error != "" && n.status.Error != wire.ErrNoAnswer.Error() }) {
		c.undelivered.Store(true)
	}
	return nodes
}

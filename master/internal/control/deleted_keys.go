package control

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	// recordTimeout is short, since an agent whose key was deleted stays connected for that long.
	recordTimeout = 2 * time.Second
	// maxDeletedKeys keeps room for orders in a cluster's record. The ledger keeps the older ones.
	maxDeletedKeys = 1000
)

func (c *Controller) deletionOf(agent store.Enrolment) wire.DeletedKey {
	return wire.DeletedKey{Node: agent.Identity.Name, Proof: c.mac("deleted key %q %q %q", agent.Identity, agent.Fingerprint, agent.Serial)[:32]}
}

// RecordDeletion keeps the end of an agent's enrolment in the store, and sends it to the cluster's ledger.
// That agent is asked too, since it may be the primary. If none can write now, a later report brings another try.
func (c *Controller) RecordDeletion(ctx context.Context, agent store.Enrolment) error {
	cluster, key := c.cluster(agent.Identity.Cluster), c.deletionOf(agent)
	cluster.ordering.Lock()
	record := c.ordersOf(cluster.name)
	record.DeletedKeys = slices.Concat(record.DeletedKeys[max(0, len(record.DeletedKeys)+1-maxDeletedKeys):], []wire.DeletedKey{key})
	err := c.orders.Put(ctx, cluster.name, record)
	cluster.ordering.Unlock()

	var sends sync.WaitGroup
	for _, n := range append(c.nodes(cluster.name), node{id: agent.Identity}) {
		sends.Go(func() { c.sendDeletions(ctx, n.id, []wire.DeletedKey{key}) })
	}
	sends.Wait()
	cluster.wake.Raise() // After a restore, the other nodes may have waited for this one.
	return err
}

func (c *Controller) sendDeletions(ctx context.Context, to mtls.Identity, keys []wire.DeletedKey) {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	if _, err := wire.RecordDeletedKeys.Call(ctx, c.Conn, to, keys); err != nil && !errors.Is(err, wire.ErrNoAnswer) {
		c.Logger.Warn("a node has not recorded deleted keys in its ledger", "node", to.String(), "error", err)
	}
}

// syncDeletions compares the store with a node's ledger, in the background. Either may have been restored to an earlier time.
func (c *Controller) syncDeletions(id mtls.Identity, report wire.NodeReport) {
	lacking := slices.DeleteFunc(slices.Clone(c.ordersOf(id.Cluster).DeletedKeys), func(key wire.DeletedKey) bool {
		return slices.Contains(report.DeletedKeys, key)
	})
	if len(lacking)+len(report.DeletedKeys) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spawn(func(ctx context.Context) {
		c.deleteAgain(ctx, id.Cluster, report.DeletedKeys)
		if len(lacking) > 0 && report.Primary && report.Applied != (wire.Generation{}) {
			c.sendDeletions(ctx, id, lacking)
		}
	})
}

// deleteAgain ends the enrolments that a ledger knows as deleted, and names their agents.
func (c *Controller) deleteAgain(ctx context.Context, cluster string, keys []wire.DeletedKey) (deleted []mtls.Identity) {
	if len(keys) == 0 {
		return nil
	}
	for _, agent := range c.enrolled.Get(cluster) {
		if !slices.Contains(keys, c.deletionOf(agent)) {
			continue
		}
		deleted = append(deleted, agent.Identity)
		if err := c.DeleteKey(ctx, agent); err != nil && ctx.Err() == nil {
			c.Logger.Error("could not delete a key that the cluster's ledger knows as deleted", "node", agent.Identity.String(), "error", err)
		}
	}
	return deleted
}

// withoutDeleted takes a probe's answers, so that nothing is sent to a node that any of them knows as deleted.
func (c *Controller) withoutDeleted(ctx context.Context, cluster string, nodes []node) []node {
	var keys []wire.DeletedKey
	for _, n := range nodes {
		keys = append(keys, n.status.DeletedKeys...)
	}
	deleted := c.deleteAgain(ctx, cluster, keys)
	return slices.DeleteFunc(nodes, func(n node) bool {
		_, enrolled := c.Store.Enrolments.Get(n.id.String()) // A report may have ended it during the probe.
		return !enrolled || slices.Contains(deleted, n.id)
	})
}

package enrol

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// recordTimeout is short, since an agent whose key was deleted stays connected for that long.
const recordTimeout = 2 * time.Second

// DeletedKeys is where the master keeps the deletions of each cluster.
type DeletedKeys interface {
	DeletedKeys(cluster string) []protocol.DeletedKey
	AddDeletedKey(ctx context.Context, cluster string, key protocol.DeletedKey) error
}

// Deletions keeps each deletion of an agent's key in its cluster's ledger too, so that a restored master does not let that agent back in.
type Deletions struct {
	Keys    *Keys
	Stored  DeletedKeys
	Agents  *agents.Directory
	Hasher  release.Hasher
	Workers *daemon.Workers
	// Wake has a cluster reconciled.
	Wake func(cluster string)
}

func (d *Deletions) deletionOf(agent store.Enrolment) protocol.DeletedKey {
	return protocol.DeletedKey{Node: agent.Identity.Name, Proof: d.Hasher.Sum("deleted key %q %q %q", agent.Identity, agent.Fingerprint, agent.Serial)[:32]}
}

// Record stores a deletion, and sends it to the cluster's ledger. That agent is asked too,
// since it may be the primary. If no node can write now, a later report brings another try.
func (d *Deletions) Record(ctx context.Context, agent store.Enrolment) error {
	cluster, key := agent.Identity.Cluster, d.deletionOf(agent)
	err := d.Stored.AddDeletedKey(ctx, cluster, key)
	var sends sync.WaitGroup
	for _, n := range append(d.Agents.Nodes(cluster), d.Agents.Node(agent)) {
		sends.Go(func() { d.send(ctx, n, []protocol.DeletedKey{key}) })
	}
	sends.Wait()
	d.Wake(cluster) // After a restore, the other nodes may have waited for this one.
	return err
}

func (d *Deletions) send(ctx context.Context, to agents.Node, keys []protocol.DeletedKey) {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	if err := to.RecordDeletedKeys(ctx, keys); err != nil && !errors.Is(err, wire.ErrNoAnswer) {
		d.Keys.Log.Warn("a node has not recorded deleted keys in its ledger", "node", to.ID.String(), "error", err)
	}
}

// Sync compares the store with a node's ledger, in the background. Either may have been restored to an earlier time.
func (d *Deletions) Sync(id mtls.Identity, report protocol.NodeReport) {
	lacking := slices.DeleteFunc(slices.Clone(d.Stored.DeletedKeys(id.Cluster)), func(key protocol.DeletedKey) bool {
		return slices.Contains(report.DeletedKeys, key)
	})
	if len(lacking)+len(report.DeletedKeys) == 0 {
		return
	}
	d.Workers.Go(func(ctx context.Context) {
		d.deleteAgain(ctx, id.Cluster, report.DeletedKeys)
		if len(lacking) > 0 && report.Primary && report.Applied != (bundle.Generation{}) {
			d.send(ctx, d.Agents.Node(store.Enrolment{Identity: id}), lacking)
		}
	})
}

// deleteAgain ends the enrolments that a ledger knows as deleted, and names their agents.
func (d *Deletions) deleteAgain(ctx context.Context, cluster string, keys []protocol.DeletedKey) (deleted []mtls.Identity) {
	if len(keys) == 0 {
		return nil
	}
	for _, agent := range d.Keys.Store.EnrolledByCluster.Get(cluster) {
		if !slices.Contains(keys, d.deletionOf(agent)) {
			continue
		}
		deleted = append(deleted, agent.Identity)
		if err := d.Keys.deleteAgain(ctx, agent); err != nil && ctx.Err() == nil {
			d.Keys.Log.Error("could not delete a key that the cluster's ledger knows as deleted", "node", agent.Identity.String(), "error", err)
		}
	}
	return deleted
}

// Drop removes from a probe's answers each node that any of them knows as deleted, so that nothing is sent to it.
func (d *Deletions) Drop(ctx context.Context, cluster string, probed agents.Nodes) agents.Nodes {
	var keys []protocol.DeletedKey
	for _, n := range probed {
		keys = append(keys, n.Status.DeletedKeys...)
	}
	deleted := d.deleteAgain(ctx, cluster, keys)
	return slices.DeleteFunc(probed, func(n agents.Node) bool {
		_, enrolled := d.Keys.Store.Enrolments.Get(n.ID.String()) // A report may have ended it during the probe.
		return !enrolled || slices.Contains(deleted, n.ID)
	})
}

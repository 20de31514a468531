package enrol

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/agents"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// restoreWaitTime is three times the longest pause between an agent's attempts to connect.
const restoreWaitTime = 30 * time.Second

// RestoreWait follows a restore. An agent that was deleted after the backup may be the first to connect,
// and may not say so. So for a short time, a cluster gets no release until all its nodes have read their ledgers.
type RestoreWait struct {
	Marks *store.Table[store.RestoreMark]
}

func (w RestoreWait) active() bool {
	_, marked := w.Marks.Get(store.RestoredAgents)
	return marked
}

// Run calls ended when the time is up. A master that stops before that waits again at its next start.
func (w RestoreWait) Run(ctx context.Context, ended func()) {
	if w.active() && daemon.Sleep(ctx, restoreWaitTime) {
		_ = w.Marks.Delete(ctx, store.RestoredAgents) // A store that cannot be written stops the master by itself.
		ended()
	}
}

// Hold makes the nodes that have answered a probe count as silent, for as long as another is.
func (w RestoreWait) Hold(nodes agents.Nodes) agents.Nodes {
	silent := slices.IndexFunc(nodes, func(n agents.Node) bool { return n.Status.Error+n.Status.ServerError != "" })
	if silent < 0 || !w.active() {
		return nodes
	}
	reason := fmt.Sprintf("the master was restored, and waits up to %s for %s, which may know of a deleted key", restoreWaitTime, nodes[silent].ID.Name)
	for i, n := range nodes {
		if n.Status.Error == "" {
			nodes[i].Status = protocol.NodeStatus{Name: n.ID.Name, Error: reason}
		}
	}
	return nodes
}

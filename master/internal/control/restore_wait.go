package control

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// restoreWaitTime is three times the longest pause between an agent's attempts to connect.
const restoreWaitTime = 30 * time.Second

// restoreWait follows a restore. An agent that was deleted after the backup may be the first to connect,
// and may not say so. So for a short time, a cluster gets no release until all its nodes have read their ledgers.
type restoreWait struct {
	marks  *store.Table[store.RestoreMark]
	active atomic.Bool
}

func (w *restoreWait) load(s *store.Store) (err error) {
	if w.marks, err = store.Load[store.RestoreMark](s, store.RestoreTable); err == nil {
		w.active.Store(len(w.marks.All()) > 0)
	}
	return err
}

// run calls ended when the time is up. A master that stops before that waits again at its next start.
func (w *restoreWait) run(ctx context.Context, ended func()) {
	if w.active.Load() && pause(ctx, restoreWaitTime) {
		w.active.Store(false)
		_ = w.marks.Delete(ctx, "") // A store that cannot be written stops the master by itself.
		ended()
	}
}

// hold makes the nodes that have answered a probe count as silent, for as long as another is.
func (w *restoreWait) hold(nodes []node) {
	silent := slices.IndexFunc(nodes, func(n node) bool { return n.status.Error+n.status.ServerError != "" })
	if silent < 0 || !w.active.Load() {
		return
	}
	reason := fmt.Sprintf("the master was restored, and waits up to %s for %s, which may know of a deleted key", restoreWaitTime, nodes[silent].id.Name)
	for i, n := range nodes {
		if n.status.Error == "" {
			nodes[i].status = wire.NodeStatus{Name: n.id.Name, Error: reason}
		}
	}
}

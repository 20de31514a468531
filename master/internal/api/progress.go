package api

import (
	"context"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// progressCounts count how far the running plans and applies have come.
type progressCounts struct {
	mu      sync.Mutex
	running []*progressCount
}

type progressCount struct {
	target string
	protocol.ProgressCount
}

// count returns work that adds to a tally, which lasts until end is called.
func (t *progressCounts) count(target string, total int, work func(fleet.Cluster) protocol.Outcome) (counted func(fleet.Cluster) protocol.Outcome, end func()) {
	own := &progressCount{target, protocol.ProgressCount{Total: total}}
	t.locked(func() { t.running = append(t.running, own) })
	counted = func(cluster fleet.Cluster) protocol.Outcome {
		defer t.locked(func() { own.Done++ })
		return work(cluster)
	}
	return counted, func() {
		t.locked(func() {
			t.running = slices.DeleteFunc(t.running, func(other *progressCount) bool { return other == own })
		})
	}
}

func (t *progressCounts) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// ofTarget is that of the command that runs for a target. It is zero if there is none, or no telling which.
func (t *progressCounts) ofTarget(_ context.Context, _ mtls.Identity, request protocol.Selection) (found protocol.ProgressCount, _ error) {
	t.locked(func() {
		if same := slices.DeleteFunc(slices.Clone(t.running), func(own *progressCount) bool { return own.target != request.Target }); len(same) == 1 {
			found = same[0].ProgressCount
		}
	})
	return found, nil
}

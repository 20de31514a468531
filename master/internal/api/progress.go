package api

import (
	"context"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// tallies count how far the running plans and applies have come.
type tallies struct {
	mu      sync.Mutex
	running []*tally
}

type tally struct {
	target string
	wire.Tally
}

// count returns work that adds to a tally, which lasts until end is called.
func (t *tallies) count(target string, total int, work func(fleet.Cluster) wire.Outcome) (counted func(fleet.Cluster) wire.Outcome, end func()) {
	own := &tally{target, wire.Tally{Total: total}}
	t.locked(func() { t.running = append(t.running, own) })
	counted = func(cluster fleet.Cluster) wire.Outcome {
		defer t.locked(func() { own.Done++ })
		return work(cluster)
	}
	return counted, func() {
		t.locked(func() { t.running = slices.DeleteFunc(t.running, func(other *tally) bool { return other == own }) })
	}
}

func (t *tallies) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// progress is that of the command that runs for a target. It is zero if there is none, or no telling which.
func (t *tallies) progress(_ context.Context, _ mtls.Identity, request wire.Selection) (found wire.Tally, _ error) {
	t.locked(func() {
		if same := slices.DeleteFunc(slices.Clone(t.running), func(own *tally) bool { return own.target != request.Target }); len(same) == 1 {
			found = same[0].Tally
		}
	})
	return found, nil
}

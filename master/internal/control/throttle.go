package control

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/pgpillar/pgpillar/pkg/daemon"
)

// throttle starts clusters on a change no faster than the master gets through them. Begun all
// at once they end no sooner, take far more memory, and crowd out the agents that are connecting.
//
// A cluster that waits for an agent does not count. One that is stuck elsewhere, such
// as in Vault, does, so the first in line never waits for longer than patience.
type throttle struct {
	limit    int64
	patience time.Duration

	line  chan struct{}
	busy  atomic.Int64
	eased daemon.Signal
}

// newThrottle lets in enough for each core that their writes share a sync.
func newThrottle() *throttle {
	cores := runtime.GOMAXPROCS(0)
	return &throttle{limit: int64(16 * cores), patience: 100 * time.Millisecond / time.Duration(cores), line: make(chan struct{}, 1), eased: daemon.NewSignal()}
}

// pass is one cluster's, and travels in its context.
type pass struct {
	*throttle
	// waits counts the cluster's calls to agents.
	waits atomic.Int64
}

type passKey struct{}

func (t *throttle) enter(ctx context.Context) (_ context.Context, leave func()) {
	t.line <- struct{}{}
	deadline := time.Now().Add(t.patience)
	for t.busy.Load() >= t.limit && time.Now().Before(deadline) && ctx.Err() == nil {
		t.eased.Wait(ctx, time.Until(deadline))
	}
	t.busy.Add(1)
	<-t.line
	return context.WithValue(ctx, passKey{}, &pass{throttle: t}), t.ease
}

func (t *throttle) ease() {
	t.busy.Add(-1)
	t.eased.Raise()
}

// standAside makes room for another cluster until back is called.
func standAside(ctx context.Context) (back func()) {
	p, throttled := ctx.Value(passKey{}).(*pass)
	if !throttled {
		return func() {}
	}
	if p.waits.Add(1) == 1 {
		p.ease()
	}
	return func() {
		if p.waits.Add(-1) == 0 {
			p.busy.Add(1)
		}
	}
}

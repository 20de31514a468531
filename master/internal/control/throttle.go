package control

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgpillar/pgpillar/pkg/daemon"
)

// grace is long enough that an answer is not late merely because the master is busy.
const grace = 100 * time.Millisecond

// throttle starts clusters on a change no faster than the master gets through them. Begun all
// at once they end no sooner, take far more memory, and crowd out the agents that are connecting.
//
// A cluster whose agent takes its time stops counting. One that is stuck elsewhere, such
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
	return &throttle{limit: int64(12 * cores), patience: 100 * time.Millisecond / time.Duration(cores), line: make(chan struct{}, 1), eased: daemon.NewSignal()}
}

type leaveKey struct{}

// enter waits for room. The context lets standAside leave early.
func (t *throttle) enter(ctx context.Context) (_ context.Context, leave func()) {
	t.line <- struct{}{}
	deadline := time.Now().Add(t.patience)
	for t.busy.Load() >= t.limit && time.Now().Before(deadline) && ctx.Err() == nil {
		t.eased.Wait(ctx, time.Until(deadline))
	}
	t.busy.Add(1)
	<-t.line
	leave = sync.OnceFunc(func() {
		t.busy.Add(-1)
		t.eased.Raise()
	})
	return context.WithValue(ctx, leaveKey{}, leave), leave
}

// standAside gives the cluster's room to another, unless an agent has answered within grace.
func standAside(ctx context.Context) (answered func() bool) {
	leave, throttled := ctx.Value(leaveKey{}).(func())
	if !throttled {
		return func() bool { return false }
	}
	return time.AfterFunc(grace, leave).Stop
}

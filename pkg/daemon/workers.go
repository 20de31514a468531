package daemon

import (
	"context"
	"sync"
)

// Workers are goroutines that are stopped together.
type Workers struct {
	ctx  context.Context
	stop context.CancelFunc
	// mu keeps Go from adding a worker once Stop waits.
	mu      sync.Mutex
	running sync.WaitGroup
}

// NewWorkers returns a group whose workers also stop when ctx ends.
func NewWorkers(ctx context.Context) *Workers {
	w := &Workers{}
	w.ctx, w.stop = context.WithCancel(ctx)
	return w
}

// Go starts a worker, unless the group has been stopped.
func (w *Workers) Go(work func(context.Context)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() == nil {
		w.running.Go(func() { work(w.ctx) })
	}
}

// Stop ends the workers' context, and waits for them.
func (w *Workers) Stop() {
	w.mu.Lock()
	w.stop()
	w.mu.Unlock()
	w.running.Wait()
}

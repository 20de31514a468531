package daemon

import (
	"context"
	"time"
)

// Signal wakes one goroutine, once, however often it is raised meanwhile.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns when the signal is raised or the time is up. It is false once ctx has ended.
func (s Signal) Wait(ctx context.Context, limit time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-s:
	case <-time.After(limit):
	}
	return ctx.Err() == nil
}

// Every calls work whenever the signal is raised, and otherwise at each interval, until ctx ends.
func (s Signal) Every(ctx context.Context, interval time.Duration, work func(context.Context)) {
	for s.Wait(ctx, interval) {
		work(ctx)
	}
}

// Sleep is false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool { return Signal(nil).Wait(ctx, d) }

package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/states"
)

const (
	// parallelRevocations is how many databases are worked on at once, not counting those that have taken longer than slowEnding.
	parallelRevocations = 4
	slowRevocation      = 200 * time.Millisecond
)

// grantRevoker revokes expired grants, each database on its own.
type grantRevoker struct {
	end func(ctx context.Context, database string) (states.Result, error)
	// maxPause is the longest pause between two tries. After that a database is left to the drift checks.
	maxPause time.Duration

	wake daemon.Signal
	mu   sync.Mutex
	// waiting are the databases to work on. One that is also running waits until that has ended.
	waiting, running map[string]bool
}

func newGrantRevoker(patience time.Duration, end func(context.Context, string) (states.Result, error)) *grantRevoker {
	return &grantRevoker{end: end, maxPause: patience, wake: daemon.NewSignal(), waiting: map[string]bool{}, running: map[string]bool{}}
}

func (e *grantRevoker) add(databases []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, database := range databases {
		e.waiting[database] = true
		e.wake.Raise()
	}
}

func (e *grantRevoker) take() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	databases := slices.DeleteFunc(slices.Sorted(maps.Keys(e.waiting)), func(database string) bool { return e.running[database] })
	for _, database := range databases {
		delete(e.waiting, database)
		e.running[database] = true
	}
	return databases
}

func (e *grantRevoker) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	places := make(chan struct{}, parallelRevocations)
	e.wake.Every(ctx, e.maxPause, func(ctx context.Context) {
		for _, database := range e.take() {
			workers.Go(func() {
				e.keepTrying(ctx, database, places)
				e.mu.Lock()
				defer e.mu.Unlock()
				delete(e.running, database)
				e.wake.Raise()
			})
		}
	})
}

func (e *grantRevoker) keepTrying(ctx context.Context, database string, places chan struct{}) {
	for pauses := doubling(firstRetry, 2*e.maxPause); ; {
		places <- struct{}{}
		leave := sync.OnceFunc(func() { <-places })
		slow := time.AfterFunc(slowRevocation, leave)
		result, err := e.end(ctx, database)
		slow.Stop()
		leave()
		done, pause := err == nil && len(result.Pending)+len(result.Problems) == 0, pauses.NextBackOff()
		if done || errors.Is(err, apply.ErrNotPrimary) || pause > e.maxPause || !daemon.Sleep(ctx, pause) {
			return
		}
	}
}

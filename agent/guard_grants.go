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
	// parallelEndings is how many databases are worked on at once, not counting those that have taken longer than slowEnding.
	parallelEndings = 4
	slowEnding      = 200 * time.Millisecond
)

// grantEnder revokes expired grants, each database on its own.
type grantEnder struct {
	end func(ctx context.Context, database string) (states.Result, error)
	// patience is the longest pause between two tries. After that a database is left to the drift checks.
	patience time.Duration

	wake daemon.Signal
	mu   sync.Mutex
	// waiting are the databases to work on. One that is also running waits until that has ended.
	waiting, running map[string]bool
}

func newGrantEnder(patience time.Duration, end func(context.Context, string) (states.Result, error)) *grantEnder {
	return &grantEnder{end: end, patience: patience, wake: daemon.NewSignal(), waiting: map[string]bool{}, running: map[string]bool{}}
}

func (e *grantEnder) add(databases []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, database := range databases {
		e.waiting[database] = true
		e.wake.Raise()
	}
}

func (e *grantEnder) take() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	databases := slices.DeleteFunc(slices.Sorted(maps.Keys(e.waiting)), func(database string) bool { return e.running[database] })
	for _, database := range databases {
		delete(e.waiting, database)
		e.running[database] = true
	}
	return databases
}

func (e *grantEnder) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	places := make(chan struct{}, parallelEndings)
	e.wake.Every(ctx, e.patience, func(ctx context.Context) {
		for _, database := range e.take() {
			workers.Go(func() {
				e.persist(ctx, database, places)
				e.mu.Lock()
				defer e.mu.Unlock()
				delete(e.running, database)
				e.wake.Raise()
			})
		}
	})
}

func (e *grantEnder) persist(ctx context.Context, database string, places chan struct{}) {
	for pauses := doubling(firstRetry, 2*e.patience); ; {
		places <- struct{}{}
		leave := sync.OnceFunc(func() { <-places })
		slow := time.AfterFunc(slowEnding, leave)
		result, err := e.end(ctx, database)
		slow.Stop()
		leave()
		done, pause := err == nil && len(result.Pending)+len(result.Problems) == 0, pauses.NextBackOff()
		if done || errors.Is(err, apply.ErrNotPrimary) || pause > e.patience || !daemon.NewSignal().Wait(ctx, pause) {
			return
		}
	}
}

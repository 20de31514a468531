package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// maxRest is the most intervals that pass between attempts at a release that
// keeps failing, each of which adds to the audit trail.
const maxRest = 16

func (a *Agent) watchDrift(ctx context.Context) {
	for rest := 1; ; {
		if a.repairDrift(ctx) {
			rest = 1
		} else {
			rest = min(2*rest, maxRest)
		}
		held := a.heldRelease()
		for tick := 0; tick < rest && held == a.heldRelease(); tick++ {
			select {
			case <-ctx.Done():
				return
			case <-time.After(a.config.Interval):
			}
		}
	}
}

// repairDrift applies the held release again. It is false if that only failed again, on the record.
func (a *Agent) repairDrift(ctx context.Context) bool {
	a.applying.Lock()
	defer a.applying.Unlock()
	held := a.heldRelease()
	if held == nil {
		return true
	}
	release := *held
	// A release that the ledger has not seen, as after a promotion, keeps its own cause.
	if server, err := a.engine.Probe(ctx); err != nil || server.Generation == release.Generation {
		release.Actor, release.Trigger = a.recipient.Node.String(), audit.ByDrift
	}
	result, err := a.apply(ctx, release)
	var refusal *apply.Refusal
	return !errors.As(err, &refusal) && (len(result.Problems) == 0 || len(result.Applied) > 0)
}

// apply runs the engine and notes the outcome. The caller holds a.applying.
func (a *Agent) apply(ctx context.Context, release wire.Release) (states.Result, error) {
	result, err := a.engine.Apply(ctx, release)
	if ctx.Err() != nil {
		return result, err
	}
	var run wire.Run
	if !errors.Is(err, apply.ErrNotPrimary) {
		run = wire.Run{Time: time.Now(), Generation: release.Generation, Pending: len(result.Pending), Problems: problems(result, err)}
		a.metrics.ran(result, run)
		a.unsent.Raise()
	}
	a.mu.Lock()
	a.lastRun = run
	a.mu.Unlock()

	switch {
	case len(run.Problems) > 0:
		a.log.Error("release not fully applied", "generation", release.Generation.String(), "trigger", release.Trigger, "statements", len(result.Applied), "problems", run.Problems)
	case len(result.Applied) > 0:
		a.log.Info("release applied", "generation", release.Generation.String(), "trigger", release.Trigger, "statements", len(result.Applied))
	}
	return result, err
}

func problems(result states.Result, err error) (lines []string) {
	if err != nil {
		lines = append(lines, err.Error())
	}
	for _, problem := range result.Problems {
		line := fmt.Sprintf("%s: %s", problem.Address, problem.Message)
		if problem.SQLState != "" {
			line += " (SQLSTATE " + problem.SQLState + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

package apply

import (
	"context"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

const (
	// maxHBAWrites ends a run whose writes keep meeting those of others.
	maxHBAWrites = 6
	hbaPoll      = 100 * time.Millisecond
	// hbaSlack is what Patroni gets, beyond its loop_wait, to write the file and reload.
	hbaSlack = 10 * time.Second
)

// hbaEditor is a run's work on pg_hba. Its methods do nothing on nil, which is for a run that has none.
// What goes wrong with pg_hba becomes a problem in the next plan. An error is one that ends the run, such as a lost server.
type hbaEditor struct {
	*run
	view    hbaView
	trouble string
}

// openHBA settles what an earlier run left, before the first plan.
func (r *run) openHBA(ctx context.Context) (*hbaEditor, error) {
	memory := &r.options.Memory.HBA
	if !r.release.Desired.UsesHBA() && !memory.InUse() {
		return nil, nil
	}
	e := &hbaEditor{run: r}
	if err := e.look(ctx); err != nil {
		return nil, err
	}
	if intent := memory.Intent; intent != nil && r.config.SharedHBA != nil {
		if err := (&hbaWrite{hbaEditor: e, intent: *intent}).resume(ctx); err != nil {
			return nil, err
		}
	}
	if rejected := r.rejectedHBA.Swap(nil); rejected != nil {
		recent := hba.SetOf(memory.LastAdded)
		failed := slices.DeleteFunc(*rejected, func(f states.FailedLine) bool { return f.Removal || !recent[f.Line] })
		return e, e.save(ctx, memory.WithFailures(e.view.HBAState, failed))
	}
	return e, nil
}

// look reads the file and the list again, for the next plan.
func (e *hbaEditor) look(ctx context.Context) (err error) {
	e.view, err = e.viewHBA(ctx, e.release)
	e.options.HBA = &e.view.HBAState
	e.view.Trouble = e.trouble
	return err
}

func (e *hbaEditor) noteTrouble(trouble string) { e.trouble, e.view.Trouble = trouble, trouble }

// giveAccess runs before the statements, so that a client which moves to another group or name always has a line.
func (e *hbaEditor) giveAccess(ctx context.Context, script states.Script) (_ states.Script, err error) {
	if e == nil {
		return script, nil
	}
	if script, err = e.edit(ctx, script, false); err != nil || len(script.HBA.Renames) == 0 {
		return script, err
	}
	for _, address := range script.HBA.Renames {
		e.failed[address] = true
	}
	return e.plan(ctx)
}

// finish runs after the statements. Only now does it wait for a file that is behind the list, so that no revocation waits for that.
func (e *hbaEditor) finish(ctx context.Context, script states.Script) (states.Script, error) {
	if e == nil || e.options.RevokeOnly || e.halted() {
		return script, nil
	}
	if e.view.behind && slices.ContainsFunc(script.Plan.Problems, states.Problem.OnHBA) {
		err := e.await(ctx, func() (bool, error) { return !e.view.behind, nil })
		if err == nil {
			script, err = e.plan(ctx)
		}
		if err != nil {
			return script, err
		}
	}
	return e.edit(ctx, script, true)
}

// edit writes until the plan has nothing more, and returns the last plan.
func (e *hbaEditor) edit(ctx context.Context, script states.Script, removals bool) (_ states.Script, err error) {
	for writes := 0; e.trouble == ""; writes++ {
		edits, removal := script.HBA.Undo, true
		if len(edits) == 0 {
			edits, removal = script.HBA.Add, false
		}
		if len(edits) == 0 && removals {
			edits, removal = script.HBA.Remove, true
		}
		switch {
		case len(edits) == 0:
			return script, nil
		case writes == maxHBAWrites:
			e.noteTrouble("something else keeps changing the list in Patroni's DCS; find what writes it, and let it keep pgpillar's lines")
		default:
			err = (&hbaWrite{hbaEditor: e}).start(ctx, edits, removal)
		}
		if err == nil {
			script, err = e.plan(ctx)
		}
		if err == nil {
			err = e.remember(ctx, script, false)
		}
		if err != nil {
			break
		}
	}
	return script, err
}

// await looks until done says so, or Patroni has had its time. The caller can tell which from the view.
func (e *hbaEditor) await(ctx context.Context, done func() (bool, error)) error {
	for deadline, pause := time.Now().Add(e.view.loopWait+hbaSlack), hbaPoll/4; ; pause = min(2*pause, 5*hbaPoll) {
		if err := e.look(ctx); err != nil {
			return err
		}
		if is, err := done(); is || err != nil || time.Now().After(deadline) {
			return err
		}
		daemon.Sleep(ctx, pause)
	}
}

package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/agent/internal/patroni"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

// replicationWait bounds the wait for standbys to have an intent.
const replicationWait = 2 * time.Second

// hbaWrite is one change of Patroni's list, from its intent to its events.
type hbaWrite struct {
	*hbaEditor
	intent states.HBAIntent
	events []audit.Event
	// note goes into the events.
	note string

	// The rest is zero for a write that an earlier run began. loaded is when the server had last loaded its files.
	steps  []states.Step
	before hba.List
	loaded time.Time
}

func (w *hbaWrite) start(ctx context.Context, edits []states.HBAEdit, removal bool) (err error) {
	var statements []states.Statement
	for _, edit := range edits {
		w.steps, statements = append(w.steps, edit.Step), append(statements, states.Statement{Step: edit.Step})
	}
	w.before, w.events = w.view.Shared, w.statementEvents(statements)
	w.intent = states.HBAIntent{Lines: states.HBALines(edits), Removal: removal}
	if w.intent.Events, err = json.Marshal(w.events); err != nil {
		return err
	}
	if err := w.announce(ctx); err != nil {
		return err
	}
	w.ran = true
	switch err := w.config.SharedHBA.ReplaceHBA(ctx, w.before, edited(w.before, w.intent.Lines, removal)); {
	case errors.Is(err, patroni.ErrChanged):
		if err := w.conclude(ctx, audit.RolledBack, err.Error()+", so it is planned again", nil); err != nil {
			return err
		}
		return w.await(ctx, func() (bool, error) { return !w.view.behind, nil })
	case errors.Is(err, patroni.ErrRefused):
		w.noteTrouble(err.Error())
		return w.conclude(ctx, audit.Failed, err.Error(), nil)
	case err != nil:
		// Patroni may still carry it out, so the intent stays for the next run.
		w.noteTrouble("it is not known whether the list was changed: " + err.Error())
		w.result.Unconfirmed = append(w.result.Unconfirmed, w.steps...)
		return ctx.Err()
	}
	return w.settle(ctx)
}

func edited(list hba.List, lines []hba.Line, removal bool) hba.List {
	if removal {
		return list.Edit(nil, lines)
	}
	return list.Edit(lines, nil)
}

// announce also waits a moment for the standbys. The DCS keeps a change through a failover that loses the end of the WAL.
func (w *hbaWrite) announce(ctx context.Context) error {
	memory := w.options.Memory.HBA
	if memory.Intent, memory.Marked = &w.intent, true; !w.intent.Removal {
		memory.LastAdded = w.intent.Lines
	}
	if err := w.save(ctx, memory); err != nil {
		return err
	}
	var position int64
	if err := w.visit(ctx, states.LedgerDatabase, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT (pg_current_wal_lsn() - '0/0')::bigint, pg_conf_load_time()").Scan(&position, &w.loaded)
	}); err != nil {
		return err
	}
	for deadline := time.Now().Add(replicationWait); time.Now().Before(deadline); daemon.Sleep(ctx, hbaPoll/10) {
		if connected, current, err := w.Standbys(ctx, uint64(position)); err != nil || current == connected {
			break
		}
	}
	return w.mayWrite(ctx)
}

func (w *hbaWrite) resume(ctx context.Context) error {
	if err := json.Unmarshal(w.intent.Events, &w.events); err != nil || len(w.events) != len(w.intent.Lines) {
		return errors.New("table pgpillar.memory was altered: its intent for pg_hba cannot be read")
	}
	for i := range w.events {
		// A leader that has since been lost may have reported it, with another outcome.
		w.events[i].Data.Supersedes, w.events[i].ID = w.events[i].ID, uuid.NewString()
	}
	w.note = "the apply was cut off; the outcome was read from Patroni afterwards"
	return w.settle(ctx)
}

// isShared tells whether the list in the DCS has the change to this line.
func (w *hbaWrite) isShared() func(hba.Line) bool {
	marked := hba.SetOf(w.view.Shared.Marked())
	return func(line hba.Line) bool { return marked[line] != w.intent.Removal }
}

// settle waits for the server to take up the change, and takes that back if it does harm.
func (w *hbaWrite) settle(ctx context.Context) error {
	var loaded bool
	if err := w.await(ctx, func() (_ bool, err error) {
		w.watchForLostEdit()
		loaded, err = w.isLoaded(ctx)
		// A member that has stopped using the list will never load it.
		return !w.view.Unknown && (loaded || w.view.Manual != "" && !w.view.behind || !slices.ContainsFunc(w.intent.Lines, w.isShared())), err
	}); err != nil {
		return err
	}
	switch {
	case w.view.Unknown:
		w.noteTrouble("the last write is not confirmed, because " + w.view.Manual)
		return nil
	case !slices.ContainsFunc(w.intent.Lines, w.isShared()):
		if err := w.conclude(ctx, audit.RolledBack, "the list in Patroni's DCS does not have the change: it never arrived, or another edit replaced it", nil); err != nil {
			return err
		}
		return w.await(ctx, func() (bool, error) { return !w.view.behind || w.before == nil, nil })
	}
	failed := w.harm(ctx, loaded)
	if len(failed) == 0 {
		w.result.Applied = append(w.result.Applied, w.steps...)
		return w.conclude(ctx, audit.Succeeded, "", nil)
	}
	if err := w.mayWrite(ctx); err != nil {
		return err // The cause may be a shutdown, so the next leader judges again.
	}
	if err := w.takeBack(ctx); err != nil {
		w.noteTrouble(fmt.Sprintf("a change must be taken back, because %s, and that failed: %v; undo it with `patronictl edit-config`", failed[0].Why, err))
		return ctx.Err()
	}
	return w.conclude(ctx, audit.RolledBack, "taken back, because of `"+failed[0].Line.String()+"`: "+failed[0].Why, failed)
}

// isLoaded tells whether the server's file is the list, and the server has tried to load it.
func (w *hbaWrite) isLoaded(ctx context.Context) (loaded bool, _ error) {
	if w.view.Manual != "" || w.view.Server.Changed != "" {
		return false, nil
	}
	err := w.visit(ctx, states.LedgerDatabase, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_conf_load_time() > $1", w.loaded).Scan(&loaded)
	})
	return loaded, err
}

// watchForLostEdit reports a list that the server took from the DCS just before this write replaced it. Patroni keeps no other trace of one.
func (w *hbaWrite) watchForLostEdit() {
	if w.before == nil || !w.view.behind || !slices.Equal(w.view.Shared, edited(w.before, w.intent.Lines, w.intent.Removal)) {
		return
	}
	if lost := w.view.Server.List().ChangesFrom(w.before, w.view.Shared); len(lost) > 0 {
		w.note = "this write replaced another edit of the list, which was made at the same instant; make it again: " + strings.Join(lost, ", ")
		w.noteTrouble(w.note)
	}
}

// harm blames the lines that the server names, and otherwise all. Only a refused session is a reason to put a line back.
func (w *hbaWrite) harm(ctx context.Context, loaded bool) (failed []states.FailedLine) {
	ours := hba.SetOf(w.intent.Lines)
	if failed = slices.DeleteFunc(states.BrokenLines(w.view.Server), func(f states.FailedLine) bool { return !ours[f.Line] }); len(failed) > 0 && !w.intent.Removal {
		return failed
	}
	if w.intent.Removal && slices.ContainsFunc(w.options.Memory.HBA.Failed, func(f states.FailedLine) bool { return ours[f.Line] }) {
		return nil // This write is itself a rollback.
	}
	conn, err := w.connectOnce(ctx, states.LedgerDatabase)
	closeConn(conn)
	var why string
	switch {
	case err != nil && sqlState(err) != tooManyConnections:
		why = "the agent could not open a session with it: " + explain(err)
	case w.intent.Removal, w.view.Manual != "" && !w.view.behind:
		return nil
	case !loaded:
		why = "the server did not load the new list in time; see Patroni's log"
	case len(w.view.Server.Invalid) > 0:
		why = w.view.Server.Doubt()
	default:
		return nil
	}
	failed = nil
	for _, line := range w.intent.Lines {
		failed = append(failed, states.FailedLine{Line: line, Removal: w.intent.Removal, Why: why})
	}
	return failed
}

// takeBack undoes only this write's lines, and keeps what others have changed since. It needs neither the ledger nor a new session.
func (w *hbaWrite) takeBack(ctx context.Context) error {
	err := patroni.ErrChanged
	for tries := 0; errors.Is(err, patroni.ErrChanged) && tries < maxHBAWrites; tries++ {
		var shared patroni.SharedHBA
		if shared, err = w.config.SharedHBA.ReadHBA(ctx); err == nil {
			err = w.config.SharedHBA.ReplaceHBA(ctx, shared.List, edited(shared.List, w.intent.Lines, !w.intent.Removal))
		}
	}
	if err != nil {
		return err
	}
	return w.await(ctx, func() (bool, error) { return !w.view.behind && w.view.Server.Changed == "", nil })
}

// conclude replaces the intent with its events.
func (w *hbaWrite) conclude(ctx context.Context, outcome audit.Outcome, message string, failed []states.FailedLine) error {
	for i := range w.events {
		w.events[i].Data.Outcome, w.events[i].Data.Message = outcome, strings.Trim(message+"; "+w.note, "; ")
	}
	memory := w.options.Memory.HBA.WithFailures(w.view.HBAState, failed)
	memory.Intent = nil
	return w.save(ctx, memory, w.events...)
}

// save stores the memory and the events in one transaction.
func (e *hbaEditor) save(ctx context.Context, memory states.HBAMemory, events ...audit.Event) error {
	e.options.Memory.HBA = memory
	return e.write(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
			if err := ledger.Record(ctx, conn, bundle.Generation{}, "", e.options.Memory); err != nil || len(events) == 0 {
				return err
			}
			return e.outbox.Append(ctx, conn, events...)
		})
	})
}

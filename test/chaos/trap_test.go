package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// gateSQL makes DDL in the database shop linger, uncommitted, while an advisory lock
// is held. Such a lock is not replicated, so the gate is open on the next leader.
const gateSQL = `
CREATE FUNCTION public.gate() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
	WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.01); END LOOP;
END $$;
CREATE EVENT TRIGGER gate ON ddl_command_end EXECUTE FUNCTION public.gate()`

// trap holds the leader's agent between the first and the last transaction of an apply.
type trap struct {
	*node
	w *world
	// xid is the transaction that is held.
	xid      string
	sessions []*pgx.Conn
}

// trapApply tries again if it must, as a busy machine can cause a failover of its own.
func (w *world) trapApply() (t *trap) {
	w.t.Helper()
	w.await(poll, func() error {
		t = &trap{node: w.leader(), w: w}
		err := t.set()
		if err != nil {
			t.open()
		}
		return err
	})
	return t
}

func (t *trap) set() error {
	gate, err := t.hold("shop", "SELECT pg_advisory_lock(1)")
	if err != nil {
		return err
	}
	t.w.pillar.commit()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(poll) {
		err := gate.QueryRow(t.w.t.Context(), "SELECT backend_xid::text FROM pg_stat_activity WHERE usename = 'agent' AND wait_event = 'PgSleep'").Scan(&t.xid)
		if !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
	}
	return fmt.Errorf("no apply came to %s", t.Name)
}

func (t *trap) hold(database, lock string) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(t.w.t.Context(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, t.DSN(database))
	if err == nil {
		t.sessions = append(t.sessions, conn)
		_, err = conn.Exec(ctx, lock)
	}
	return conn, err
}

// letCommit moves the agent on to the worst moment: its change has committed, and its event is not written.
func (t *trap) letCommit() {
	if _, err := t.hold("postgres", "BEGIN; LOCK pgpillar.outbox IN SHARE MODE"); err != nil {
		t.w.t.Logf("the apply stays where it is: %v", err)
		return
	}
	t.sessions[0].Close(t.w.t.Context())
	t.outcome()
}

// outcome waits for the end of the transaction that was held.
func (t *trap) outcome() (status string) {
	t.w.await(poll, func() (err error) {
		status, err = t.status()
		if err == nil && status == "in progress" {
			return errors.New("the transaction does not end")
		}
		return err
	})
	return status
}

func (t *trap) status() (string, error) {
	status, err := rows(t.w, t.node, pgx.RowTo[string], "SELECT pg_xact_status($1::text::xid8)", t.xid)
	if err != nil {
		return "", err
	}
	return status[0], nil
}

// endSessions ends the agent's sessions in some databases.
func (t *trap) endSessions(databases ...string) {
	_, err := rows(t.w, t.node, pgx.RowTo[bool], "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'agent' AND datname = ANY ($1)", databases)
	t.w.must(err)
}

func (t *trap) open() {
	for _, session := range t.sessions {
		session.Close(t.w.t.Context())
	}
}

package apply_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/localpg"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// addTables makes s.t1 and so on, in transactions that fit the default lock table.
func (b *bed) addTables(n int, columns string) {
	b.t.Helper()
	b.SQL("t", fmt.Sprintf(`SET ROLE own; DO $$ BEGIN FOR i IN 1..%d LOOP
		EXECUTE format('CREATE TABLE s.t%%s (%s)', i); IF i %% 1000 = 0 THEN COMMIT; END IF; END LOOP; END $$`, n, columns))
}

func (b *bed) readable() string {
	return b.SQL("t", "SELECT count(*) FROM pg_class WHERE relnamespace = 's'::regnamespace AND has_table_privilege('ro', oid, 'select')")
}

func TestABusyServerSeesNoErrorAndNoGap(t *testing.T) {
	t.Parallel()
	const tables = 20
	b := newBed(t)
	b.addTables(tables, "a int")
	// Each pillar lets app read column a, and each by another route.
	var releases []bundle.Release
	for _, route := range [][2]string{
		{"{ro: {}}", "to: [ro], access: read"},
		{"{rw: {}}", "to: [rw], access: write"},
		{"{}", "to: [app], access: read, grant_option: true"},
		{"{}", "to: [app], access: read, columns: [a]"},
	} {
		releases = append(releases, release(t, "{roles: {app: {member_of: "+route[0]+"}}, grants: {g: {database: t, schemas: [s], "+route[1]+"}}}"))
	}
	b.converge(releases[0])

	ctx, stop := context.WithCancel(t.Context())
	var (
		clients sync.WaitGroup
		turns   [3]atomic.Int64
	)
	defer clients.Wait()
	defer stop()
	for client, sql := range []string{
		"SET LOCAL ROLE app; SELECT count(a) FROM s.t%d",
		"SET LOCAL ROLE app; SELECT count(a) FROM s.t%d",
		"ALTER TABLE s.t%[1]d ADD CONSTRAINT c CHECK (a > 0); ALTER TABLE s.t%[1]d DROP CONSTRAINT c",
	} {
		conn := b.Connect("t")
		clients.Go(func() {
			for ctx.Err() == nil {
				if _, err := conn.Exec(t.Context(), fmt.Sprintf(sql, 1+turns[client].Add(1)%tables)); err != nil {
					t.Errorf("%s: %v", sql, err)
				}
			}
		})
	}
	for i := 1; (i <= 12 || turns[2].Load() < 100) && !t.Failed(); i++ {
		b.converge(releases[i%len(releases)])
	}
	t.Logf("%d reads and %d ALTER transactions", turns[0].Load()+turns[1].Load(), turns[2].Load())
}

func TestAHeldLockStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.addTables(5, "")
	b.configure(apply.Config{LockTimeout: 20 * time.Millisecond})
	holder := b.Connect("t")
	must(holder.Exec(t.Context(), "BEGIN; LOCK s.t3"))(t)

	result := b.apply(release(t, reads))
	match(t, "the problems", `^grant.g: .*lock timeout \[55P03\]\n$`, problemsOf(result.Problems))
	match(t, "the pending steps", `^GRANT SELECT ON TABLE "s"."t3" TO "ro"\n$`, sqlOf(result.Pending))
	if got := b.readable(); got != "5" {
		t.Errorf("%s tables are readable, want all 5 that are not locked", got)
	}
	if last := only(b.drain(), audit.ReleaseApplied); len(last) != 1 || last[0].Data.Outcome != audit.Failed || last[0].Data.SQLState != "55P03" {
		t.Errorf("the run's event is %+v", last)
	}
	must(holder.Exec(t.Context(), "COMMIT"))(t)
	b.converge(release(t, reads))
}

func TestAnOpenReadDelaysOnlyTheOwnerOfItsTable(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.addTables(5, "")
	b.converge(release(t, reads))
	b.SQL("t", "REASSIGN OWNED BY own TO mid; ALTER SCHEMA s OWNER TO own")
	b.drain()
	holder, reader := b.Connect("t"), b.Connect("t")
	must(holder.Exec(t.Context(), "BEGIN; SELECT FROM s.t3"))(t)
	strays := func() string {
		return b.SQL("t", "SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 's' AND tableowner <> 'own'")
	}

	// The release also deletes the grant to ro.
	r := b.adopting(release(t, "{databases: {t: {schemas: {s: {owner: own, owns_objects: true}}}}}"))
	b.configure(apply.Config{LockTimeout: 250 * time.Millisecond})
	var (
		run    sync.WaitGroup
		result states.Result
		err    error
	)
	defer run.Wait()
	run.Go(func() { result, err = b.engine.Apply(t.Context(), r) })

	// This reader joins the queue behind the change of owner. With the holder still there, only the lock timeout lets it through.
	var blocked int
	testbed.Eventually(t, func() error {
		return reader.QueryRow(t.Context(), `SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND locktype = 'relation'
			HAVING bool_or(relation = 's.t3'::regclass AND NOT granted)`).Scan(&blocked)
	})
	must(reader.Exec(t.Context(), "SELECT FROM s.t3"))(t)
	if readable := b.readable(); blocked != 1 || readable != "0" {
		t.Errorf("while the run waited, it blocked %d tables, want 1, and ro could read %s, want none", blocked, readable)
	}

	run.Wait()
	match(t, "the problems", `^schema.t.s: .*lock timeout \[55P03\]\n$`, problemsOf(must(result, err)(t).Problems))
	match(t, "the pending steps", `^ALTER TABLE "s"."t3" OWNER TO "own"\n$`, sqlOf(result.Pending))
	match(t, "the tables of another owner", "^t3$", strays())
	events := b.drain()
	firstTimeout := slices.IndexFunc(events, func(e audit.Event) bool { return e.Data.SQLState == "55P03" })
	if slices.ContainsFunc(events[max(firstTimeout, 0):], func(e audit.Event) bool { return strings.Contains(e.Data.SQL, "REVOKE") }) {
		t.Error("a revocation came after a wait for the table")
	}
	if last := only(events, audit.ReleaseApplied); len(last) != 1 || last[0].Data.Outcome != audit.Failed {
		t.Errorf("the run's event is %+v", last)
	}

	must(holder.Exec(t.Context(), "COMMIT"))(t)
	match(t, "the next run", `^ALTER TABLE "s"."t3" OWNER TO "own"\n$`, sqlOf(b.converge(r).Applied))
	match(t, "the tables of another owner", "^$", strays())
}

// applyBehind starts an apply, and returns once it waits for a lock.
func (b *bed) applyBehind(ctx context.Context, r bundle.Release) (wait func() (states.Result, error)) {
	b.configure(apply.Config{LockTimeout: time.Minute})
	var (
		group  sync.WaitGroup
		result states.Result
		err    error
	)
	group.Go(func() { result, err = b.engine.Apply(ctx, r) })
	testbed.Eventually(b.t, b.is("EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'pgpillar' AND wait_event_type = 'Lock')"))
	return func() (states.Result, error) {
		group.Wait()
		return result, err
	}
}

func TestATableDroppedMidwayIsPlannedAround(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.addTables(5, "")
	dropper := b.Connect("t")
	must(dropper.Exec(t.Context(), "BEGIN; DROP TABLE s.t3"))(t)
	wait := b.applyBehind(t.Context(), release(t, reads))
	must(dropper.Exec(t.Context(), "COMMIT"))(t)

	if result := must(wait())(t); len(result.Problems)+len(result.Pending) > 0 || b.readable() != "5" {
		t.Errorf("got %+v", result)
	}
	if !slices.ContainsFunc(b.drain(), func(e audit.Event) bool { return e.Data.Outcome == audit.Failed && e.Data.SQLState == "42P01" }) {
		t.Error("the statement that failed has no event")
	}
}

func TestACancelledApplyRecordsWhatItDid(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	must(b.Connect("t").Exec(t.Context(), "BEGIN; LOCK s.t"))(t)
	ctx, cancel := context.WithCancel(t.Context())
	wait := b.applyBehind(ctx, release(t, reads))
	cancel()

	result, err := wait()
	succeeded := slices.DeleteFunc(only(b.drain(), audit.StatementExecuted), func(e audit.Event) bool { return e.Data.Outcome != audit.Succeeded })
	if err == nil || len(result.Applied) == 0 || len(succeeded) != len(result.Applied) {
		t.Errorf("got %v after:\n%swith events %+v", err, sqlOf(result.Applied), succeeded)
	}
	b.holds("\\c postgres\nNOT EXISTS (SELECT FROM pgpillar.intent)")
}

func TestAMissingSynchronousStandbyLeavesTheChangeUnconfirmed(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.configure(apply.Config{CommitTimeout: 300 * time.Millisecond})
	b.SQL("t", "ALTER SYSTEM SET synchronous_standby_names = 'gone'")
	// Only a restart is sure to apply the setting at once.
	b.Stop()
	b.Server = must(localpg.Start(t.Context(), b.Dir, "fsync=off"))(t)
	t.Cleanup(b.Stop)

	r := release(t, "{roles: {app: {}}, databases: {fresh: {schemas: {a: {}}}}}")
	for _, statement := range []string{"CREATE ROLE", "CREATE DATABASE"} {
		result := b.apply(r)
		match(t, "the unconfirmed steps", "^"+statement+" [^\n]*\n$", sqlOf(result.Unconfirmed))
		match(t, "the problems", "no synchronous standby confirmed", problemsOf(result.Problems))
		match(t, "the pending steps", "CREATE SCHEMA", sqlOf(result.Pending))
		events := b.drain()
		if len(result.Applied) > 0 || len(events) != 2 || events[0].Data.Outcome != audit.Unconfirmed || events[1].Data.Outcome != audit.Unconfirmed {
			t.Errorf("applied %v, with events %+v", result.Applied, events)
		}
	}
}

func TestThirtyThousandTablesConvergeOnDefaultLockSettings(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.addTables(29_999, "")
	result := must(b.engine.Apply(t.Context(), release(t, reads)))(t)
	if got := b.readable(); got != "30000" || len(result.Problems)+len(result.Pending) > 0 {
		t.Fatalf("%s tables are readable; problems: %v", got, result.Problems)
	}
	batches := slices.DeleteFunc(result.Applied, func(s states.Step) bool { return s.Summary != "SELECT on 30,000 tables in t.s for ro" })
	if len(batches) != 60 {
		t.Errorf("%d statements have the one summary, want 60", len(batches))
	}
}

package apply_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const kimLogsIn = "(SELECT rolcanlogin FROM pg_roles WHERE rolname = 'kim')"

func locking(r bundle.Release, users ...string) bundle.Release {
	for _, user := range users {
		r.Orders.Locks = append(r.Orders.Locks, states.Lock{User: user, Since: time.Now().UTC()})
	}
	return r
}

// holdOpen runs statements in a transaction, which lasts until the result is called.
func (b *bed) holdOpen(database, statements string) (end func()) {
	b.t.Helper()
	conn := b.Connect(database)
	must(conn.Exec(b.t.Context(), "BEGIN; "+statements))(b.t)
	return func() { must(conn.Exec(b.t.Context(), "ROLLBACK"))(b.t) }
}

// statementsOf gives a line for each statement's event, and demands that all events form one chain.
func statementsOf(t *testing.T, events []audit.Event) string {
	t.Helper()
	var text strings.Builder
	for i, event := range events {
		if i > 0 && (event.Previous != events[i-1].Hash || event.Number != events[i-1].Number+1) {
			t.Errorf("event %d does not follow event %d", event.Number, events[i-1].Number)
		}
		if event.Type == audit.StatementExecuted {
			fmt.Fprintf(&text, "%s %s\n", event.Data.Outcome, event.Data.SQL)
		}
	}
	return text.String()
}

func (b *bed) wantClean(result states.Result, err error) {
	b.t.Helper()
	if err != nil || len(result.Problems)+len(result.Pending) > 0 {
		b.t.Errorf("the run ended with %v, the problems:\n%sand pending:\n%s", err, problemsOf(result.Problems), sqlOf(result.Pending))
	}
}

func TestALockAndALeasesEndOvertakeAnApplyAndAreNotUndone(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const roles = "roles: {kim: {login: true}, lee: {login: true}}"
	r := release(t, "{"+roles+"}")
	lease := states.Lease{User: "lee", Role: "rw", Since: time.Now().UTC(), Expires: time.Now().Add(time.Hour).UTC()}
	r.Orders.Leases = []states.Lease{lease}
	b.SQL("postgres", "CREATE ROLE legacy LOGIN")
	b.converge(r)
	b.drain()

	free := b.holdOpen("t", "LOCK s.t")
	next := release(t, "{"+roles+", grants: {g: {to: [ro], database: t, schemas: [s], access: read}}}")
	next.Orders = r.Orders
	wait := b.applyBehind(t.Context(), next)
	lease.Since, lease.Expires = lease.Since.Add(time.Millisecond), time.Now().UTC()
	r.Orders.Leases = []states.Lease{lease}
	ending, err := b.engine.EndAccess(t.Context(), locking(r, "kim", "legacy"), time.Time{})
	b.wantClean(ending.Result, err)
	const ended = "NOT " + kimLogsIn + " AND NOT pg_has_role('lee', 'rw', 'member') AND NOT (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'legacy')"
	b.holds(ended)

	free()
	b.wantClean(wait())
	b.holds(ended + "\nhas_table_privilege('ro', 's.t', 'select')")
	match(t, "the events", `(?s)succeeded ALTER ROLE "kim" NOLOGIN\n.*succeeded REVOKE "rw" FROM "lee".*succeeded GRANT SELECT ON TABLE "s"."t"`, statementsOf(t, b.drain()))

	t.Log("The ledger still knows that the undeclared role could log in.")
	next.Orders.Locks = []states.Lock{{User: "legacy", Since: time.Now().UTC(), Lifted: true}}
	b.converge(next)
	b.holds("(SELECT rolcanlogin FROM pg_roles WHERE rolname = 'legacy') AND NOT " + kimLogsIn)
}

func TestAnApplyThatWouldRestoreLoginRollsBackForALock(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := release(t, "{roles: {kim: {login: true}, zed: {}}}")
	b.converge(r)
	b.SQL("postgres", "ALTER ROLE kim NOLOGIN; ALTER ROLE zed CREATEDB")
	b.drain()

	free := b.holdOpen("postgres", "ALTER ROLE zed CONNECTION LIMIT 1")
	wait := b.applyBehind(t.Context(), r)
	must(b.engine.EndAccess(t.Context(), locking(r, "kim"), time.Time{}))(t)
	free()
	b.wantClean(wait())
	b.holds("NOT " + kimLogsIn)
	match(t, "the events", `^rolled_back ALTER ROLE "kim" LOGIN\nrolled_back .*\nsucceeded ALTER ROLE "zed" NOCREATEDB\n$`, statementsOf(t, b.drain()))
}

func TestALockEndsTheTransactionOfAnApplyThatIsInItsWay(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := release(t, "{roles: {kim: {login: true}, zed: {}}}")
	b.converge(r)
	b.SQL("postgres", "ALTER ROLE kim CREATEDB; ALTER ROLE zed CREATEDB")

	free := b.holdOpen("postgres", "ALTER ROLE zed CONNECTION LIMIT 1")
	wait := b.applyBehind(t.Context(), r)
	ending, err := b.engine.EndAccess(t.Context(), locking(r, "kim"), time.Time{})
	b.wantClean(ending.Result, err)
	b.holds("NOT " + kimLogsIn)
	free()
	b.wantClean(wait())
	b.holds("NOT " + kimLogsIn + " AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname IN ('kim', 'zed') AND rolcreatedb)")
}

func TestARoleThatADBAHoldsDelaysNoOtherLockAndIsReportedOnce(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := release(t, "{roles: {ann: {login: true}, kim: {login: true}}}")
	b.converge(r)
	b.drain()
	free := b.holdOpen("postgres", "ALTER ROLE ann CONNECTION LIMIT 1")
	r = locking(r, "ann", "kim")
	for range 2 {
		match(t, "the problems", `^user.ann: .*\[55P03\]\n$`, problemsOf(must(b.engine.EndAccess(t.Context(), r, time.Time{}))(t).Problems))
	}
	free()
	must(b.engine.EndAccess(t.Context(), r, time.Time{}))(t)
	match(t, "the events", `^succeeded ALTER ROLE "kim" NOLOGIN\nfailed ALTER ROLE "ann" NOLOGIN\nsucceeded ALTER ROLE "ann" NOLOGIN\n$`, statementsOf(t, b.drain()))
}

func TestAnExpiredGrantWaitsForNoOtherDatabaseAndNoApply(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const state = `{databases: {u: {}}, grants: {g: {to: [public, ro], database: t, schemas: [s], access: read, expires: "%s"}}}`
	running, expired := release(t, fmt.Sprintf(state, "2999-01-01T00:00:00Z")), release(t, fmt.Sprintf(state, "2020-01-01T00:00:00Z"))
	b.converge(running)
	b.drain()

	free := b.holdOpen("u", "LOCK pg_default_acl")
	wait := b.applyBehind(t.Context(), expired)
	if databases := must(b.engine.EndAccess(t.Context(), expired, time.Time{}))(t).Databases; fmt.Sprint(databases) != "[t]" {
		t.Errorf("grants have expired in %q", databases)
	}
	b.wantClean(b.engine.EndGrants(t.Context(), expired, "t"))
	b.holds("NOT has_table_privilege('ro', 's.t', 'select') AND NOT EXISTS (SELECT FROM pg_default_acl)")
	match(t, "the events", `succeeded REVOKE SELECT ON TABLE "s"."t" FROM`, statementsOf(t, b.drain()))
	free()
	b.wantClean(wait())
}

func TestAnApplyDoesNotGiveWhatExpiresWhileItRuns(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, "{}"))
	end := time.Now().Add(5 * time.Second).UTC().Format(time.RFC3339)
	free := b.holdOpen("t", "LOCK s.t")
	wait := b.applyBehind(t.Context(), release(t, `{grants: {g: {to: [ro], database: t, schemas: [s], access: read, expires: "`+end+`"}}}`))
	testbed.Eventually(t, b.is("now() > '"+end+"'"))
	free()
	b.wantClean(wait())
	if events := statementsOf(t, b.drain()); strings.Contains(events, `succeeded GRANT SELECT ON TABLE`) {
		t.Errorf("the expired grant was given:\n%s", events)
	}
	b.holds("NOT EXISTS (SELECT FROM pg_default_acl)")
}

func TestASuspensionStopsAnApplyThatIsUnderWay(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, "{}"))
	r := release(t, reads)
	r.Trigger = audit.ByCommit
	free := b.holdOpen("t", "LOCK s.t")
	wait := b.applyBehind(t.Context(), r)
	suspended := r
	suspended.Orders.Suspension = states.Suspension{Active: true, Since: time.Now().UTC()}
	must(b.engine.EndAccess(t.Context(), suspended, time.Time{}))(t)
	free()
	if result := must(wait())(t); !result.RevokeOnly {
		t.Errorf("the run went on:\n%s", sqlOf(result.Applied))
	}
	b.holds("NOT has_schema_privilege('ro', 's', 'usage')")
	if result := must(b.engine.Apply(t.Context(), r))(t); result.Postponed != 1 || len(result.Applied) > 0 {
		t.Errorf("under the suspension, %d statements are postponed, and these ran:\n%s", result.Postponed, sqlOf(result.Applied))
	}
}

func TestAFullServerIsAppliedToAndLockedWithItsReservedSessions(t *testing.T) {
	t.Parallel()
	b := newBed(t, "max_connections=8")
	state := "{roles: {kim: {login: true}}, databases: {"
	for i := range 6 {
		state += fmt.Sprintf("d%d: {schemas: {a: {}}}, ", i)
	}
	r := withPassword(t, release(t, state+"}}"), "kim", "sesame")
	// Three of the eight are reserved for superusers.
	for range 5 {
		b.Connect("t")
	}
	b.converge(r)

	defer b.engine.KeepSession()()
	must(b.engine.Probe(t.Context()))(t)
	b.SQL("d3", "DROP SCHEMA a")
	b.converge(r)
	testbed.Eventually(t, b.is("count(*) = 7 FROM pg_stat_activity WHERE backend_type = 'client backend'"))
	last := b.Connect("postgres")
	testbed.Eventually(t, func() error {
		return last.QueryRow(t.Context(), "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' HAVING count(*) = 7").Scan()
	})
	b.Connect("t")
	must(b.engine.EndAccess(t.Context(), locking(r, "kim"), time.Time{}))(t)
	if err := last.QueryRow(t.Context(), "SELECT WHERE NOT "+kimLogsIn).Scan(); err != nil {
		t.Errorf("with no slot free, kim is not locked: %v", err)
	}
}

func TestTablesThatComeAndGoDoNotFailAnApply(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.addTables(50, "a int")
	var churn sync.WaitGroup
	stop, conn := make(chan struct{}), b.Connect("t")
	defer churn.Wait()
	defer close(stop)
	churn.Go(func() {
		for i, tick := 2, time.Tick(20*time.Millisecond); ; i++ {
			select {
			case <-stop:
				return
			case <-tick:
			}
			if _, err := conn.Exec(t.Context(), fmt.Sprintf("CREATE TABLE s.passing%d (id serial); DROP TABLE IF EXISTS s.passing%d", i, i-2)); err != nil {
				t.Error(err)
			}
		}
	})
	for range 3 {
		for _, role := range []string{"ro", "rw"} {
			b.wantClean(b.apply(release(t, "{grants: {g: {to: ["+role+"], database: t, schemas: [s], access: read}}}")), nil)
			b.holds("(SELECT bool_and(has_table_privilege('ro', oid, 'select') = " + fmt.Sprint(role == "ro") + ") FROM pg_class WHERE relname ~ '^t[0-9]*$')")
		}
	}
}

package apply_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/agent/internal/ledger"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const reads = "{grants: {g: {to: [ro], database: t, schemas: [s], access: read}}}"

func issued(r bundle.Release, counter int64) bundle.Release {
	r.Generation, r.Commit, r.Author, r.Trigger = bundle.Generation{Epoch: 7, Counter: counter}, fmt.Sprint("c", counter), "Lee", audit.ByCommit
	return r
}

func (b *bed) refused(r bundle.Release, pattern string) (brake bool) {
	b.t.Helper()
	_, err := b.engine.Apply(b.t.Context(), r)
	refusal, ok := errors.AsType[*apply.Refusal](err)
	if !ok {
		b.t.Fatalf("got %v, want a refusal", err)
	}
	match(b.t, "the refusal", pattern, refusal.Reason)
	return refusal.Brake
}

func TestEveryStatementHasItsEventAndADriftCheckWritesNothing(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := issued(release(t, reads), 1)
	result := b.converge(r)

	events := b.drain()
	if len(events) != len(result.Applied)+1 || events[len(events)-1].Type != audit.ReleaseApplied {
		t.Fatalf("%d statements gave %+v", len(result.Applied), events)
	}
	for _, e := range only(events, audit.StatementExecuted) {
		d := e.Data
		ran := slices.ContainsFunc(result.Applied, func(s states.Step) bool { return s.SQL == d.SQL && s.Database == d.Database })
		got := fmt.Sprint(ran, []string{e.Source, e.Subject, d.Actor, d.Author, d.Commit, d.Generation, d.Node}, d.Trigger, d.Hazards, d.Outcome)
		if want := "true [/pgpillar/clusters/main grant.g kim@host Lee c1 7.1 node1]commit[gains_privilege]succeeded"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	xid := b.nextXID()
	if again := b.converge(r); len(again.Applied) > 0 || b.nextXID() != xid {
		t.Errorf("the drift check wrote something:\n%s", sqlOf(again.Applied))
	}
	b.SQL("t", "GRANT INSERT ON s.t TO ro")
	match(t, "the repair", "^REVOKE INSERT [^\n]*\n$", sqlOf(b.converge(r).Applied))

	b.converge(release(t, reads))
	if server := must(b.engine.Probe(t.Context()))(t); !server.Primary || server.Generation != r.Generation || server.Commit != "c1" {
		t.Errorf("after a direct apply the probe gives %+v", server)
	}
	b.drain()
	b.converge(issued(r, 2))
	if events := b.drain(); len(events) != 1 || events[0].Type != audit.ReleaseApplied {
		t.Errorf("a new generation with nothing to do gave %+v", events)
	}
}

func TestReleasesForAnotherTimeOrPlaceAreRefused(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(issued(release(t, "{}"), 5))
	b.drain()

	b.refused(issued(release(t, reads), 4), "7.4 is older than the ledger's, 7.5")
	b.SQL("postgres", "UPDATE pgpillar.state SET cluster = 'other'")
	b.refused(release(t, reads), `belongs to cluster "other"`)
	if plan := b.plan(release(t, reads)); plan.CloneOf != "other" {
		t.Errorf("a plan against another cluster's ledger names %q", plan.CloneOf)
	}
	if events := b.drain(); len(events) > 0 {
		t.Errorf("another cluster's ledger gave %+v", events)
	}
	b.SQL("postgres", "UPDATE pgpillar.state SET cluster = 'main'")
	if events := b.drain(); len(events) != 1 || events[0].Type != audit.ReleaseRefused {
		t.Errorf("one refusal is for this ledger, and it has %+v", events)
	}
	b.SQL("postgres", "UPDATE pgpillar.state SET format = 4; ALTER TABLE pgpillar.state DROP cluster")
	b.refused(release(t, reads), "format 4.*upgrade")
	b.holds("NOT has_table_privilege('ro', 's.t', 'select')")
}

func TestProtectedRolesAndTheLedgerAreOutOfReach(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.configure(apply.Config{ProtectedRoles: []string{"mid"}})
	xid := b.nextXID()
	for state, address := range map[string]string{
		"{roles: {postgres: {login: true}}}":                                                                          "user.postgres",
		"{roles: {mid: {ensure: absent}}}":                                                                            "group.mid",
		"{roles: {replicator: {ensure: unmanaged, password: {none: true}}}}":                                          "group.replicator",
		"{roles: {postgres: {ensure: unmanaged, members: {ro: {}}}}}":                                                 "group.postgres",
		"{roles: {ro: {member_of: {mid: {}}}}}":                                                                       "group.ro",
		"{roles: {ro: {members: {rewind_user: {}}}}}":                                                                 "group.ro",
		"{grants: {g: {to: [mid], database: t, access: read}}}":                                                       "grant.g",
		"{databases: {postgres: {allow_connections: false}}}":                                                         "database.postgres",
		"{databases: {postgres: {ensure: absent, deletable: true}}}":                                                  "database.postgres",
		"{databases: {postgres: {schemas: {pgpillar: {owner: ro}}}}}":                                                 "schema.postgres.pgpillar",
		"{databases: {postgres: {extensions: {hstore: {schema: pgpillar}}}}}":                                         "extension.postgres.hstore",
		"{databases: {postgres: {}}, grants: {g: {to: [ro], database: postgres, schemas: [pgpillar], access: read}}}": "grant.g",
	} {
		b.refused(release(t, state), "^"+address+": .*protected")
		_, err := b.engine.Plan(t.Context(), release(t, state))
		match(t, "the plan's error", "^"+address+": .*protected", fmt.Sprint(err))
	}
	if b.nextXID() != xid {
		t.Error("a refused release wrote to the server")
	}
}

func TestTheBrakeCountsWhatAReleaseNewlyTakes(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	full := release(t, `{roles: {a: {login: true}, b: {login: true}, c: {login: true}}, grants: {g: {to: [a], database: t, access: read}}}`)
	less := release(t, `{roles: {b: {login: true, ensure: disabled}, c: {login: true}}}`)
	less.BrakeLimit = 2
	b.converge(full)

	additive := less
	additive.Mode = states.Additive
	b.converge(additive)
	match(t, "the brake", "3 roles and grants.*grant.g, user.a, user.b", b.plan(less).Brake)
	if !b.refused(less, "brake") {
		t.Error("the refusal is not marked as the brake's")
	}
	b.holds("(SELECT rolcanlogin FROM pg_roles WHERE rolname = 'a')")

	overridden := less
	overridden.BrakeOverride = "team dissolved"
	b.drain()
	changes := fmt.Sprint(b.converge(overridden).Changes)
	match(t, "the changes", `grant.g delete.*user.a retire.*user.b update.*user.c no-op`, changes)
	b.converge(overridden)
	if events := only(b.drain(), audit.Overridden); len(events) != 1 || events[0].Data.Reason != "team dissolved" {
		t.Errorf("the override gave %+v", events)
	}

	less.BrakeLimit = 0
	b.SQL("t", "ALTER ROLE a LOGIN; ALTER ROLE b LOGIN; GRANT rw TO a")
	b.converge(less)
	b.holds("NOT (SELECT bool_or(rolcanlogin) FROM pg_roles WHERE rolname IN ('a', 'b')) AND NOT pg_has_role('a', 'rw', 'member')")

	b.converge(full)
	b.holds("(SELECT bool_and(rolcanlogin) FROM pg_roles WHERE rolname IN ('a', 'b'))")
	empty := full
	empty.Desired = states.Desired{}
	b.refused(empty, "became empty")
}

func TestTheBrakeLetsGrantsBeRenamed(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, `{grants: {a: {to: [ro], database: t, schemas: [s], access: read}, b: {to: [rw], database: t, schemas: [s], access: read}}}`))
	narrowed := release(t, `{grants: {c: {to: [ro], database: t, schemas: [s], access: read}}}`)
	merged := release(t, `{grants: {c: {to: [ro, rw], database: t, schemas: [s], access: read}}}`)
	narrowed.BrakeLimit, merged.BrakeLimit = 1, 1
	b.refused(narrowed, "brake")
	if applied := b.converge(merged).Applied; len(applied) > 0 {
		t.Errorf("a new label ran %v", applied)
	}
}

func TestAPlanSaysWhatAnUnmanagedRoleReaches(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("t", "CREATE ROLE dba CREATEROLE IN ROLE pg_read_all_data; GRANT dba TO mid")
	reaches := b.plan(release(t, "{roles: {mid: {ensure: unmanaged}}}")).Reaches
	match(t, "the reaches", `^map\[mid:{\[CREATEROLE\] \[dba pg_read_all_data\]}\]$`, fmt.Sprint(reaches))
}

func TestARoleMadeAnewIsNotTheRetiredOne(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, "{roles: {app: {login: true}}}"))
	b.converge(release(t, "{}"))
	b.SQL("t", "DROP ROLE app; CREATE ROLE app LOGIN")
	match(t, "the statements", "^$", sqlOf(b.converge(release(t, "{}")).Applied))
}

func TestOnlyTheNamedIncarnationIsDropped(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const create = "CREATE ROLE old LOGIN; CREATE DATABASE o; CREATE SCHEMA e AUTHORIZATION old;"
	b.SQL("t", create)
	r := release(t, "{roles: {old: {ensure: absent, reassign_to: own}}, databases: {o: {ensure: absent, deletable: true}}}")
	for _, step := range b.plan(r).Steps {
		r.Destroy = append(r.Destroy, step.Destroys)
	}
	b.SQL("t", "DROP SCHEMA e; DROP ROLE old; DROP DATABASE o;"+create)
	result := must(b.engine.Apply(t.Context(), r))(t)
	match(t, "the problems", "^database.o: not dropped.*\ngroup.old: not dropped.*\n$", problemsOf(result.Problems))
	match(t, "the statements", "^$", sqlOf(result.Applied))
}

func TestObserveAndAStandbyOnlyReport(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := issued(release(t, reads), 1)
	observe := r
	observe.Mode = states.Observe
	xid := b.nextXID()
	if result := b.apply(observe); len(result.Pending) == 0 || len(result.Applied) > 0 || b.nextXID() != xid || len(b.drain()) > 0 {
		t.Errorf("observe gave %+v", result)
	}

	b.converge(issued(release(t, "{}"), 1))
	standby := &bed{Postgres: b.StartStandby(), t: t}
	standby.configure(apply.Config{})
	if server := must(standby.engine.Probe(t.Context()))(t); server.Primary || server.Generation != r.Generation {
		t.Errorf("the standby's probe gives %+v", server)
	}
	if got, want := sqlOf(standby.plan(r).Steps), sqlOf(b.plan(r).Steps); got != want {
		t.Errorf("the standby plans:\n%sand the primary:\n%s", got, want)
	}
	if _, err := standby.engine.Apply(t.Context(), r); !errors.Is(err, apply.ErrNotPrimary) {
		t.Errorf("an apply on the standby gave %v", err)
	}
	if events := standby.drain(); len(events) > 0 {
		t.Errorf("the standby drained %+v", events)
	}
}

func TestTheLedgerIsClosedAndAStrangersIsNotTrusted(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.SQL("postgres", "CREATE SCHEMA pgpillar AUTHORIZATION mid")
	_, err := b.engine.Apply(t.Context(), release(t, reads))
	match(t, "the error", `not trusted.*"mid"`, fmt.Sprint(err))

	b.SQL("postgres", `DROP SCHEMA pgpillar; GRANT pg_read_all_data TO mid;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO ro`)
	const closed = `\c postgres
		NOT has_schema_privilege('ro', 'pgpillar', 'usage') AND NOT has_table_privilege('ro', 'pgpillar.outbox', 'select')
		!SET ROLE mid
		NOT EXISTS (SELECT FROM pgpillar.outbox)`
	b.converge(release(t, reads))
	b.holds(closed)
	b.SQL("postgres", "GRANT USAGE ON SCHEMA pgpillar TO ro; GRANT SELECT ON pgpillar.outbox TO ro")
	b.converge(release(t, reads))
	b.holds(closed)
}

func TestOneApplyRunsAtATime(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := release(t, "{roles: {a: {}, b: {}}, databases: {fresh: {}}}")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if result, err := b.engine.Apply(t.Context(), r); err != nil || len(result.Problems) > 0 {
				t.Errorf("%v %v", err, result.Problems)
			}
		})
	}
	group.Wait()
	if events := only(b.drain(), audit.StatementExecuted); len(events) != 4 {
		t.Errorf("four statements were needed, and these ran: %+v", events)
	}

	if err := ledger.Lock(t.Context(), b.Connect("postgres"), time.Minute); err != nil {
		t.Fatal(err)
	}
	b.configure(apply.Config{LedgerLockTimeout: 50 * time.Millisecond})
	if _, err := b.engine.Apply(t.Context(), r); !errors.Is(err, ledger.ErrBusy) {
		t.Errorf("with the lock held the apply gave %v", err)
	}
}

func TestIntentsOfAnApplyThatDiedAreSettledByTheServersWord(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := release(t, "{}")
	b.converge(r)
	journal := b.Connect("postgres")
	intend := func(name string, intent ledger.Intent) {
		intent.Events = []audit.Event{audit.New("test", audit.StatementExecuted, name, audit.Data{})}
		must(ledger.Intend(t.Context(), journal, intent))(t)
	}
	for _, end := range []string{"COMMIT", "ROLLBACK", "SELECT"} {
		var xid string
		work := b.Connect("t")
		must(work.Exec(t.Context(), "BEGIN"))(t)
		if err := work.QueryRow(t.Context(), "SELECT pg_current_xact_id()::text").Scan(&xid); err != nil {
			t.Fatal(err)
		}
		intend(end, ledger.Intent{XID: xid})
		must(work.Exec(t.Context(), end))(t)
	}
	intend("future", ledger.Intent{XID: "999999999"})
	intend("created", ledger.Intent{Database: "made"})
	intend("not dropped", ledger.Intent{Database: "t"})
	b.SQL("t", "CREATE DATABASE made")

	b.converge(r)
	var got []string
	for _, e := range b.drain() {
		got = append(got, e.Subject+" "+string(e.Data.Outcome))
	}
	if want := "COMMIT succeeded, ROLLBACK rolled_back, future unconfirmed, created succeeded, not dropped rolled_back"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	b.holds("\\c postgres\n(SELECT count(*) = 1 FROM pgpillar.intent)")
}

func TestAnApplyThatLosesTheLedgerMidwayLosesNoEvent(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, "{}"))
	// The trigger ends the apply's other sessions while its change is in flight.
	b.SQL("t", `CREATE FUNCTION cut() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'pgpillar' AND pid <> pg_backend_pid(); END $$;
		CREATE EVENT TRIGGER cut ON ddl_command_end WHEN TAG IN ('CREATE SCHEMA') EXECUTE FUNCTION cut()`)
	r := release(t, "{databases: {t: {schemas: {fresh: {}}}}}")
	result, err := b.engine.Apply(t.Context(), r)
	if err == nil || len(result.Applied) != 1 {
		t.Fatalf("got %+v, %v", result, err)
	}
	b.converge(r)
	if events := only(b.drain(), audit.StatementExecuted); len(events) != 1 || events[0].Data.Outcome != audit.Succeeded {
		t.Errorf("the statement's events are %+v", events)
	}
}

func TestTheOutboxKeepsWhatWasNotSentAndItsOrder(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(release(t, "{}"))
	fill := func(n, size int) {
		b.SQL("postgres", fmt.Sprintf(`INSERT INTO pgpillar.outbox (event)
			SELECT json_build_object('id', i::text, 'subject', repeat('x', %d)) FROM generate_series(1, %d) i`, size, n))
	}
	fill(300, 5000)
	var sent []audit.Event
	down := errors.New("down")
	err := b.engine.Drain(t.Context(), func(_ context.Context, batch []audit.Event) error {
		if len(batch)*5000 > 1<<20 {
			t.Errorf("a batch of %d events is too big for a message", len(batch))
		}
		if len(sent) > 0 {
			return down
		}
		sent = batch
		return nil
	})
	if sent = append(sent, b.drain()...); !errors.Is(err, down) || len(sent) != 300 {
		t.Fatalf("got %d events and %v", len(sent), err)
	}
	for i, e := range sent {
		if e.ID != fmt.Sprint(i+1) {
			t.Fatalf("event %d is %s", i+1, e.ID)
		}
	}

	fill(10_500, 0)
	b.converge(release(t, "{roles: {a: {}}}"))
	b.holds("\\c postgres\n(SELECT count(*) = 10502 FROM pgpillar.outbox)")
	b.converge(issued(release(t, "{roles: {a: {}, b: {}}}"), 1))
	b.converge(release(t, "{roles: {a: {}, b: {}, c: {}}}"))
	b.holds("\\c postgres\n(SELECT count(*) = 10506 FROM pgpillar.outbox)")
}

func TestAnEngineHoldsNoSessionBetweenCalls(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.converge(withPassword(t, release(t, reads), "ro", "x"))
	b.drain()
	must(b.engine.Salts(t.Context()))(t)
	must(b.engine.Describe(t.Context()))(t)
	testbed.Eventually(t, b.is("NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'pgpillar')"))
}

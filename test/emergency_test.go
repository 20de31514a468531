package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// gate makes each CREATE SCHEMA in a database wait until the table public.open has a row.
const gate = `CREATE TABLE public.open ();
CREATE FUNCTION public.gate() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN WHILE NOT EXISTS (SELECT FROM public.open) LOOP PERFORM pg_sleep(0.02); END LOOP; END $$;
CREATE EVENT TRIGGER gate ON ddl_command_start WHEN TAG IN ('CREATE SCHEMA') EXECUTE FUNCTION public.gate()`

const atGate = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'CREATE SCHEMA%'"

func (n *node) command(code int, args ...string) cli.Result {
	n.t.Helper()
	result := cli.RunProgram(n.t, "pgpillar-agent", append(args, "--config", filepath.Join(n.dir, "agent.yaml"))...)
	if result.Code != code {
		n.t.Fatalf("pgpillar-agent %s: exit %d, want %d:\n%s", args, result.Code, code, result)
	}
	return result
}

func TestLocksAndExpiryDoNotWaitForAnApply(t *testing.T) {
	t.Parallel()
	const databases = "  databases:\n    fast: {}\n    slow: {}\n"
	f, primary, replica := startPair(t, "{}", kimAndReaders+databases)
	primary.SQL("slow", gate)
	f.want(0, "access", "grant", "a", "kim", "--role", "readers", "--for", "1h", "--reason", "INC-1")
	session := sessionOf(t, replica.Postgres, "app")
	end := time.Now().Add(8 * time.Second).UTC().Format(time.RFC3339)
	f.repo.Commit(map[string]string{"a.sls": kimAndReaders + "    lee: {member_of: {readers: {expires: " + end + "}}}\n" +
		strings.Replace(databases, "slow: {}", "slow: {schemas: {late: }}", 1) +
		"  grants: {g: {to: readers, database: fast, privileges: {database: create}, expires: " + end + "}}\n"})
	awaitSQL(t, primary.Postgres, atGate, "1")
	primary.SQL("postgres", "GRANT CREATE ON DATABASE fast TO readers")

	f.want(0, "access", "lock", "a", "app", "--reason", "leaked").Says(t, "1 done")
	f.want(0, "access", "revoke", "a", "kim", "--role", "readers").Says(t, "1 done")
	if primary.Login("app", "sesame") == nil || replica.Login("app", "sesame") == nil || session.Ping(t.Context()) == nil || primary.SQL("postgres", kimReads) != "f" {
		t.Error("the orders are reported as done, and are not")
	}
	const expired = "SELECT pg_has_role('lee', 'readers', 'member') OR has_database_privilege('readers', 'fast', 'create')"
	awaitSQL(t, primary.Postgres, expired, "f")
	awaitSQL(t, primary.Postgres, atGate, "1")

	primary.SQL("slow", "INSERT INTO public.open DEFAULT VALUES")
	f.await("a", protocol.StateConverged)
	primary.wantLogins("kim lee")
	awaitSQL(t, primary.Postgres, expired+" OR pg_has_role('kim', 'readers', 'member')", "f")
	last := f.awaitEvent(audit.StatementExecuted, "CREATE SCHEMA")
	for text, trigger := range map[string]audit.Trigger{`"app" NOLOGIN`: audit.ByOperator, `REVOKE "readers" FROM "kim"`: audit.ByOperator} {
		if event := f.awaitEvent(audit.StatementExecuted, text); event.Number > last.Number || event.Data.Trigger != trigger {
			t.Errorf("the apply's statement is event %d, and this is %+v", last.Number, event)
		}
	}
	if event := f.awaitEvent(audit.StatementExecuted, "REVOKE CREATE ON DATABASE"); event.Number > last.Number || event.Data.Trigger != audit.ByExpiry {
		t.Errorf("the apply's statement is event %d, and this is %+v", last.Number, event)
	}
	f.want(0, "audit", "verify")
}

func TestStatusNamesAStandbyThatHasNotReplayedALock(t *testing.T) {
	t.Parallel()
	f, _, replica := startPair(t, "{}", kimAndReaders)
	replica.SQL("postgres", "SELECT pg_wal_replay_pause()")
	awaitSQL(t, replica.Postgres, "SELECT pg_get_wal_replay_pause_state()", "paused")
	f.want(1, "access", "lock", "a", "kim").Says(t, "failed", "pg.2: the change has not reached")
	f.glance().Says(t, "0/1", "pg.2: a lock or an expiry has not taken effect for kim")
	replica.SQL("postgres", "SELECT pg_wal_replay_resume()")
	f.awaitHeld("a")
}

func TestALockDoesNotWaitForALeaseThatIsBeingJudged(t *testing.T) {
	t.Parallel()
	f := startFleet(t, map[string]string{"top.sls": "base: {a: [a]}", "a.sls": kimAndReaders + "  databases: {slow: }\n"})
	a := f.addNode("a")
	blocker := a.Connect("slow")
	if _, err := blocker.Exec(t.Context(), "BEGIN; LOCK pg_default_acl"); err != nil {
		t.Fatal(err)
	}
	var asking sync.WaitGroup
	asking.Go(func() {
		cli.Run(t, "access", "grant", "a", "kim", "--role", "readers", "--for", "1h", "--reason", "x", "--config", f.path("operator.yaml")).Says(t, "refused", "is locked")
	})
	defer asking.Wait()
	awaitSQL(t, a.Postgres, "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'", "1")
	f.want(0, "access", "lock", "a", "kim")
	blocker.Close(t.Context())
	asking.Wait()
	awaitSQL(t, a.Postgres, kimReads, "f")
}

func TestARefusedOrderDoesNothing(t *testing.T) {
	t.Parallel()
	f := startFleet(t, map[string]string{"fleet.yaml": "clusters: {a: }\n", "top.sls": "base: {a: [a]}", "a.sls": kimAndReaders})
	a := f.addNode("a")
	a.SQL("postgres", "CREATE ROLE staff; CREATE ROLE empty; CREATE ROLE clerk LOGIN IN ROLE staff")
	f.want(0, "access", "lock", "a", "kim")
	for _, args := range [][]string{
		{"access", "grant", "-L", "a,typo", "app", "--role", "readers", "--for", "1h"},
		{"access", "lock", "-L", "a,typo", "app"},
		{"access", "unlock", "-L", "a,typo", "kim"},
		{"suspend", "-L", "a,typo"},
		{"hold", "-L", "a,typo", "user.app", "--for", "1h"},
	} {
		f.want(1, append(args, "--reason", "x")...).Says(t, "typo")
	}
	f.want(1, "access", "lock", "a", "staff").Says(t, "refused", "is a group")
	f.want(1, "access", "lock", "a", "empty").Says(t, "refused", "is a group")
	f.want(1, "access", "lock", "a", "postgres").Says(t, "refused", "protected")
	f.want(1, "access", "unlock", "a", "kim").Says(t, "reason")
	f.want(1, "hold", "a", "user.ap", "--for", "1h", "--reason", "x").Says(t, `did you mean "user.app"`)
	f.want(1, "hold", "a", "user.app", "--for", "8d", "--reason", "x").Says(t, "7d")
	kim := filepath.Join(f.issue("operator/kim", "--role", "operator"), "operator.yaml")
	cli.Want(t, 1, "access", "unlock", "a", "kim", "--reason", "it was me", "--config", kim).Says(t, "your own role")

	if orders := f.status("a").Orders; len(orders.Locks) != 1 || len(orders.Leases)+len(orders.Holds) > 0 || orders.Suspension.Active {
		t.Errorf("the orders are %+v", orders)
	}
	a.wantLogins("app clerk")
	if data := f.awaitEvent(audit.Unlocked, "your own role").Data; data.Outcome != audit.Refused || data.Reason != "it was me" {
		t.Errorf("the attempt is recorded as %+v", data)
	}
}

func TestALoginThatIsRevivedByHandIsDrift(t *testing.T) {
	t.Parallel()
	f := startFleet(t, map[string]string{"top.sls": "base: {a: [a]}", "a.sls": users("kim", "leaver")})
	a := f.addNode("a")
	f.repo.Commit(map[string]string{"a.sls": users("kim")})
	f.await("a", protocol.StateConverged)
	f.want(0, "access", "lock", "a", "kim")
	a.restartEager()
	for _, user := range []string{"kim", "leaver"} {
		a.SQL("postgres", "ALTER ROLE "+user+" LOGIN")
		testbed.Eventually(t, func() error {
			again := f.events(func(e audit.Event) bool { return e.Data.SQL == `ALTER ROLE "`+user+`" NOLOGIN` })[1:]
			if len(again) == 0 || slices.ContainsFunc(again, func(e audit.Event) bool { return e.Data.Trigger != audit.ByDrift }) {
				return fmt.Errorf("the repair's events are %+v", again)
			}
			return nil
		})
	}
	if metrics := mustGet(t, a.http+"/metrics"); strings.Contains(metrics, "pgpillar_agent_drift_statements_total 0") {
		t.Errorf("no drift is counted:\n%s", metrics)
	}
}

const appLimit = "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"

func TestAHoldAndASuspensionEndByThemselves(t *testing.T) {
	t.Parallel()
	f := startFleet(t, map[string]string{"top.sls": "base: {a: [a]}", "a.sls": kimAndReaders})
	a := f.addNode("a")
	f.want(0, "hold", "a", "user.app", "--for", "1h", "--reason", "INC-7").Says(t, "user.app is held until")
	a.SQL("postgres", "ALTER ROLE app CONNECTION LIMIT 5; ALTER ROLE kim CREATEDB")
	f.want(0, "apply", "a").Says(t, "user.app: it differs from the pillar, and is held")
	awaitSQL(t, a.Postgres, "SELECT rolcreatedb FROM pg_roles WHERE rolname = 'kim'", "f")
	f.want(0, "plan", "a").Says(t, "differs from the pillar in 1 held resource")
	cli.Want(t, 0, "apply", "a", "--pillar", f.repo.Dir, "--dsn", a.DSN("postgres"))
	f.await("a", protocol.StateHeld)
	f.glance().Says(t, "user.app is held by operator/admin until", "INC-7")
	awaitSQL(t, a.Postgres, appLimit, "5")
	f.want(0, "access", "lock", "a", "app")
	f.want(3, "access", "unlock", "a", "app", "--reason", "x").Says(t, "waiting", "user.app is held")
	f.want(0, "unhold", "a", "user.app")
	a.wantLogins("app kim")
	awaitSQL(t, a.Postgres, appLimit, "-1")
	f.want(1, "unhold", "a", "user.app").Says(t, "is not held")
	if event := f.awaitEvent(audit.Held, ""); event.Subject != "user.app" || event.Data.Expires.IsZero() {
		t.Errorf("the hold's event is %+v", event)
	}

	t.Log("A later hold replaces an earlier one, and ends with no master and no drift check.")
	f.want(0, "hold", "a", "user.app", "--for", "1h", "--reason", "x")
	a.SQL("postgres", "ALTER ROLE app CONNECTION LIMIT 5")
	f.want(0, "hold", "a", "user.app", "--for", "3s", "--reason", "x")
	f.master.Stop()
	awaitSQL(t, a.Postgres, appLimit, "-1")
	f.start()
	f.await("a", protocol.StateConverged)

	t.Log("Status counts the drift of a suspended cluster, which catches up when its time is over.")
	a.SQL("postgres", "ALTER ROLE app CONNECTION LIMIT 5")
	f.want(0, "suspend", "a", "--for", "1h").Says(t, "suspended until")
	awaitSaid(t, func() string { return f.glance().String() }, "the server differs from its release")
	f.repo.Commit(map[string]string{"a.sls": kimAndReaders + "    newer: {}\n"})
	f.await("a", protocol.StateSuspended)
	f.want(0, "suspend", "a", "--for", "2s")
	f.await("a", protocol.StateConverged)
	a.wantLogins("app kim newer")
	awaitSQL(t, a.Postgres, appLimit, "-1")
}

func TestOnCallActsWithNoMasterAndItOutlastsAFailover(t *testing.T) {
	t.Parallel()
	f, primary, replica := startPair(t, "{}", kimAndReaders+"    lee: {}\n")
	onPrimary, onReplica := sessionOf(t, primary.Postgres, "kim"), sessionOf(t, replica.Postgres, "kim")
	f.master.Stop()
	replica.command(1, "lock", "kim", "--reason", "x").Says(t, "run this on the leader's node")
	primary.command(1, "lock", "kimm", "--reason", "x").Says(t, "no role")
	primary.command(1, "lock", "readers", "--reason", "x").Says(t, "is a group")
	primary.command(1, "hold", "user.ap", "--for", "1h", "--reason", "x").Says(t, "did you mean")
	wantAlive(t, onReplica)

	primary.command(0, "lock", "kim", "--reason", "stolen laptop").Says(t, "done: kim cannot log in", "1 of 1")
	awaitEnd(t, onPrimary, onReplica)
	primary.command(0, "hold", "user.app", "--for", "1h", "--reason", "INC-8", "--format", "json").Says(t, `"state":"done"`)
	primary.agent.Stop()
	primary.command(0, "lock", "lee", "--reason", "the agent is down too")

	leader := replica.takeOverFrom(primary)
	leader.SQL("postgres", "ALTER ROLE app CONNECTION LIMIT 5; ALTER ROLE kim LOGIN CREATEDB")
	leader.restartEager()
	awaitSQL(t, leader.Postgres, "SELECT rolcanlogin OR rolcreatedb FROM pg_roles WHERE rolname = 'kim'", "f")
	f.start()
	if orders := f.await("a", protocol.StateHeld).Orders; len(orders.Locks) != 2 || len(orders.Holds) != 1 {
		t.Errorf("status shows the orders %+v", orders)
	}
	if data := f.awaitEvent(audit.Held, "").Data; data.Reason != "INC-8" || data.Node != "pg.1" || !strings.Contains(data.Actor, "@") {
		t.Errorf("the hold is recorded as %+v", data)
	}
	if locks := f.events(func(e audit.Event) bool { return e.Type == audit.Locked }); len(locks) != 2 {
		t.Errorf("the locks are recorded as %+v", locks)
	}
	f.want(0, "key", "delete", "agent/a/pg.1")
	leader.agent.Stop()
	f.want(1, "access", "unlock", "a", "kim", "--reason", "it is found").Says(t, "refused", "cannot be asked")
	leader.start()
	f.await("a", protocol.StateHeld)
	f.want(0, "access", "unlock", "a", "kim", "--reason", "it is found")
	f.want(0, "unhold", "a", "user.app")
	leader.wantLogins("app kim")
	awaitSQL(t, leader.Postgres, appLimit, "-1")
	f.want(0, "audit", "verify")
}

// A folder in a file's place stands in for a full disk, which a test cannot make without privileges.
func TestALockIsReportedTrulyWhenTheAgentCannotWriteItsFiles(t *testing.T) {
	t.Parallel()
	f := startFleet(t, map[string]string{"top.sls": "base: {a: [a]}", "a.sls": kimAndReaders})
	a := f.addNode("a")
	if err := os.MkdirAll(filepath.Join(a.dir, "state", "orders", "in the way"), 0o700); err != nil {
		t.Fatal(err)
	}
	f.want(0, "access", "lock", "a", "kim").Says(t, "1 done", "could not keep its own copy")
	a.wantLogins("app")
}

func TestASwitchoverDuringAnApplyHaltsNoRollout(t *testing.T) {
	t.Parallel()
	const slow = "pgpillar:\n  databases: {slow: }\n"
	f := startFleet(t, map[string]string{"fleet.yaml": "clusters: {a: {}, b: {wave: 2}}\n", "top.sls": "base: {'*': [all]}", "all.sls": slow})
	primary, b := f.addNode("a"), f.addNode("b")
	primary.SQL("slow", gate)
	f.repo.Commit(map[string]string{"all.sls": "pgpillar:\n  users: {newer: }\n  databases: {slow: {schemas: {late: }}}\n"})
	awaitSQL(t, primary.Postgres, atGate, "1")
	replica := f.enrol("a", "pg.2", primary.StartStandby())
	replica.takeOverFrom(primary).SQL("slow", "INSERT INTO public.open DEFAULT VALUES")
	awaitLog(t, f.master, "a node did not take its release.*the apply was interrupted")
	f.await("b", protocol.StateQueued)
	replica.start()
	f.await("b", protocol.StateConverged)
	b.wantLogins("newer")
	if halts := f.events(func(e audit.Event) bool { return e.Type == audit.RolloutHalted }); len(halts) > 0 {
		t.Errorf("the rollout was halted: %+v", halts)
	}
}

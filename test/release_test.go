package test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestACommitBecomesDDLAndEvents(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a, b := f.addNode("a"), f.addNode("b.eu")
	a.wantLogins("only_a")
	b.wantLogins("only_b")
	tail := cli.Start(t, "pgpillar", "audit", "tail", "--config", f.path("operator.yaml"))
	untouched := f.status("b.eu")

	commit := f.repo.Commit(map[string]string{"a.sls": users("only_a", "added")})
	status := f.await("a", protocol.StateConverged)
	a.wantLogins("added only_a")

	event := f.awaitEvent(audit.StatementExecuted, "added")
	want := audit.Event{
		SpecVersion: "1.0", ID: event.ID, Source: "/pgpillar/clusters/a", Type: "pgpillar.statement.v1", Subject: "user.added",
		Time: event.Time, DataContentType: "application/json", Sender: "agent/a/pg.1", Link: event.Link,
		Data: audit.Data{
			Actor: "master", Trigger: audit.ByCommit, Outcome: audit.Succeeded, Cluster: "a", Node: "pg.1", Database: "postgres",
			Commit: commit, CommitSubject: "Change the pillar", Author: "Test <test@example.com>", Generation: status.Generation.String(),
			SQL: event.Data.SQL, Hazards: event.Data.Hazards,
		},
	}
	if diff := cmp.Diff(want, event); diff != "" || event.ID == "" || event.Time.IsZero() {
		t.Errorf("the event differs (-want +got):\n%s", diff)
	}
	awaitLog(t, tail, `release.issued(?s:.*)CREATE ROLE "?added`)

	if after := f.await("b.eu", protocol.StateConverged); after.Generation != untouched.Generation {
		t.Errorf("b.eu went from generation %s to %s for a commit that does not concern it", untouched.Generation, after.Generation)
	}
	f.want(0, "ping").Says(t, "primary, PostgreSQL")
	wantIn(t, mustGet(t, f.http+"/metrics"), `pgpillar_master_releases_total{outcome="issued"} 3`)
	wantIn(t, mustGet(t, a.http+"/metrics"), "pgpillar_agent_statements_total 2", "pgpillar_agent_connected 1")
	wantIn(t, mustGet(t, a.http+"/readyz")+mustGet(t, a.http+"/healthz")+mustGet(t, f.http+"/healthz"), "ok\nok\nok\n")
}

func TestASecondApplyRunsNoDDL(t *testing.T) {
	t.Parallel()
	files := twoClusters()
	files["fleet.yaml"] = "clusters: {a: {}}\n"
	files["a.sls"] = `pgpillar:
  users: {app: {password: a-password, member_of: readers}}
  groups: {readers: {}}
  databases: {shop: {schemas: {sales: {}}}}
  grants: {reads: {to: readers, database: shop, schemas: sales, access: read}}
`
	f := startFleet(t, files)
	a := f.addNode("a", "log_statement=ddl")
	const verifier = "SELECT rolpassword FROM pg_authid WHERE rolname = 'app'"
	log, stored, generation := a.Log(), a.SQL("postgres", verifier), f.status("a").Generation
	wantIn(t, log, "CREATE DATABASE")

	f.want(0, "plan", "a", "--detailed-exitcode")
	f.want(0, "apply", "a")
	f.master.Stop()
	f.start()
	f.await("a", protocol.StateConverged)
	f.want(0, "apply", "a")

	if more := strings.TrimPrefix(a.Log(), log); more != "" {
		t.Errorf("the server logged:\n%s", more)
	}
	if a.SQL("postgres", verifier) != stored || f.status("a").Generation != generation {
		t.Error("the verifier or the generation changed")
	}
}

func TestPlanShowsDriftAndApplyRepairsIt(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	a.SQL("postgres", "ALTER ROLE only_a CREATEDB")

	f.want(2, "plan", "a", "--detailed-exitcode", "--sql").Says(t, "user.only_a", "NOCREATEDB")
	// One cluster has no agent. That is an error, and stops no other.
	f.want(1, "apply", "*").Says(t, "b.eu", "has no agent")
	f.want(1, "ping").Says(t, "has no agent")
	f.want(0, "plan", "a", "--detailed-exitcode")
	if data := f.awaitEvent(audit.StatementExecuted, "NOCREATEDB").Data; data.Actor != "operator/admin" || data.Trigger != audit.ByOperator {
		t.Errorf("the repair is recorded as %+v", data)
	}

	f.repo.Git("checkout", "-q", "-b", "proposal")
	f.master.Stop()
	f.configure(`branch: ""`, "branch: main")
	f.start()
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "proposed")})
	testbed.Eventually(t, func() error { return ready(a.http) })
	f.want(0, "plan", "a", "--rev", "proposal", "--format", "markdown").Says(t, "```diff", "user.proposed")
	wantIn(t, f.want(0, "import", "a").Stdout, "only_a")
	f.want(0, "import", "a", "--out", t.TempDir()).Says(t, "roles.sls")
	a.wantLogins("only_a")
}

func TestApplyFetchesAndReportsWhatTheCommitChanged(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoClusters())
	f.configure("poll_interval: 100ms", "poll_interval: 1h")
	f.start()
	f.addNode("a")
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "fetched")})
	f.want(0, "apply", "a").Says(t, "user.fetched (create)")
	f.want(0, "apply", "a").Says(t, "No changes")
}

func TestAnAgentThatWasOffCatchesUp(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	a.agent.Stop()
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "meanwhile")})
	f.await("a", protocol.StateUnreachable)

	a.start()
	awaitSQL(t, a.Postgres, loginsQuery, "meanwhile only_a")

	// And one that stayed up while the master was down pulls when it reconnects.
	f.master.Kill()
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "meanwhile", "later")})
	f.start()
	awaitSQL(t, a.Postgres, loginsQuery, "later meanwhile only_a")
}

func TestDriftIsRepairedAndRecordedWhileTheMasterIsAway(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	f.master.Stop()
	a.restartEager()
	if ready(a.http) == nil {
		t.Error("the agent is ready with no master")
	}

	a.SQL("postgres", "GRANT pg_read_all_data TO only_a")
	awaitSQL(t, a.Postgres, "SELECT pg_has_role('only_a', 'pg_read_all_data', 'member')", "f")
	f.start()
	if data := f.awaitEvent(audit.StatementExecuted, "REVOKE").Data; data.Actor != "agent/a/pg.1" || data.Trigger != audit.ByDrift {
		t.Errorf("the repair is recorded as %+v", data)
	}
}

func TestOnlyThePrimaryWritesAndAPromotedReplicaCarriesOn(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	primary := f.addNode("a")
	replica := f.enrol("a", "pg.2", primary.StartStandby())
	replica.configure("interval: 1h", "interval: 200ms")
	replica.start()

	f.repo.Commit(map[string]string{"a.sls": users("only_a", "replicated")})
	generation := f.await("a", protocol.StateConverged).Generation
	awaitSQL(t, replica.Postgres, loginsQuery, "only_a replicated")
	awaitLog(t, replica.agent, "release received.*"+generation.String())
	if log := replica.Log(); strings.Contains(log, "read-only transaction") || strings.Contains(log, "during recovery") {
		t.Errorf("the agent tried to write on the replica:\n%s", log)
	}

	primary.Stop()
	replica.SQL("postgres", "SELECT pg_promote(); ALTER ROLE replicated SUPERUSER")
	if node := f.awaitEvent(audit.StatementExecuted, "NOSUPERUSER").Data.Node; node != "pg.2" {
		t.Errorf("the repair came from %q", node)
	}
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "replicated", "promoted")})
	awaitSQL(t, replica.Postgres, loginsQuery, "only_a promoted replicated")
}

func TestAMasterRestoredFromACopyOutranksWhatAgentsHold(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	f.master.Stop()
	backup := t.TempDir()
	if err := os.CopyFS(backup, os.DirFS(f.path("store"))); err != nil {
		t.Fatal(err)
	}
	f.start()
	for _, name := range []string{"one", "two"} {
		f.repo.Commit(map[string]string{"a.sls": users("only_a", name)})
		f.await("a", protocol.StateConverged)
	}
	f.master.Stop()

	if err := os.RemoveAll(f.path("store")); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(backup, f.path("store")); err != nil {
		t.Fatal(err)
	}
	f.repo.Commit(map[string]string{"a.sls": users("only_a")})
	f.start()
	awaitSQL(t, a.Postgres, loginsQuery, "only_a")
}

func TestObserveReportsAndChangesNothing(t *testing.T) {
	t.Parallel()
	files := twoClusters()
	files["fleet.yaml"] = "clusters: {a: {mode: observe}}\n"
	f := startFleet(t, files)
	a := f.enrol("a", "pg.1", testbed.StartPostgres(t))
	a.start()
	f.await("a", protocol.StateDrifted)
	f.want(0, "apply", "a").Says(t, "observe")
	a.wantLogins("")
}

func TestStateLargerThanANATSMessageArrives(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	// Random, so that it is still past 1 MiB when compressed.
	const roles, commentSize = 100, 26 * 800
	sls := "#!yaml\npgpillar:\n  users: {only_a: {}}\n  groups:\n"
	for i := range roles {
		var comment strings.Builder
		for comment.Len() < commentSize {
			comment.WriteString(rand.Text())
		}
		sls += fmt.Sprintf("    g%d: {comment: %s}\n", i, &comment)
	}
	f.repo.Commit(map[string]string{"a.sls": sls})
	f.want(0, "apply", "a")
	awaitSQL(t, a.Postgres, "SELECT sum(length(description)) FROM pg_shdescription WHERE classoid = 'pg_authid'::regclass", fmt.Sprint(roles*commentSize))
	f.awaitEvent(audit.StatementExecuted, "g99")
}

func TestStatusShowsAWrongOwnerUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	shop := func(keys string) {
		f.repo.Commit(map[string]string{"a.sls": users("only_a") + "\n  databases: {shop: {schemas: {sales: {owner: only_a" + keys + "}}}}\n"})
		f.await("a", protocol.StateConverged)
	}
	shop("")
	a.SQL("shop", "CREATE TABLE sales.restored()")
	f.want(0, "apply", "a", "--yes")
	f.want(0, "status", "a").Says(t, "(restored) belong to postgres")

	shop(", owns_objects: true")
	if notices := f.status("a").Notices; len(notices) > 0 {
		t.Errorf("status still says %q", notices)
	}
}

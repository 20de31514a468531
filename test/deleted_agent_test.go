package test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const deletedQuery = "SELECT coalesce(string_agg(node, ' ' ORDER BY node), '') FROM pgpillar.deleted_key"

// addReplica starts a standby of the cluster a, and waits until its agent holds the release.
func (f *fleet) addReplica(primary *node) *node {
	f.t.Helper()
	replica := f.enrol("a", "pg.2", primary.StartStandby())
	replica.start()
	testbed.Eventually(f.t, func() error {
		if s := f.status("a"); s.Nodes[1].Held != s.Generation {
			return fmt.Errorf("the replica lacks the release: %+v", s)
		}
		return nil
	})
	return replica
}

func (f *fleet) awaitDeletedAgain(n *node) {
	f.t.Helper()
	f.awaitEvent(audit.KeyDeleted, "ledger knows as deleted")
	testbed.Eventually(f.t, func() error {
		if f.admits(n.dir) {
			return fmt.Errorf("the deleted key in %s works", n.dir)
		}
		return nil
	})
}

func TestARestoreDoesNotBringBackADeletedAgent(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	primary := f.addNode("a")
	leaver := f.addReplica(primary)
	backup := f.backUp()

	t.Log("The primary's agent is away, and records the deletion when it returns.")
	leaver.cutOffFrom(primary)
	primary.agent.Stop()
	f.want(0, "key", "delete", "agent/a/pg.2")
	primary.start()
	awaitSQL(t, primary.Postgres, deletedQuery, "pg.2")

	t.Log("The deleted node is the first to connect, as a primary whose ledger lacks the deletion. It gets nothing.")
	primary.agent.Stop()
	leaver.agent.Stop()
	leaver.SQL("postgres", "SELECT pg_promote()")
	held := leaver.bundle()
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "after")})
	f.restore(backup)
	leaver.start()
	awaitLog(t, leaver.agent, "connected to the master")
	f.want(1, "apply", "a").Says(t, "the master was restored, and waits up to 30s for pg.1")

	primary.start()
	f.awaitDeletedAgain(leaver)
	f.await("a", protocol.StateConverged)
	f.wantKeys("agent/*", "pg.1 accepted")
	primary.wantLogins("after only_a")
	leaver.wantLogins("only_a")
	if !bytes.Equal(leaver.bundle(), held) {
		t.Error("the deleted node got a release")
	}
}

func TestADeletedPrimaryRecordsItsOwnDeletion(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.joinNode(f.token("a", "--accept"))
	f.await("a", protocol.StateConverged)
	backup := f.backUp()
	f.want(0, "key", "delete", "agent/a/pg.1")
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "after")})
	f.restore(backup)
	f.awaitDeletedAgain(a)
	a.wantLogins("only_a")

	t.Log("The same key can join again, and is not deleted by a later restore.")
	f.join(0, a.dir, f.token("a", "--accept"))
	f.await("a", protocol.StateConverged)
	f.restore(f.backUp())
	f.grow("after", "again")

	t.Log("A row that the master did not make deletes no key, and one that the ledger has lost comes back.")
	a.agent.Stop()
	a.SQL("postgres", "UPDATE pgpillar.deleted_key SET proof = 'made up'")
	a.start()
	awaitSQL(t, a.Postgres, deletedQuery, "pg.1 pg.1")
	f.grow("after", "again", "still")

	t.Log("A key that was replaced counts as deleted.")
	backup = f.backUp()
	f.issue("agent/a/pg.1", "--replace")
	f.restore(backup)
	testbed.Eventually(t, func() error {
		if keys := f.keys("agent/*"); len(keys) > 0 {
			return fmt.Errorf("the replaced key is back: %+v", keys)
		}
		return nil
	})
}

func TestARestoredMasterDoesNotWaitLongForANodeThatIsGone(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	primary := f.addNode("a")
	f.addReplica(primary).agent.Stop()
	f.restore(f.backUp())
	f.grow("after")
	f.wantKeys("agent/*", "pg.1 accepted, pg.2 accepted")
}

func TestDeletingAnAgentLeavesAnObservedClusterAlone(t *testing.T) {
	t.Parallel()
	files := twoClusters()
	files["fleet.yaml"] = "clusters:\n  a: {env: prod, mode: observe}\n  b.eu: {env: prod}\n"
	f := startFleet(t, files)
	a := f.enrol("a", "pg.1", testbed.StartPostgres(t))
	a.start()
	f.await("a", protocol.StateDrifted)
	f.want(0, "key", "delete", "agent/a/pg.1")
	if a.SQL("postgres", "SELECT count(*) FROM pg_namespace WHERE nspname = 'pgpillar'") != "0" {
		t.Error("the deletion has created a ledger")
	}
}

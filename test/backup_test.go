package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// restore loses the master's folder, and makes another from a backup.
func (f *fleet) restore(backup string) {
	f.t.Helper()
	f.master.Stop()
	if err := os.RemoveAll(f.dir); err != nil {
		f.t.Fatal(err)
	}
	f.dir = f.t.TempDir()
	cli.Want(f.t, 0, "master", "restore", backup, f.dir)
	f.start()
}

func TestAgentsCarryOnAfterARestore(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	f.grow("before")
	backup := filepath.Join(t.TempDir(), "backup")
	cli.Want(t, 0, "master", "backup", backup, "--config", f.path("master.yaml"))
	if mode := must(os.Stat(backup)).Mode(); mode != 0o600 {
		t.Errorf("the backup has the mode %s", mode)
	}
	f.grow("before", "between")
	f.want(0, "access", "lock", "a", "before")
	awaitSQL(t, a.Postgres, backlogQuery, "0")

	whole := readFile(t, backup)
	cut := filepath.Join(t.TempDir(), "cut")
	testbed.WriteFile(t, cut, whole[:len(whole)-3])
	empty := t.TempDir()
	cli.Want(t, 1, "master", "restore", cut, empty).Says(t, "damaged")
	if left := must(os.ReadDir(empty)); len(left) > 0 {
		t.Errorf("a refused restore left %v", left)
	}
	cli.Want(t, 1, "master", "restore", backup, f.dir).Says(t, "never replaces")
	cli.Want(t, 1, "master", "restore", backup, newFleet(t, twoClusters()).dir).Says(t, "never replaced")

	f.restore(backup)
	f.await("a", wire.StateConverged)
	f.want(0, "audit", "verify").Says(t, "not_restored")
	f.grow("before", "between", "after")
	f.awaitEvent(audit.StatementExecuted, `CREATE ROLE "before"`)
	f.awaitEvent(audit.MasterRestored, "from the backup of")
	f.want(0, "audit", "verify").Says(t, "came after the backup", "intact")

	t.Log("The ledger remembers a lock that the master has lost.")
	a.wantLogins("after between only_a")
	f.want(0, "access", "unlock", "a", "before", "--reason", "it is found")
	a.wantLogins("after before between only_a")
}

func TestApprovalsSurviveABackupOfAStoppedMaster(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	c.repo.CommitSigned(c.kim, billing("billing_app: {}"))
	c.waits()
	c.approve("sam", "sol")
	c.master.Stop()
	backup := filepath.Join(t.TempDir(), "backup")
	cli.Want(t, 0, "master", "backup", backup, "--config", c.path("master.yaml"))

	c.restore(backup)
	wantIn(t, toJSON(c.await("prod", wire.StateWaiting).Approval), `"filled_by":["sam"]`, `"filled_by":["sol"]`)
	c.approve("lee")
	prod.wantLogins("billing_app")
	c.want(0, "audit", "verify")

	t.Log("A restore does not take a cluster back to the backup's release while the head waits for approval again.")
	cli.Want(t, 0, "master", "backup", backup, "--config", c.path("master.yaml"))
	c.repo.CommitSigned(c.kim, billing("billing_next: {}"))
	c.waits()
	c.approve("sam", "sol", "lee")
	c.restore(backup)
	awaitLog(t, c.master, "only a reviewed head may replace that")
	c.waits()
	prod.wantLogins("billing_next")
}

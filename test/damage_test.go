package test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const storeStream, copyStream = "KV_pgpillar", "pgpillar-copy"

func (f *fleet) streamDir(stream string) string {
	return f.path(filepath.Join("store", "jetstream", "STORE", "streams", stream))
}

// damage changes a byte in the last message that a stopped master's stream has for a table.
func (f *fleet) damage(stream, table string) {
	f.t.Helper()
	path := filepath.Join(f.streamDir(stream), "msgs", "1.blk")
	block := must(os.ReadFile(path))
	block[bytes.LastIndex(block, []byte("."+table+"."))+1] ^= 1
	testbed.WriteFile(f.t, path, string(block))
}

// keep copies streams' files, and returns what puts them back.
func (f *fleet) keep(streams ...string) (putBack func()) {
	kept := f.t.TempDir()
	replace := func(to, from string) {
		if err := os.RemoveAll(to); err != nil {
			f.t.Fatal(err)
		}
		if err := os.CopyFS(to, os.DirFS(from)); err != nil {
			f.t.Fatal(err)
		}
	}
	for _, stream := range streams {
		replace(filepath.Join(kept, stream), f.streamDir(stream))
	}
	return func() {
		for _, stream := range streams {
			replace(f.streamDir(stream), filepath.Join(kept, stream))
		}
	}
}

func TestADeletedKeyStaysDeletedWhenItsRecordIsDamaged(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*cli.Daemon){"after a stop": (*cli.Daemon).Stop, "after a crash": (*cli.Daemon).Kill} {
		t.Run(name, func(t *testing.T) {
			f := startFleet(t, leaseFiles())
			leaver, other := f.issue("operator/leaver"), f.issue("operator/other")
			f.want(0, "key", "delete", "operator/leaver")
			end(f.master)
			f.damage(storeStream, "enrolment")
			backup := f.backUp()
			wantKeys := func(when string) {
				t.Helper()
				if f.admits(leaver) || !f.admits(other) {
					t.Errorf("%s, the deleted key works or the other does not", when)
				}
			}

			f.start()
			wantKeys("after the repair")
			wantIn(t, f.master.Log(), "repaired from its copy")
			wantIn(t, f.awaitEvent(audit.MasterActive, "repaired").Data.Message, "leaver")

			f.master.Stop()
			f.damage(copyStream, "enrolment")
			f.start()
			wantKeys("with the copy damaged")
			f.master.Stop()
			f.damage(storeStream, "enrolment")
			f.start()
			wantKeys("after a second repair")
			f.restore(backup)
			f.acceptRestored()
			wantKeys("from a backup of the damaged store")
		})
	}
}

func TestOrdersAndReleasesSurviveADamagedRecord(t *testing.T) {
	t.Parallel()
	f := startFleet(t, leaseFiles())
	a := f.addNode("a")
	f.repo.Commit(map[string]string{"a.sls": leasePillar + "  databases: {shop: {}}\n"})
	generation := f.await("a", protocol.StateConverged).Generation
	f.lease(0)
	// With the agent away, only the store knows of the orders.
	a.agent.Stop()
	f.want(1, "access", "revoke", "a", "app", "--role", "readers")
	f.want(1, "access", "lock", "a", "kim")
	for _, table := range []string{"orders", "release"} {
		f.master.Kill()
		f.damage(storeStream, table)
		f.start()
		if status := f.status("a"); status.Generation != generation || len(status.Orders.Leases) > 0 || len(status.Orders.Locks) != 1 {
			t.Errorf("with a record of %s damaged, the status is %+v", table, status)
		}
	}
	a.start()
	awaitSQL(t, a.Postgres, loginsQuery, "app lee")
	awaitSQL(t, a.Postgres, leaseQuery, "false")
}

func TestAStoreThatIsBehindTheTrailDoesNotStart(t *testing.T) {
	t.Parallel()
	f := startFleet(t, leaseFiles())
	leaver := f.issue("operator/leaver")
	f.master.Stop()
	putBack := f.keep(storeStream, copyStream)
	f.start()
	f.want(0, "key", "delete", "operator/leaver")
	f.master.Stop()
	putBack()
	for range 2 {
		cli.Want(t, 1, "master", "run", "--config", f.path("master.yaml")).Says(t, "has lost its last records", "pgpillar master backup")
	}

	t.Log("What the message says to do works.")
	backup := f.backUp()
	f.restore(backup)
	f.want(0, "audit", "list").Says(t, "key.deleted")
	f.want(0, "key", "delete", "operator/leaver")
	if f.admits(leaver) {
		t.Error("the key works")
	}
}

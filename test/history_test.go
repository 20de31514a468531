package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func (f *fleet) history(args ...string) []protocol.PastRelease {
	f.t.Helper()
	return decodeLines[protocol.PastRelease](f.t, f.want(0, append([]string{"history", "--format", "json"}, args...)...).Stdout)
}

func (f *fleet) awaitHistory(want ...string) {
	f.t.Helper()
	testbed.Eventually(f.t, func() error {
		var got []string
		for _, r := range f.history() {
			got = append(got, fmt.Sprint(r.Cluster, " ", r.Generation.Counter, " ", r.Outcome))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the history is %q, want %q", got, want)
		}
		return nil
	})
}

func TestHistoryAndStatusTellWhatHappened(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	f.want(0, "history").Says(t, "no such release")
	n := f.addNode("a")
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "second")})
	f.await("a", protocol.StateConverged)
	testbed.WriteFile(t, f.repo.Dir+"/a.sls", users("only_a", "second")+"  databases:\n    d: {tablespace: nowhere}\n")
	f.repo.Git("commit", "-am", "Add a database \x1b[2J")
	status := f.await("a", protocol.StateFailed)
	f.awaitHistory("a 1 succeeded", "a 2 succeeded", "a 3 failed")

	f.want(0, "history", "-L", "a,b.eu").Says(t, status.Attempted[:8]+` Add a database \x1b[2J`)
	f.want(0, "history", "a", status.Attempted[:8]).Says(t, "generation "+status.Generation.String(), "failed on pg.1", "nowhere")
	f.want(0, "status", "-E", "a$").Says(t, "a, failed:", "nowhere", "1 cluster at commit "+status.Attempted[:8]+": 1 failed.")
	f.want(1, "status", "-G", "env:prod").Says(t, "b.eu, unreachable:", "error: no leader answers for b.eu;")
	if status.Applied != status.Attempted || status.Checked.IsZero() {
		t.Errorf("the status is %+v", status)
	}

	// A repair of drift is not part of the release that it restores.
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "second", "third")})
	f.await("a", protocol.StateConverged)
	n.SQL("postgres", "ALTER ROLE third CREATEDB")
	f.want(0, "apply", "a")
	f.awaitEvent(audit.StatementExecuted, `ALTER ROLE "third"`)
	if shown := f.history("a", "4"); len(shown) != 1 || len(shown[0].Statements) != 1 || !strings.HasPrefix(shown[0].Statements[0].SQL, `CREATE ROLE "third"`) {
		t.Errorf("release 4 is %+v", shown)
	}
	if last := f.history("--last", "2"); len(last) != 2 || last[0].Generation.Counter != 3 || last[0].Statements != nil {
		t.Errorf("the last two are %+v", last)
	}
	if len(f.history("--since", "1h")) != 4 || len(f.history("--since", "2999-01-01")) != 0 || len(f.history("b.eu")) != 0 {
		t.Error("--since or the target picks the wrong releases")
	}
	f.want(1, "history", "a", "99").Says(t, `no release "99"`)
	f.want(1, "access", "lock", "-L", "a,typo", "third").Says(t, `"typo" in the list matches no cluster`)
	f.want(1, "history", "typo").Says(t, "matches no cluster")
	f.want(1, "history", "-L", "a,typo").Says(t, `"typo" in the list matches no cluster`)
	f.want(1, "history", "--last", "0").Says(t, "between 1 and")

	f.want(0, "key", "delete", "agent/a/pg.1")
	f.repo.Commit(map[string]string{"fleet.yaml": "clusters: {b.eu: {}}\n"})
	f.await("b.eu", protocol.StateUnreachable)
	if len(f.history("a")) != 4 {
		t.Error("a cluster that has left the fleet has lost its history")
	}
	f.want(0, "history", "a", "--since", "2999-01-01").Says(t, "no such release")
	f.want(0, "history", "-L", "a,b.eu")
	f.want(0, "audit", "list", "--cluster", "a").Says(t, "release.applied")
}

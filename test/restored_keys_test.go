package test

import (
	"path/filepath"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestRestoredOperatorsAndSIEMsArePending(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	leaver, kim := f.issue("operator/leaver", "--role", "admin"), f.issue("operator/kim", "--role", "admin")
	ci, s := f.issue("operator/ci", "--role", "viewer", "--valid-for", "1h"), f.siem()
	as := func(dir string, code int, args ...string) cli.Result {
		t.Helper()
		return cli.Want(t, code, append(args, "--config", filepath.Join(dir, "operator.yaml"))...)
	}
	token := as(leaver, 0, "key", "token", "a", "--accept").Stdout
	backup := f.backUp()
	f.want(0, "key", "delete", "operator/leaver")

	f.restore(backup)
	as(leaver, 1, "key", "accept", "operator/leaver").Says(t, "may be pending")
	f.join(1, t.TempDir(), token, "--standalone", "--name", "pg.1")
	received := testbed.WriteFile(t, filepath.Join(t.TempDir(), "trail"), "")
	awaitLog(t, s.forward("--file", received), "whether this key is accepted")
	if got := readFile(t, received); got != "" {
		t.Errorf("a pending SIEM got %s", got)
	}
	const pending = "admin accepted, ci pending, kim pending, leaver pending, main pending"
	f.wantKeys("*", pending)
	f.want(0, "key", "list", "operator/leaver").Says(t, "admin, restored from a backup")

	t.Log("They stay pending through a second backup and restore.")
	f.restore(f.backUp())
	f.wantKeys("*", pending)

	t.Log("An accepted key works with the files and the role that it had.")
	f.want(0, "key", "accept", "operator/kim")
	as(kim, 0, "key", "accept", "siem/main")
	as(kim, 0, "key", "delete", "operator/leaver")
	s.awaitAll(func() string { return readFile(t, received) })

	t.Log("A new key for a pending name replaces the old one, and gets no more rights.")
	out := filepath.Join(t.TempDir(), "out")
	f.want(1, "key", "issue", "operator/ci", "--out", out).Says(t, "has a key already")
	f.want(1, "key", "issue", "operator/ci", "--out", out, "--replace").Says(t, "fixed life")
	f.issue("operator/ci", "--replace", "--valid-for", "1h")
	f.wantKeys("*", "admin accepted, ci accepted, kim accepted, main accepted")
	if role := f.keys("operator/ci")[0].Role; role != enrolment.RoleViewer || f.admits(ci) || f.admits(leaver) {
		t.Errorf("ci has the role %s, or a withdrawn key works", role)
	}
}

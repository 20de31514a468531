package test

import (
	"testing"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestAnOldPasswordStaysDead(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true, overlap: true")
	wantDead := func(login, password string) {
		t.Helper()
		if r.primary.Login(login, password) == nil {
			t.Errorf("the old password of %s works", login)
		}
	}

	t.Log("--now closes a login that was draining, also where nothing is retired.")
	r.repo.Commit(map[string]string{"fleet.yaml": "clusters:\n  a: {env: prod, mode: additive}\n  b.eu: {env: prod}\n"})
	r.await("a", protocol.StateConverged)
	login, password := r.published()
	draining := r.session(r.primary)
	r.repo.Commit(appWith("generate: true"))
	r.awaitNotice("app is published, and app_a still works")
	r.want(0, "secret", "rotate", "a", "app", "--now")
	awaitCutOff(t, draining)
	wantDead(login, password)
	r.awaitDone("app")

	t.Log("It is not over while a replica still takes the old password.")
	r.awaitReplica()
	login, password = r.published()
	r.replica.SQL("postgres", "SELECT pg_wal_replay_pause()")
	r.want(3, "secret", "rotate", "a", "app", "--now").Says(t, "pg.2 has not replayed")
	late := sessionWith(t, r.replica.Postgres, login, password)
	r.replica.SQL("postgres", "SELECT pg_wal_replay_resume()")
	awaitCutOff(t, late)
	r.awaitDone("app")

	t.Log("A revert that returns to a secret gives it a new password.")
	login, password = r.published()
	r.repo.Commit(appWith("generate: true, vault: " + appSecret + "2"))
	r.await("a", protocol.StateConverged)
	r.repo.Git("revert", "--no-edit", "HEAD")
	r.await("a", protocol.StateConverged)
	wantDead(login, password)
	r.awaitDone("app")
	if err := r.primary.Login(r.published()); err != nil {
		t.Errorf("the published password gives %v", err)
	}
}

package test

import (
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
)

func TestARenamedUserKeepsItsGeneratedPassword(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		const (
			before    = "users: {app: {password: {generate: true}}, job: {password: {generate: true, overlap: true}}}"
			renamed   = "users: {web: {renamed_from: app, password: {generate: true}}, task: {renamed_from: job, password: {generate: true, overlap: true}}}"
			back      = "users: {app: {renamed_from: web, password: {generate: true}}, job: {renamed_from: task, password: {generate: true, overlap: true}}}"
			verifiers = "SELECT string_agg(oid || ' ' || coalesce(rolpassword, ''), ',' ORDER BY oid) FROM pg_authid"
		)
		r.release(before)
		first, second := r.vault.Get("secret/pdb/a/app")["password"].(string), r.vault.Get("secret/pdb/a/job")["password"].(string)
		stored := r.pg.SQL("postgres", verifiers)
		wantSecret := func(user, login, password string) {
			t.Helper()
			if data := r.vault.Get("secret/pdb/a/" + user); data["username"] != login || data["password"] != password {
				t.Errorf("the secret of %s is for %v, or has another password", user, data["username"])
			}
			r.wantLogin(login, password, true)
		}

		r.release(renamed)
		wantSecret("web", "web", first)
		wantSecret("task", "task_a", second)
		r.wantLogin("app", first, false)
		r.wantSQL(verifiers, stored)
		r.run(0, "plan", "--detailed-exitcode")

		t.Log("A plain revert changes nothing.")
		wantUnchanged := r.freeze()
		r.declare(before)
		r.run(3, "apply").Says(t, "add `renamed_from: web`")
		wantUnchanged()

		r.release(back)
		r.release(before)
		wantSecret("app", "app", first)
		wantSecret("job", "job_a", second)
		r.wantSQL(verifiers, stored)
		if events := r.recorded(audit.PasswordRotated); len(events) > 0 {
			t.Errorf("the events are %+v", events)
		}
	})
}

func TestARotationOutlastsARename(t *testing.T) {
	t.Parallel()
	r := startMasterRoute(t)
	r.release(appOverlapping)
	_, draining := r.appLogin()
	r.want(0, "secret", "rotate", "a", "app").Says(t, "app_a still works")
	_, published := r.appLogin()
	r.release("users: {web: {renamed_from: app, password: {generate: true, overlap: true}}}")
	r.wantLogin("web_b", published, true)
	r.wantLogin("web_a", draining, true)
	r.want(0, "status", "a").Says(t, "rotation of web: web_b is published, and web_a still works")
}

func TestALockOutlastsARename(t *testing.T) {
	t.Parallel()
	for login, password := range map[string]string{"web": "{generate: true}", "web_a": "{generate: true, overlap: true}"} {
		t.Run(login, func(t *testing.T) {
			t.Parallel()
			r := startMasterRoute(t)
			r.release("users: {app: {password: " + password + "}}")
			_, generated := r.appLogin()
			r.want(0, "access", "lock", "a", "app")

			r.release("users: {web: {renamed_from: app, password: " + password + "}}")
			r.wantLogin(login, generated, false)
			r.want(1, "access", "unlock", "a", "web", "--reason", "it is over").Says(t, "access unlock a app")
			r.release("users: {web: {password: " + password + "}}")
			r.wantLogin(login, generated, false)

			r.want(0, "access", "unlock", "a", "app", "--reason", "it is over")
			r.wantLogin(login, generated, true)
		})
	}
}

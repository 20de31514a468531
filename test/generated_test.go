package test

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

const (
	appGenerated   = "users: {app: {password: {generate: true}}}"
	appOverlapping = "users: {app: {password: {generate: true, overlap: true}}}"
)

// keepTrying fails the test if one of the passwords lets in app or a login of it, until stop is called and once more then.
func (r *route) keepTrying(passwords ...string) (stop func()) {
	var (
		stopped atomic.Bool
		client  sync.WaitGroup
	)
	try := func() {
		for _, login := range []string{"app", "app_a", "app_b"} {
			for _, password := range passwords {
				if conn, err := pgx.Connect(r.t.Context(), fmt.Sprintf("%s user=%s password=%s", r.pg.DSN("postgres"), login, password)); err == nil {
					r.t.Errorf("an old password lets %s in", login)
					conn.Close(r.t.Context())
				}
			}
		}
	}
	client.Go(func() {
		for !stopped.Load() {
			try()
		}
		try()
	})
	stop = func() {
		stopped.Store(true)
		client.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

// wantNewPassword lets app return, and checks that only a new password ever works.
func (r *route) wantNewPassword(users string, old ...string) {
	r.t.Helper()
	stop := r.keepTrying(old...)
	r.release(users)
	stop()
	login, password := r.appLogin()
	r.wantLogin(login, password, true)
	r.run(0, "apply")
	if _, again := r.appLogin(); again != password {
		r.t.Error("a second apply replaced the password again")
	}
}

func TestAGeneratedPasswordNeverComesBack(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		r.release(appGenerated)
		steps := []struct{ gone, back string }{
			{"users: {}", appGenerated},
			{"users: {app: {}}", appGenerated},
			{"users: {app: {ensure: absent}}", appGenerated},
			{"users: {}", appOverlapping},
			{"users: {app: {}}", appOverlapping},
			{"users: {}", appOverlapping},
			{"users: {}", appGenerated},
		}
		for _, step := range steps {
			t.Logf("From %s to %s.", step.gone, step.back)
			_, old := r.appLogin()
			r.release(step.gone)
			r.wantNewPassword(step.back, old)
		}
		if events := r.recorded(audit.PasswordRotated); len(events) != len(steps) || events[0].Subject != "user.app" {
			t.Errorf("the events are %+v", events)
		}
	})
}

func TestAUserThatLeftDuringARotationGetsNeitherPasswordBack(t *testing.T) {
	t.Parallel()
	r := startMasterRoute(t)
	r.release(appOverlapping)
	_, draining := r.appLogin()
	r.want(0, "secret", "rotate", "a", "app").Says(t, "app_a still works")
	_, published := r.appLogin()
	r.release("users: {}")
	r.wantNewPassword(appOverlapping, draining, published)
	if notices := r.await("a", protocol.StateConverged).Notices; len(notices) > 0 {
		t.Errorf("a rotation is under way: %q", notices)
	}
}

func TestADirectApplyGoesByTheLedgerWhereAMasterCameLast(t *testing.T) {
	t.Parallel()
	master := startMasterRoute(t)
	const kept = "kept: {password: {generate: true}}"
	master.release("users: {app: {password: {generate: true}}, " + kept + "}")
	_, old := master.appLogin()
	master.release("users: {" + kept + "}")
	master.node.agent.Stop()
	master.master.Stop()
	r := master.directly("a", master.pg)

	t.Log("A missing secret may have been a generated one.")
	secret := r.vault.Get("secret/pdb/a/kept")
	must(r.vault.Client.Logical().Delete("secret/metadata/pdb/a/kept"))
	wantUnchanged := r.freeze()
	for _, command := range []string{"plan", "apply"} {
		r.run(1, command).Says(t, "a.sls:2", "may be gone from Vault", "secret/pdb/a/kept", "put a new one there")
	}
	if wantUnchanged(); r.vault.Get("secret/pdb/a/kept") != nil {
		t.Error("a password was generated")
	}
	r.vault.Put("secret/pdb/a/kept", secret)

	t.Log("A retired user returns, of which no history says anything.")
	r.wantNewPassword("users: {app: {password: {generate: true}}, "+kept+"}", old)
	r.wantLogin("kept", secret["password"].(string), true)
}

func TestAMastersPasswordThatADirectApplyTookAwayDoesNotComeBack(t *testing.T) {
	t.Parallel()
	master := startMasterRoute(t)
	r := master.directly("a", master.pg)
	for _, gone := range []string{"users: {app: {password: false}}", "users: {app: {}}", "users: {app: {ensure: absent}}"} {
		t.Logf("From %s.", gone)
		master.release("users: {app: {password: {generate: true}}, kim: {}}")
		master.release(appGenerated)
		master.node.agent.Stop()
		master.master.Stop()
		_, old := r.appLogin()
		r.release(gone)
		r.wantNewPassword(appGenerated, old)
		master.start()
		master.node.start()
		master.await("a", protocol.StateConverged)
	}
}

func TestALivePasswordThatIsGoneFromVaultIsNotReplaced(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		r.release(appGenerated)
		secret, wantUnchanged := r.vault.Get(appSecret), r.freeze()
		must(r.vault.Client.Logical().Delete("secret/metadata/pdb/a/app"))
		for _, command := range []string{"plan", "apply"} {
			r.run(1, command).Says(t, "a.sls:2", "is gone from Vault", appSecret)
		}
		if wantUnchanged(); r.vault.Get(appSecret) != nil {
			t.Error("a password was generated")
		}
		r.vault.Put(appSecret, secret)
		r.run(0, "apply")
		wantUnchanged()

		t.Log("A leaver's secret may be purged.")
		r.release("users: {}")
		must(r.vault.Client.Logical().Delete("secret/metadata/pdb/a/app"))
		r.wantNewPassword(appGenerated, secret["password"].(string))
	})
}

func TestASecretThatAnotherUserHasIsNotReplaced(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		const twin = "twin: {password: {vault: " + appSecret + "}}"
		r.release(appGenerated)
		_, password := r.appLogin()
		r.release("users: {" + twin + "}")
		wantUnchanged := r.freeze()
		if r.declare("users: {app: {password: {generate: true}}, " + twin + "}"); r.node != nil {
			r.run(0, "apply")
		} else {
			r.run(1, "apply").Says(t, `its secret is also that of "twin" on a; give each a path of its own`)
			wantUnchanged()
		}
		if _, now := r.appLogin(); now != password {
			t.Error("the secret was replaced")
		}
		r.wantLogin("twin", password, true)
	})
}

func TestNewVerifiersHaveTheServersIterations(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, r *route) {
		if must(strconv.Atoi(r.pg.SQL("postgres", "SHOW server_version_num"))) < 160000 {
			t.Skip("scram_iterations came with PostgreSQL 16")
		}
		const (
			both       = "users: {app: {password: {vault: secret/app}}, fresh: {password: {generate: true}}}"
			iterations = `SELECT string_agg(substring(rolpassword FROM '\$(\d+):'), ' ' ORDER BY rolname) FROM pg_authid WHERE rolname IN ('app', 'fresh')`
		)
		r.vault.Put("secret/app", map[string]any{"password": "first"})
		r.release("users: {app: {password: {vault: secret/app}}}")
		r.pg.SQL("postgres", "ALTER SYSTEM SET scram_iterations = 10000; SELECT pg_reload_conf()")
		awaitSQL(t, r.pg, "SHOW scram_iterations", "10000")
		r.release(both)
		r.wantSQL(iterations, "4096 10000")
		r.run(0, "plan", "--detailed-exitcode")

		issued := len(r.recorded(audit.ReleaseIssued))
		r.vault.Put("secret/app", map[string]any{"password": "second"})
		r.run(0, "apply")
		r.wantSQL(iterations, "10000 10000")
		r.wantLogin("app", "second", true)
		wantUnchanged := r.freeze()
		if r.node != nil {
			r.master.Stop()
			r.start()
			r.await("a", protocol.StateConverged)
			issued++
		}
		r.run(0, "apply")
		if wantUnchanged(); len(r.recorded(audit.ReleaseIssued)) != issued {
			t.Errorf("the releases are %+v, and there should be %d", r.recorded(audit.ReleaseIssued), issued)
		}
	})
}

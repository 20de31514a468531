package test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/internal/schema"
	"github.com/pgpillar/pgpillar/test/testbed"
)

var rotations = flag.Int("rotations", 5, "how many rotations to kill the master in; 20 has each point twice")

const appSecret = "secret/pdb/a/app"

// rotating is cluster a with a replica, and a master that reaches Vault through a gate.
type rotating struct {
	*fleet
	vault            *testbed.Vault
	primary, replica *node
	// trap, if set, is asked before and after each write to Vault, and drops the request by returning true.
	trap atomic.Pointer[func(point string) bool]
}

func appWith(password string, more ...string) map[string]string {
	return map[string]string{"a.sls": "pgpillar:\n  groups: {readers: {}}\n  users:\n    app:\n      " +
		strings.Join(append(more, "password: {"+password+"}"), "\n      ") + "\n"}
}

func startRotating(t *testing.T, password string) *rotating {
	t.Helper()
	r := &rotating{fleet: newFleet(t, twoClusters()), vault: testbed.StartVault(t)}
	r.repo.Commit(appWith(password))
	gate := httptest.NewServer(r.gate())
	t.Cleanup(gate.Close)
	r.allow(`"read", "create", "update"`)
	token := filepath.Join(t.TempDir(), "token")
	testbed.WriteFile(t, token, r.vault.Write("auth/token/create", map[string]any{"policies": []string{"master"}}).Auth.ClientToken)
	r.configure("\ngpg:", "\nsecret_interval: 1s\nvault: {address: '"+gate.URL+"', auth: {token_file: '"+token+"'}}\ngpg:")
	r.start()
	r.primary = r.addNode("a")
	r.replica = r.enrol("a", "pg.2", r.primary.StartStandby())
	r.replica.start()
	r.awaitReplica()
	return r
}

func (r *rotating) allow(capabilities string) {
	r.vault.Write("sys/policies/acl/master", map[string]any{"policy": `path "secret/data/pdb/*" { capabilities = [` + capabilities + `] }`})
}

func (r *rotating) awaitReplica() {
	r.t.Helper()
	testbed.Eventually(r.t, func() error {
		if s := r.status("a"); s.Replicated != 1 || s.Nodes[1].Held != s.Generation {
			return fmt.Errorf("the replica is behind: %+v", s)
		}
		return nil
	})
}

// gate passes everything on to the real Vault, and names each write by the step that it stores.
func (r *rotating) gate() http.HandlerFunc {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(r.vault.Address)))
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(strings.NewReader(string(body)))
		write := struct {
			Options struct{ CAS int }
			Data    struct{ Step string }
		}{}
		write.Data.Step = "published"
		trap := r.trap.Load()
		if json.Unmarshal(body, &write) != nil || write.Options.CAS == 0 || trap == nil {
			proxy.ServeHTTP(w, request)
		} else if !(*trap)("before " + write.Data.Step) {
			// The write outlives its sender, and the answer is held back until this handler returns.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(request.Context()), time.Minute)
			defer cancel()
			proxy.ServeHTTP(w, request.WithContext(ctx))
			(*trap)("after " + write.Data.Step)
		}
	}
}

func (r *rotating) published() (login, password string) {
	data := r.vault.Get(appSecret)
	return data["username"].(string), data["password"].(string)
}

// awaitDone waits until login is the only role that has a password or can log in, on both nodes.
func (r *rotating) awaitDone(login string) {
	r.t.Helper()
	testbed.Eventually(r.t, func() error {
		published, _ := r.published()
		if step := r.vault.Get(appSecret + "/rotation")["step"]; step != "done" || published != login {
			return fmt.Errorf("%s is published, and the step is %v: %q", published, step, r.status("a").Notices)
		}
		return nil
	})
	for _, n := range []*node{r.primary, r.replica} {
		awaitSQL(r.t, n.Postgres, "SELECT string_agg(rolname, ' ') FROM pg_authid WHERE (rolcanlogin OR rolpassword IS NOT NULL) AND rolname <> 'postgres'", login)
	}
}

func (r *rotating) awaitNotice(text string) {
	r.t.Helper()
	testbed.Eventually(r.t, func() error {
		if notices := strings.Join(r.status("a").Notices, "\n"); !strings.Contains(notices, text) {
			return fmt.Errorf("no notice says %q: %s", text, notices)
		}
		return nil
	})
}

// logIn does what a client should: it reads both name and password from Vault, and uses them.
func (r *rotating) logIn(ctx context.Context, n *node) (*pgx.Conn, error) {
	found, err := r.vault.Client.KVv2("secret").Get(ctx, strings.TrimPrefix(appSecret, "secret/"))
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(ctx, fmt.Sprintf("%s user=%s password=%s", n.DSN("postgres"), found.Data["username"], found.Data["password"]))
	if err != nil {
		return nil, err
	}
	var role string
	if err = conn.QueryRow(ctx, "SELECT current_user").Scan(&role); err == nil && role != "app" {
		err = fmt.Errorf("the session acts as %s", role)
	}
	return conn, err
}

func (r *rotating) session(n *node) *pgx.Conn {
	r.t.Helper()
	conn := must(r.logIn(r.t.Context(), n))
	r.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// keepLoggingIn reconnects to each node in turn until stop is called.
func (r *rotating) keepLoggingIn() (stop func()) {
	return keepReconnecting(r.t, 25*time.Millisecond, []*node{r.primary, r.replica}, r.logIn, func(ctx context.Context, conn *pgx.Conn) error { return conn.Ping(ctx) })
}

// keepReconnecting logs in to each server in turn until stop is called. As a pool does, it uses and closes a connection once the next is open.
func keepReconnecting[Server any](t *testing.T, every time.Duration, servers []Server,
	logIn func(context.Context, Server) (*pgx.Conn, error), use func(context.Context, *pgx.Conn) error,
) (stop func()) {
	t.Helper()
	var (
		stopped atomic.Bool
		client  sync.WaitGroup
	)
	client.Go(func() {
		ctx, last, logins := context.Background(), (*pgx.Conn)(nil), 0
		for tick := time.Tick(every); !stopped.Load(); <-tick {
			conn, err := logIn(ctx, servers[logins%len(servers)])
			if last != nil {
				err = errors.Join(err, use(ctx, last), last.Close(ctx))
			}
			if last, logins = conn, logins+1; err != nil {
				t.Errorf("login %d: %v", logins, err)
			}
		}
		if t.Logf("%d logins", logins); last != nil {
			last.Close(ctx)
		}
	})
	stop = func() {
		stopped.Store(true)
		client.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func awaitCutOff(t *testing.T, sessions ...*pgx.Conn) {
	t.Helper()
	for _, conn := range sessions {
		testbed.Eventually(t, func() error {
			if conn.Ping(t.Context()) == nil {
				return errors.New("the session goes on")
			}
			return nil
		})
	}
}

func TestNoLoginFailsWhileTheMasterIsKilledAtEachStepOfARotation(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true, overlap: true, grace: 1s")
	points := []string{
		"after pending", "before published", "after published", "after closing", "before done",
		"before pending", "before draining", "after draining", "before closing", "after done",
	}
	stop, seen, passwords := r.keepLoggingIn(), map[string]string{}, map[string]bool{}
	for i := range *rotations {
		_, old := r.published()
		passwords[old] = true
		point, master, killed := points[i%len(points)], r.master, make(chan struct{})
		r.trap.Store(new(func(reached string) bool {
			if reached != point || r.trap.Swap(nil) == nil {
				return false
			}
			master.Kill()
			close(killed)
			return true
		}))
		command := cli.Start(t, "pgpillar", "secret", "rotate", "a", "app", "--config", r.path("operator.yaml"))
		awaitSignal(t, killed, fmt.Sprintf("the point %q of rotation %d", point, i+1))
		command.Kill()
		seen[fmt.Sprint("log ", i)] = master.Log() + command.Log()
		if r.start(); point == "before pending" {
			r.awaitReplica()
			r.want(0, "secret", "rotate", "a", "app") // Nothing had been stored.
		}
		r.awaitDone([]string{"app_b", "app_a"}[i%2])
		r.awaitReplica()
	}
	stop()

	_, last := r.published()
	passwords[last] = true
	events := r.events(func(e audit.Event) bool { return e.Type == audit.PasswordRotated })
	if len(passwords) != *rotations+1 || len(events) < *rotations || events[0].Data.Actor != "operator/admin" {
		t.Errorf("%d rotations gave %d passwords and these events: %+v", *rotations, len(passwords), events)
	}
	seen["trail"] = r.want(0, "audit", "list", "--format", "json").Stdout
	schema.Check(t, seen["trail"])
	seen["others"] = r.master.Log() + r.primary.agent.Log() + r.replica.agent.Log() + r.primary.Log()
	readTree(t, r.dir, seen)
	for where, text := range seen {
		for password := range passwords {
			if strings.Contains(text, password) {
				t.Errorf("%s shows a password", where)
			}
		}
	}
}

func TestOverlapIsTurnedOnAndOffForAUserInService(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true")
	_, first := r.published()
	r.vault.Put(appSecret, map[string]any{"username": "app", "password": first, "host": "db.example"})
	stop, backup := r.keepLoggingIn(), r.backUp()

	// Somebody else's role is not taken over, and nothing moves until it is out of the way.
	r.primary.SQL("postgres", "CREATE ROLE app_a")
	r.repo.Commit(appWith("generate: true, overlap: true, grace: 1s", "connection_limit: 7", "settings: {work_mem: 9MB}"))
	r.awaitNotice(`a role of this name exists, and is not a login of "app"`)
	r.primary.SQL("postgres", "DROP ROLE app_a; GRANT CREATE ON SCHEMA public TO PUBLIC")
	r.want(0, "apply", "a")
	r.awaitDone("app_a")
	var facts string
	conn := r.session(r.primary)
	must(conn.Exec(t.Context(), "CREATE TABLE made ()"))
	err := conn.QueryRow(t.Context(), `SELECT concat_ws(' ', tableowner, current_setting('work_mem'), rolconnlimit)
		FROM pg_tables, pg_roles WHERE tablename = 'made' AND rolname = session_user`).Scan(&facts)
	if facts != "app 9MB 7" {
		t.Errorf("owner, setting and limit are %q: %v", facts, err)
	}

	// The session keeps the old login open, and both a direct apply and a master from before it all go by Vault.
	r.repo.Commit(appWith("generate: true, grace: 1s"))
	r.awaitNotice("app is published, and app_a still works: pg.1 still has old sessions")
	r.want(1, "secret", "rotate", "a", "app").Says(t, "the last rotation is not over", "--now")
	direct := exec.Command("pgpillar", "apply", "a", "--pillar", r.repo.Dir, "--dsn", r.primary.DSN("postgres"), "--sql")
	direct.Env = append(os.Environ(), "VAULT_ADDR="+r.vault.Address, "VAULT_TOKEN="+r.vault.Token)
	if out, err := direct.CombinedOutput(); err != nil || strings.Contains(string(out), "ALTER") {
		t.Errorf("a direct apply: %v\n%s", err, out)
	}
	r.restore(backup)
	r.await("a", protocol.StateConverged)
	r.primary.wantLogins("app app_a")
	conn.Close(t.Context())
	r.awaitDone("app")
	stop()
	if r.primary.Login("app", first) == nil || r.vault.Get(appSecret)["host"] != "db.example" {
		t.Error("the revert revived the first password, or the secret lost a key")
	}
	awaitSQL(t, r.primary.Postgres, "SELECT count(*) FROM pg_auth_members WHERE roleid = 'app'::regrole", "0")

	// Without overlap, a password is not applied unless it could be published.
	r.allow(`"read", "create"`)
	r.want(1, "secret", "rotate", "a", "app").Says(t, "needs create and update on secret/data/pdb/a/app")
	r.allow(`"read", "create", "update"`)
	kept := r.session(r.replica)
	_, second := r.published()
	r.want(0, "secret", "rotate", "a", "app").Says(t, "app is published, and the old password no longer works")
	if r.session(r.replica); r.primary.Login("app", second) == nil || kept.Ping(t.Context()) != nil {
		t.Error("the old password works, or its session was ended")
	}
	r.want(0, "secret", "rotate", "a", "app", "--now").Says(t, "its sessions on PostgreSQL are ended", "close those of any other pooler there")
	if r.session(r.primary); kept.Ping(t.Context()) == nil {
		t.Error("--now left a session")
	}
}

func TestARotationKeepsToLocksLeasesAndReplicas(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true, overlap: true")
	r.want(1, "secret", "rotate", "a", "nobody").Says(t, "no such user")
	r.want(1, "secret", "rotate", "a", "app_a").Says(t, `a login of "app"`)

	// Nothing is published that a replica may not have.
	r.replica.agent.Stop()
	r.want(3, "secret", "rotate", "a", "app").Says(t, "not published yet", "pg.2 cannot be reached")
	r.replica.SQL("postgres", "SELECT pg_wal_replay_pause()")
	r.repo.Commit(appWith("generate: true, overlap: true", "comment: changed"))
	r.await("a", protocol.StateConverged)
	r.replica.start()
	r.awaitNotice("pg.2 has not replayed")
	old := r.session(r.replica)
	r.replica.SQL("postgres", "SELECT pg_wal_replay_resume()")
	r.awaitNotice("app_b is published, and app_a still works until at least")

	// A lock covers both logins, and outlasts a rotation.
	live := r.session(r.replica)
	r.want(0, "access", "lock", "a", "app")
	awaitCutOff(t, old, live)
	r.want(0, "secret", "rotate", "a", "app", "--now", "--format", "json").Says(t, `"login":"app_a"`)
	r.primary.wantLogins("")
	r.want(0, "access", "unlock", "a", "app", "--reason", "it is found")
	r.awaitDone("app_a")

	// A lease is the user's, and its end reaches the login.
	r.want(0, "access", "grant", "a", "app", "--role", "readers", "--for", "1h", "--reason", "test")
	leased := r.session(r.primary)
	must(leased.Exec(t.Context(), "SET ROLE readers"))
	r.want(0, "access", "revoke", "a", "app", "--role", "readers")
	awaitCutOff(t, leased)

	// After a leak, a node that is away ends the old sessions when it returns.
	leaked := r.session(r.replica)
	r.replica.agent.Stop()
	r.want(1, "secret", "rotate", "a", "app", "--now").Says(t, "app_a is published", "unreachable") // That node may not admit app_b.
	r.replica.start()
	awaitCutOff(t, leaked)
}

func TestADueRotationWaitsForASuspensionAndNotForABrokenCommit(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true, overlap: true, grace: 1s, rotate_every: 2s")
	r.want(0, "suspend", "a", "--reason", "test")
	r.awaitNotice("has suspended the cluster")
	r.want(1, "secret", "rotate", "a", "app", "--now").Says(t, "suspended")
	r.repo.Commit(appWith("generate: true, overlap: perhaps"))
	r.await("a", protocol.StateSuspended)
	_, frozen := r.published()
	r.want(0, "resume", "a")
	testbed.Eventually(t, func() error {
		if _, password := r.published(); password == frozen {
			return errors.New("the password is as it was")
		}
		return nil
	})
}

func TestBothLoginsFollowTheirUsersEnsure(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true, overlap: true")
	r.repo.Commit(appWith("generate: true, overlap: true", "ensure: disabled"))
	r.await("a", protocol.StateConverged)
	r.primary.wantLogins("")
	r.repo.Commit(appWith("generate: true, overlap: true", "ensure: absent"))
	r.want(0, "override", "a", "--policy", "builtin.drops", "--reason", "test")
	awaitSQL(t, r.primary.Postgres, "SELECT count(*) FROM pg_roles WHERE rolname LIKE 'app%'", "0")
}

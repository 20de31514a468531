package test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func pooledPillar(password string, more ...string) map[string]string {
	return map[string]string{"a.sls": fmt.Sprintf(`pgpillar:
  pgbouncer: {auth_user: %[1]s}
  groups: {readers: {}}
  users:
    %[1]s: {password: %[2]s}
    app: {password: {%[3]s}}
    `, testbed.PgBouncerAuthUser, testbed.PgBouncerAuthPassword, password) + strings.Join(more, "\n    ") + "\n"}
}

// startPooled puts a PgBouncer in front of the primary and of the replica.
func startPooled(t *testing.T, password string, more ...string) (r *rotating, primary, replica *testbed.PgBouncer) {
	t.Helper()
	r = startRotating(t, password)
	files := pooledPillar(password, more...)
	files["policy/policy.yaml"] = "policies: {builtin.plain_password: {level: advisory}}\n"
	r.repo.Commit(files)
	r.await("a", protocol.StateConverged)
	pool := func(n *node) *testbed.PgBouncer {
		b := testbed.StartPgBouncer(t, n.Postgres)
		n.agent.Stop()
		n.configure("interval: 1h", "interval: 1h\n"+b.AgentConfig())
		n.start()
		return b
	}
	primary, replica = pool(r.primary), pool(r.replica)
	r.await("a", protocol.StateConverged)
	r.awaitReplica()
	return r, primary, replica
}

// rotateMeanwhile does not wait for the command, which waits for the rotation.
func (r *rotating) rotateMeanwhile(flags ...string) <-chan cli.Result {
	result := make(chan cli.Result, 1)
	go func() {
		defer close(result)
		result <- cli.Run(r.t, append([]string{"secret", "rotate", "a", "app", "--config", r.path("operator.yaml")}, flags...)...)
	}()
	return result
}

// idleClient has been served, and holds no session on the server.
func idleClient(t *testing.T, b *testbed.PgBouncer, user, password string) *pgx.Conn {
	t.Helper()
	conn, err := b.Login("postgres", user, password)
	if err == nil {
		err = conn.Ping(t.Context())
	}
	if err != nil {
		t.Fatalf("%s: %v", user, err)
	}
	b.Console("RECONNECT")
	return conn
}

// wantGone also fails for a client that hangs.
func wantGone(t *testing.T, clients ...*pgx.Conn) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for i, conn := range clients {
		if err := conn.Ping(ctx); err == nil || ctx.Err() != nil {
			t.Errorf("client %d of %s is still connected: %v", i, conn.Config().User, err)
		}
	}
}

func awaitNoClients(t *testing.T, user string, all ...*testbed.PgBouncer) {
	t.Helper()
	testbed.Eventually(t, func() error {
		for _, b := range all {
			for _, client := range b.Console("SHOW CLIENTS") {
				if client["user"] == user {
					return errors.New(user + " is connected to " + b.Addr)
				}
			}
		}
		return nil
	})
}

func TestALeakedPasswordsPooledClientsAreCutOff(t *testing.T) {
	t.Parallel()
	r, primary, replica := startPooled(t, "generate: true")
	_, leaked := r.published()
	thieves := []*pgx.Conn{idleClient(t, primary, "app", leaked), idleClient(t, replica, "app", leaked)}

	// A replica that lags still takes the old password after the first cutoff.
	r.replica.SQL("postgres", "SELECT pg_wal_replay_pause()")
	rotated := r.rotateMeanwhile("--now")
	awaitNoClients(t, "app", primary, replica)
	thieves = append(thieves, idleClient(t, replica, "app", leaked))
	r.replica.SQL("postgres", "SELECT pg_wal_replay_resume()")
	if result := <-rotated; result.Code != 0 {
		t.Fatalf("rotate exits with %d:\n%s", result.Code, result)
	}

	_, password := r.published()
	good := []*pgx.Conn{idleClient(t, primary, "app", password), idleClient(t, replica, "app", password)}
	wantGone(t, thieves...)
	if _, err := replica.Login("postgres", "app", leaked); err == nil {
		t.Error("the leaked password still works")
	}
	r.awaitEvent(audit.SessionsEnded, "clients ended on PgBouncer at "+replica.Addr+": 1")

	// This makes each node go through its cutoffs again.
	r.want(0, "access", "lock", "a", testbed.PgBouncerAuthUser, "--reason", "test")
	for _, conn := range good {
		if err := conn.Ping(t.Context()); err != nil {
			t.Errorf("a client with the new password was ended: %v", err)
		}
	}
}

func TestDrainingWaitsForPooledClients(t *testing.T) {
	t.Parallel()
	r, primary, replica := startPooled(t, "generate: true, overlap: true, grace: 1s")
	login, password := r.published()
	client := idleClient(t, replica, login, password)
	must(primary.Login("postgres", login, password)).Close(t.Context()) // The pool keeps its connection, which must not count.
	rotated := r.rotateMeanwhile()
	r.awaitNotice("pg.2 still has old sessions (1)")
	if err := client.Ping(t.Context()); err != nil {
		t.Fatalf("the login was closed under its client: %v", err)
	}
	replica.Stop()
	r.awaitNotice("pg.2: its pooled clients could not be checked: PgBouncer at " + replica.Addr + " cannot be reached")
	r.primary.wantLogins("app_a app_b " + testbed.PgBouncerAuthUser)
	replica.Start()
	awaitSQL(t, r.primary.Postgres, loginsQuery, "app_b "+testbed.PgBouncerAuthUser)
	(<-rotated).Says(t, "app_b is published")
}

func TestLocksLeasesAndRetirementEndPooledClients(t *testing.T) {
	t.Parallel()
	const overlap, kim = "generate: true, overlap: true", "kim: {password: kims-password}"
	r, primary, replica := startPooled(t, overlap, kim, "lee: {password: lees-password}")
	both := func(user, password string) []*pgx.Conn {
		return []*pgx.Conn{idleClient(t, primary, user, password), idleClient(t, replica, user, password)}
	}
	clients := both(r.published())
	r.want(0, "access", "lock", "a", "app", "--reason", "test")
	wantGone(t, clients...)

	r.want(0, "access", "grant", "a", "kim", "--role", "readers", "--for", "1h", "--reason", "test")
	clients = both("kim", "kims-password")
	r.want(0, "access", "revoke", "a", "kim", "--role", "readers")
	wantGone(t, clients...)

	both("lee", "lees-password")
	r.repo.Commit(pooledPillar(overlap, kim))
	awaitNoClients(t, "lee", primary, replica)

	// A console that hangs is not done, delays nothing else, and is tried again.
	r.want(0, "access", "unlock", "a", "app", "--reason", "test")
	r.awaitReplica()
	clients = both(r.published())
	replica.Signal(syscall.SIGSTOP)
	result := r.want(1, "access", "lock", "a", "app", "--reason", "test")
	result.Says(t, "pg.2: access to PostgreSQL has ended, but pooled clients may still be connected")
	wantGone(t, clients[0])
	r.awaitNotice("pg.2: pooled clients whose access has ended may still be connected")
	replica.Signal(syscall.SIGCONT)
	awaitNoClients(t, "app_a", replica)
	if all := result.String() + r.replica.agent.Log() + r.want(0, "audit", "list", "--format", "json").Stdout; strings.Contains(all, testbed.PgBouncerAdminPassword) {
		t.Error("the console's password was shown")
	}

	// With no master, a lease ends by itself, and a lock is given on the leader.
	both("kim", "kims-password")
	r.want(0, "access", "grant", "a", "kim", "--role", "readers", "--for", "2s", "--reason", "test")
	r.master.Stop()
	awaitNoClients(t, "kim", primary, replica)
	clients = both("kim", "kims-password")
	r.primary.agent.Stop()
	cli.RunProgram(t, "pgpillar-agent", "lock", "kim", "--reason", "test", "--config", filepath.Join(r.primary.dir, "agent.yaml")).Says(t, "done: ")
	wantGone(t, clients[0])
	awaitNoClients(t, "kim", replica)
}

func TestAPgBouncerThatIsNotConfiguredIsNoticed(t *testing.T) {
	t.Parallel()
	const unlisted = "`pgbouncer` in agent.yaml does not list it"
	r := startRotating(t, "generate: true, overlap: true, grace: 1s")
	proc, config := "PGPILLAR_PROC="+testbed.StartPgBouncer(t, r.replica.Postgres).Proc(), filepath.Join(r.replica.dir, "agent.yaml")
	restart := func() {
		r.replica.agent.Stop()
		r.replica.agent = cli.Start(t, "env", proc, "pgpillar-agent", "run", "--config", config)
		awaitLog(t, r.replica.agent, "agent started")
		r.awaitReplica()
	}
	restart()
	cli.Run(t, "doctor", "--config", r.path("operator.yaml")).Says(t, unlisted)
	r.want(0, "access", "grant", "a", "app", "--role", "readers", "--for", "1h", "--reason", "test")
	r.want(1, "access", "revoke", "a", "app", "--role", "readers").Says(t, unlisted)
	r.want(1, "access", "lock", "a", "app", "--reason", "test").Says(t, unlisted)
	r.primary.wantLogins("")
	r.want(0, "access", "unlock", "a", "app", "--reason", "test")
	r.want(1, "secret", "rotate", "a", "app", "--now").Says(t, "app_b is published", unlisted)
	rotated := r.rotateMeanwhile()
	r.awaitNotice("app_b still works: pg.2: its pooled clients could not be checked")
	r.replica.configure("interval: 1h", "interval: 1h\npgbouncer: []")
	restart()
	r.awaitDone("app_a")
	(<-rotated).Says(t, "app_a is published")

	dir := t.TempDir()
	cli.RunProgram(t, "env", proc, "pgpillar-agent", "join", r.token("b.eu"), "--standalone", "--name", "new", "--state-dir", dir, "--config", filepath.Join(dir, "agent.yaml")).
		Says(t, "warning: a PgBouncer runs on this node", unlisted)
}

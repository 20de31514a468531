package test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const kimAndReaders = "pgpillar:\n  groups: {readers: {}}\n  users:\n    kim: {password: sesame}\n    app: {password: sesame}\n"

// startPair gives the cluster a a primary and a replica, each with its agent.
func startPair(t *testing.T, listing, state string) (f *fleet, primary, replica *node) {
	t.Helper()
	f = startFleet(t, map[string]string{"fleet.yaml": "clusters:\n  a: " + listing + "\n", "top.sls": "base: {a: [a]}", "a.sls": state})
	primary = f.addNode("a")
	replica = f.enrol("a", "pg.2", primary.StartStandby())
	replica.start()
	f.awaitHeld("a")
	return f, primary, replica
}

// awaitHeld waits until every node holds the release in force, and has replayed it.
func (f *fleet) awaitHeld(cluster string) {
	f.t.Helper()
	testbed.Eventually(f.t, func() error {
		status := f.status(cluster)
		for _, node := range status.Nodes {
			if node.Held != status.Generation || status.Replicated != len(status.Nodes)-1 {
				return errors.New(toJSON(status))
			}
		}
		return nil
	})
}

// sessionOf logs in with the password sesame, and runs statements.
func sessionOf(t *testing.T, pg *testbed.Postgres, user string, statements ...string) *pgx.Conn {
	t.Helper()
	return sessionWith(t, pg, user, "sesame", statements...)
}

func sessionWith(t *testing.T, pg *testbed.Postgres, user, password string, statements ...string) (conn *pgx.Conn) {
	t.Helper()
	// A replica may not have replayed the user or its membership yet.
	testbed.Eventually(t, func() (err error) {
		if conn, err = pgx.Connect(t.Context(), pg.DSN("postgres")+" password="+password+" user="+user); err != nil {
			return err
		}
		if _, err = conn.Exec(t.Context(), strings.Join(statements, ";")); err != nil {
			conn.Close(t.Context())
		}
		return err
	})
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func awaitEnd(t *testing.T, sessions ...*pgx.Conn) {
	t.Helper()
	for _, session := range sessions {
		testbed.Eventually(t, func() error {
			if session.Ping(t.Context()) == nil {
				return errors.New("the session is still there")
			}
			return nil
		})
	}
}

func wantAlive(t *testing.T, session *pgx.Conn) {
	t.Helper()
	if err := session.Ping(t.Context()); err != nil {
		t.Errorf("a session that had no part in it was ended: %v", err)
	}
}

const kimReads = "SELECT pg_has_role('kim', 'readers', 'member')"

func TestALeaseEndsOnEveryNodeWithNoMaster(t *testing.T) {
	t.Parallel()
	f, primary, replica := startPair(t, "{mode: additive}", kimAndReaders)
	f.want(1, "access", "grant", "a", "nobody", "--role", "readers", "--for", "1h", "--reason", "x").Says(t, `no user "nobody"`)
	f.want(1, "access", "grant", "a", "kim", "--role", "app", "--for", "1h", "--reason", "x").Says(t, `no group "app"`)

	t.Log("A lease outlasts a release, and can be ended early.")
	f.want(0, "access", "grant", "a", "kim", "--role", "readers", "--for", "1d", "--reason", "INC-1").Says(t, "kim is a member of readers until", "1 done")
	onReplica, bystander := sessionOf(t, replica.Postgres, "kim", "SET ROLE readers"), sessionOf(t, replica.Postgres, "app")
	f.repo.Commit(map[string]string{"fleet.yaml": "clusters: {a: {}}\n"})
	if leases := f.await("a", protocol.StateConverged).Orders.Leases; len(leases) != 1 || leases[0].By != "operator/admin" {
		t.Errorf("status shows the leases %+v", leases)
	}
	awaitSQL(t, primary.Postgres, kimReads, "t")
	f.want(0, "access", "who-can", "a", "postgres", "pg_catalog.pg_class")
	f.want(0, "access", "revoke", "a", "kim", "--role", "readers")
	awaitEnd(t, onReplica)
	f.want(1, "access", "revoke", "a", "kim", "--role", "readers").Says(t, "no such lease")

	t.Log("It ends by itself on a suspended cluster, with the master gone, and on a replica that does not replay.")
	f.want(0, "access", "grant", "a", "kim", "--role", "readers", "--for", "8s", "--reason", "INC-2")
	onPrimary, onReplica := sessionOf(t, primary.Postgres, "kim", "SET ROLE readers"), sessionOf(t, replica.Postgres, "kim", "SET ROLE readers")
	replica.SQL("postgres", "SELECT pg_wal_replay_pause()")
	f.want(0, "suspend", "a")
	f.master.Stop()
	awaitEnd(t, onPrimary, onReplica)
	awaitSQL(t, primary.Postgres, kimReads, "f")
	awaitSQL(t, replica.Postgres, kimReads, "t")
	wantAlive(t, bystander)

	f.start()
	if data := f.awaitEvent(audit.StatementExecuted, `REVOKE "readers"`); data.Subject != "user.kim" {
		t.Errorf("the revoke's event is %+v", data)
	}
	f.awaitEvent(audit.SessionsEnded, "sessions ended: 1")
	f.want(0, "audit", "verify")
}

func TestALockOutlastsReleasesAndFindsNodesThatReturn(t *testing.T) {
	t.Parallel()
	f, primary, replica := startPair(t, "{}", kimAndReaders)
	primary.SQL("postgres", "CREATE ROLE legacy LOGIN")
	f.want(1, "access", "lock", "a", "postgres").Says(t, "protected")
	f.want(1, "access", "lock", "a", "readers").Says(t, "is a group")
	f.want(1, "access", "lock", "a", "kimm").Says(t, "no such role")
	onPrimary, onReplica, bystander := sessionOf(t, primary.Postgres, "kim"), sessionOf(t, replica.Postgres, "kim"), sessionOf(t, replica.Postgres, "app")

	replica.agent.Stop()
	f.want(1, "access", "lock", "*", "kim", "--reason", "stolen laptop").Says(t, "pg.2: not connected", "1 unreachable")
	awaitEnd(t, onPrimary)
	wantAlive(t, onReplica)
	replica.start()
	awaitEnd(t, onReplica)
	f.want(0, "access", "lock", "a", "legacy").Says(t, "1 done")
	primary.wantLogins("app")

	t.Log("Neither a release, nor a DBA, nor a direct apply undoes it.")
	primary.SQL("postgres", "ALTER ROLE kim LOGIN")
	f.repo.Commit(map[string]string{"a.sls": kimAndReaders + "    newer: {password: sesame}\n"})
	f.await("a", protocol.StateConverged)
	cli.Want(t, 0, "apply", "a", "--pillar", f.repo.Dir, "--dsn", primary.DSN("postgres"))
	primary.wantLogins("app newer")
	f.want(1, "access", "grant", "a", "kim", "--role", "readers", "--for", "1h", "--reason", "x").Says(t, "is locked")

	f.want(0, "access", "unlock", "a", "kim", "--reason", "it is found")
	f.want(0, "access", "unlock", "a", "legacy", "--reason", "it is found")
	primary.wantLogins("app kim legacy newer")
	if data := f.awaitEvent(audit.StatementExecuted, `"legacy" NOLOGIN`).Data; data.Actor != "operator/admin" {
		t.Errorf("the lock's statement is put down to %s", data.Actor)
	}

	t.Log("Retiring and disabling reach the replica too.")
	f.want(0, "access", "grant", "a", "kim", "--role", "readers", "--for", "1h", "--reason", "x")
	retired, disabled := sessionOf(t, replica.Postgres, "newer"), sessionOf(t, replica.Postgres, "kim")
	f.repo.Commit(map[string]string{"a.sls": strings.Replace(kimAndReaders, "kim: {", "kim: {ensure: disabled, ", 1)})
	awaitEnd(t, retired, disabled)
	wantAlive(t, bystander)

	t.Log("A disabled user's lease does not come back with a revert.")
	f.awaitEvent(audit.LeaseRevoked, "")
	f.repo.Git("revert", "--no-edit", "HEAD")
	f.await("a", protocol.StateConverged)
	awaitSQL(t, primary.Postgres, kimReads, "f")

	t.Log("Under observe no order is taken, and a lease that was running still ends.")
	f.want(0, "access", "grant", "a", "kim", "--role", "readers", "--for", "1h", "--reason", "x")
	f.repo.Commit(map[string]string{"fleet.yaml": "clusters: {a: {mode: observe}}\n"})
	f.await("a", protocol.StateConverged)
	f.want(1, "access", "lock", "a", "app").Says(t, "observe")
	f.want(0, "access", "revoke", "a", "kim", "--role", "readers")
	awaitSQL(t, primary.Postgres, kimReads, "f")
}

func TestASuspendedClusterIsLeftAloneButForLocks(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	a := f.addNode("a")
	f.want(1, "resume", "a").Says(t, "not suspended")
	f.want(0, "suspend", "a", "--reason", "upgrade")
	a.SQL("postgres", "ALTER ROLE only_a CREATEDB")
	f.repo.Commit(map[string]string{"a.sls": users("only_a", "added")})
	f.await("a", protocol.StateSuspended)
	f.want(3, "apply", "a").Says(t, "operator/admin has suspended")
	f.want(0, "access", "lock", "a", "only_a")
	awaitSQL(t, a.Postgres, "SELECT rolcanlogin, rolcreatedb FROM pg_roles WHERE rolname IN ('only_a', 'added')", "f|t")
	f.want(3, "access", "unlock", "a", "only_a", "--reason", "it is found").Says(t, "cannot take effect yet", "suspended")
	f.want(0, "access", "lock", "a", "only_a")

	f.want(0, "resume", "a")
	f.await("a", protocol.StateConverged)
	a.wantLogins("added")
	awaitSQL(t, a.Postgres, "SELECT rolcreatedb FROM pg_roles WHERE rolname = 'only_a'", "f")
}

func TestALeaseMeetsThePoliciesAndApprovalsOfACommit(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	c.start()
	prod := c.addNode("prod")
	c.repo.CommitSigned(c.kim, map[string]string{"teams/billing/prod.sls": "pgpillar: {users: {billing_kim: {}}, groups: {billing_rw: {}}}"})
	c.waits()
	c.approve("sam", "sol", "lee")
	lease := func(person string, code int, role string) cli.Result {
		return c.as(person, code, "access", "grant", "prod", "billing_kim", "--role", role, "--for", "8h", "--reason", "INC-3")
	}
	lease("kim", 3, "pg_execute_server_program").Says(t, "builtin.role_memberships")

	lease("kim", 3, "billing_rw").Says(t, "waiting", "champion of billing (lee)", "approve prod --lease billing_kim")
	c.approves("kim", 1, "prod", "--lease", "billing_kim").Says(t, "nobody approves their own")
	c.approves("sam", 0, "prod", "--lease", "billing_kim").Says(t, "kim asks that billing_kim be a member of billing_rw for 8h")

	t.Log("Approvals are for one request, and do not carry over to another.")
	c.as("pat", 0, "access", "revoke", "prod", "billing_kim", "--role", "billing_rw")
	c.awaitEvent(audit.LeaseRevoked, "withdrawn")
	lease("kim", 3, "billing_rw").Says(t, "sre (sam)")
	for _, person := range []string{"sam", "sol", "lee"} {
		awaitSQL(t, prod.Postgres, "SELECT pg_has_role('billing_kim', 'billing_rw', 'member')", "f")
		c.approves(person, 0, "prod", "--lease", "billing_kim")
	}
	awaitSQL(t, prod.Postgres, "SELECT pg_has_role('billing_kim', 'billing_rw', 'member')", "t")
	wantIn(t, toJSON(c.lastEvent(audit.Leased)), `"approvers":["lee","sam","sol"]`, `"role":"billing_rw"`, `"outcome":"succeeded"`, "INC-3")
	c.as("lee", 1, "approve", "prod", "--lease", "billing_kim").Says(t, "no lease")
}

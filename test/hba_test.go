package test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestOverlapWaitsForPgHBAOnEveryNode(t *testing.T) {
	t.Parallel()
	r := startRotating(t, "generate: true")
	const ldap = "host all nobody 10.0.0.0/8 ldap ldapserver=127.0.0.1 ldapbasedn=dc=x ldapbinddn=cn=x ldapbindpasswd=hunter2"
	r.primary.LoadHBA("local all +app scram-sha-256", ldap)
	r.replica.LoadHBA("local all app scram-sha-256", ldap)
	canConnect := []string{"access", "can-connect", "a", "app", "postgres", "--from", "local"}
	r.want(0, canConnect...).Says(t, "a/pg.2: app can try to log in, by scram-sha-256", "pg_hba.conf:3: local all app scram-sha-256")

	r.repo.Commit(appWith("generate: true, overlap: true, grace: 1s"))
	r.awaitNotice("add `local all +app scram-sha-256` above")
	if login, _ := r.published(); login != "app" || r.status("a").State != protocol.StatePending {
		t.Fatalf("%s is published, and the status is %+v", login, r.status("a"))
	}
	r.want(3, "secret", "rotate", "a", "app").Says(t, "pg_hba on pg.2", "no line admits app_a")
	r.want(1, canConnect...).Says(t, "a/pg.1: app_b can try", "a/pg.2: app can try", "a/pg.2: app_a is refused")
	checks := doctor(t, r.path("operator.yaml"), "a")
	checks.Says(t, "the members' rules differ: pg.2 has `local all app scram-sha-256`")

	leaked := r.session(r.replica)
	_, password := r.published()
	r.want(0, "secret", "rotate", "a", "app", "--now").Says(t, "app is published, and the old password no longer works")
	awaitCutOff(t, leaked)
	if r.session(r.replica).Close(t.Context()); r.replica.Login("app", password) == nil {
		t.Error("the leaked password works")
	}

	stop := r.keepLoggingIn()
	r.awaitNotice("no line admits app_a")
	r.replica.LoadHBA("local all +app scram-sha-256", ldap)
	r.awaitDone("app_a")
	r.await("a", protocol.StateConverged)

	r.primary.LoadHBA("local all app_a scram-sha-256", ldap)
	r.repo.Commit(appWith("generate: true, grace: 1s"))
	r.awaitNotice("admits app_a, and no line admits app there")
	r.repo.Commit(appWith("generate: true, overlap: true, grace: 1s"))
	r.awaitDone("app_a")
	stop()

	// A password that is not generated is the user's own, and replaces the logins with no rotation.
	r.vault.Put("secret/pdb/fixed", map[string]any{"password": "fixed-password"})
	r.repo.Commit(appWith("vault: secret/pdb/fixed"))
	const remedy = "add `local all +app scram-sha-256` above"
	wantIn(t, strings.Join(r.await("a", protocol.StateBlocked).Problems, "\n"), "pg_hba on pg.1", remedy)
	r.want(3, "plan", "a").Says(t, "pg_hba on pg.1")
	r.primary.LoadHBA("local all +app scram-sha-256", ldap)
	r.replica.LoadHBA("local all app_a scram-sha-256", ldap)
	r.want(3, "apply", "a").Says(t, "pg_hba on pg.2", remedy)
	r.primary.wantLogins("app_a")
	r.replica.LoadHBA("local all app scram-sha-256", "local all app_a scram-sha-256", ldap)
	r.want(0, "apply", "a")
	r.primary.wantLogins("app")
	if r.primary.Login("app", "fixed-password") != nil {
		t.Error("the new password does not work")
	}
	if said := checks.String() + r.master.Log() + r.primary.agent.Log() + r.want(0, "audit", "list", "--format", "json").Stdout; strings.Contains(said, "hunter2") {
		t.Error("the bind password has left the node")
	}
}

func TestDirectModeKeepsToPgHBA(t *testing.T) {
	t.Parallel()
	pg, vault, dir := testbed.StartPostgres(t), testbed.StartVault(t), t.TempDir()
	pg.LoadHBA("local all app scram-sha-256", "host all app 10.0.0.5/32 reject", "host all app 10.0.0.0/8 md5", "host all app db.invalid md5")
	run := func(verb, user string) string {
		t.Helper()
		cli.WriteTree(t, dir, map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "pgpillar: {users: {app: " + user + "}}"})
		direct := exec.Command("pgpillar", verb, "a", "--pillar", dir, "--dsn", pg.DSN("postgres"))
		direct.Env = append(os.Environ(), "VAULT_ADDR="+vault.Address, "VAULT_TOKEN="+vault.Token)
		out, err := direct.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return string(out)
	}
	run("apply", "{password: first}")
	const overlap = "{connection_limit: 1, password: {generate: true, overlap: true}}"
	wantIn(t, run("plan", overlap), "no line admits app_a there; add `local all +app scram-sha-256`")
	ask := func(code int, args ...string) cli.Result {
		t.Helper()
		return cli.Want(t, code, append([]string{"access", "--dsn", pg.DSN("postgres")}, args...)...)
	}
	ask(0, "can-connect", "a", "app", "postgres", "--from", "::ffff:10.0.0.4", "--format", "json").Says(t, `"verdict":"admitted"`, `"line":5`, `"method":"md5"`, "ssl off")
	ask(1, "can-connect", "a", "app", "postgres", "--from", "11.0.0.1").Says(t, "unknown for app", "db.invalid")
	ask(1, "can-connect", "a", "nobody", "postgres", "--from", "local").Says(t, `no role "nobody"`)
	ask(1, "can-connect", "a", "app", "postgres", "--from", "10.0.0.0/8").Says(t, "not one IP address")
	ask(0, "who-can", "a", "postgres", "plpgsql", "--class", "languages").Says(t, "from: the socket (scram-sha-256); not 10.0.0.5/32; 10.0.0.0/8 (md5); db.invalid (md5)\n")
	ask(0, "who-can", "a", "postgres", "pg_catalog.pg_class", "--format", "json").Says(t, `"connects_from":{"lines":[{"file":`, `"address":"10.0.0.0/8"`)

	// The first generated password is for the login that pg_hba admits.
	run("apply", overlap)
	secret := vault.Get(appSecret)
	if secret["username"] != "app" || pg.Login("app", secret["password"].(string)) != nil {
		t.Fatalf("%s is published, or cannot log in", secret["username"])
	}
	awaitSQL(t, pg, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'", "0")
	conn := must(pgx.Connect(t.Context(), pg.DSN("postgres")+" user=app password="+secret["password"].(string)))
	defer conn.Close(t.Context())
	ask(1, "can-connect", "a", "app", "postgres", "--from", "local").Says(t, "connection limit of 1 is reached")
}

package test

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestAPasswordAndItsVerifierShowNowhere(t *testing.T) {
	t.Parallel()
	const canary = "canary-7Hq2xT"
	key := testbed.NewGPGKey(t, "cv25519")
	f := newFleet(t, twoClusters())
	f.configure("keys/gpg-key.asc", key.PrivateFile)
	f.start()
	tap := f.tap()
	a := f.addNode("a", "log_statement=all", "log_min_duration_statement=0")

	f.repo.Commit(map[string]string{"a.sls": withPassword("only_a", key.Encrypt(canary)), "pgpillar.asc": key.PublicArmored})
	f.await("a", protocol.StateConverged)
	if err := a.Login("only_a", canary); err != nil {
		t.Fatalf("the password does not work: %v", err)
	}
	verifier := a.SQL("postgres", "SELECT rolpassword FROM pg_authid WHERE rolname = 'only_a'")
	held := must(a.recipient().Open(a.bundle(), bundle.ToApply))
	if text := toJSON(held); !strings.Contains(text, verifier) || strings.Contains(text, canary) {
		t.Errorf("the bundle should hold the verifier and not the password: %s", text)
	}

	seen := map[string]string{}
	a.SQL("postgres", "ALTER ROLE only_a PASSWORD NULL")
	direct := []string{"--pillar", f.repo.Dir, "--dsn", a.DSN("postgres"), "--gpg-key", key.PrivateFile}
	for _, args := range [][]string{
		{"plan", "a", "--sql"}, {"plan", "a", "--format", "json"}, {"plan", "a", "--format", "markdown", "--sql"},
		append([]string{"plan", "a", "--sql"}, direct...),
		{"apply", "a", "--sql"},
	} {
		result := f.want(0, args...)
		result.Says(t, "PASSWORD")
		seen[strings.Join(args, " ")] = result.String()
	}
	f.awaitEvent(audit.StatementExecuted, "PASSWORD")
	for _, args := range [][]string{
		{"status", "a", "--format", "json"}, {"history", "a", "1", "--format", "json"}, {"doctor", "a"}, {"audit", "list", "--format", "json"}, {"import", "a"},
		{"render", "a", "--pillar", f.repo.Dir}, {"check", "--pillar", f.repo.Dir},
	} {
		seen[strings.Join(args, " ")] = f.want(0, args...).String()
	}
	seen["the master's metrics"], seen["the agent's metrics"] = mustGet(t, f.http+"/metrics"), mustGet(t, a.http+"/metrics")
	for _, msg := range tap.heard("") {
		seen["the broker's traffic"] += string(msg.Data)
	}
	a.agent.Stop()
	f.master.Stop()
	seen["the master's log"], seen["the agent's log"], seen["the server's log"] = f.master.Log(), a.agent.Log(), a.Log()
	seen["the ledger"] = string(must(a.Command("pg_dump", "-d", a.DSN("postgres")).Output()))
	readTree(t, f.dir, seen)
	readTree(t, a.dir, seen)

	keys := strings.Split(verifier[strings.LastIndex(verifier, "$")+1:], ":")
	for where, text := range seen {
		for _, needle := range []string{canary, base64.RawStdEncoding.EncodeToString([]byte(canary)), keys[0], keys[1]} {
			if strings.Contains(text, needle) {
				t.Errorf("%s shows %s", where, needle)
			}
		}
	}
}

func readTree(t *testing.T, dir string, into map[string]string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			into[path] = readFile(t, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestVaultSecretsAreFollowedAndASealedVaultHoldsBackOnlyNewOnes(t *testing.T) {
	t.Parallel()
	vault := testbed.StartVault(t)
	vault.Put("secret/app", map[string]any{"password": "first"})
	vault.Put("secret/pillar/a", map[string]any{"external": "from-outside"})
	files := twoClusters()
	files["a.sls"] = `pgpillar:
  users:
    referred: {password: {vault: secret/app, key: password}}
    templated: {password: "{{ salt['vault.read_secret']('secret/app', 'password') }}"}
    external: {password: {external: external}}
    generated: {password: {generate: true}}
`
	f := newFleet(t, files)
	testbed.WriteFile(t, f.path("token"), vault.Token)
	f.configure("\ngpg:", "\nsecret_interval: 200ms\next_pillar: [{vault: 'secret/pillar/{minion}'}]\n"+
		"vault: {address: '"+vault.Address+"', auth: {token_file: token}}\ngpg:")
	f.start()
	a, b := f.addNode("a"), f.addNode("b.eu")
	generated, _ := vault.Get("secret/pdb/a/generated")["password"].(string)
	logins := func(password string) error {
		return errors.Join(a.Login("referred", password), a.Login("templated", password), a.Login("external", "from-outside"), a.Login("generated", generated))
	}
	if err := logins("first"); err != nil {
		t.Fatal(err)
	}

	vault.Put("secret/app", map[string]any{"password": "second"})
	testbed.Eventually(t, func() error { return logins("second") })
	if trigger := f.awaitEvent(audit.ReleaseIssued, "").Data.Trigger; trigger != audit.BySecret {
		t.Errorf("the release's trigger is %q", trigger)
	}

	vault.Seal()
	f.repo.Commit(map[string]string{"a.sls": files["a.sls"] + "    waiting: {password: {generate: true}}\n    plain: {}\n", "b.sls": users("only_b", "no_vault")})
	wantIn(t, strings.Join(f.await("a", protocol.StateRefused).Problems, "\n"), "sealed", "held back until their secrets can be read: waiting")
	awaitSQL(t, b.Postgres, loginsQuery, "no_vault only_b")
	f.want(1, "doctor").Says(t, "failed   vault", "failed   secrets")
	if metrics := mustGet(t, f.http+"/metrics"); strings.Contains(metrics, "vault_errors_total 0") || !strings.Contains(metrics, "clusters_refused 1") {
		t.Errorf("the metrics do not show the failure:\n%s", metrics)
	}
	a.wantLogins("external generated plain referred templated")

	vault.Unseal()
	f.await("a", protocol.StateConverged)
	a.wantLogins("external generated plain referred templated waiting")
	if port := vault.Get("secret/pdb/a/waiting")["port"]; port != a.SQL("postgres", "SHOW port") {
		t.Errorf("the new secret has the port %v", port)
	}

	// A purged secret looks like one that never was, except to a master that remembers.
	f.master.Stop()
	must(vault.Client.Logical().Delete("secret/metadata/pdb/a/generated"))
	f.start()
	wantIn(t, strings.Join(f.await("a", protocol.StateRefused).Problems, "\n"), "is gone")
	if err := logins("second"); err != nil || vault.Get("secret/pdb/a/generated") != nil {
		t.Errorf("a password changed: %v", err)
	}
}

func TestDevRunsEverythingAndCarriesOnAfterARestart(t *testing.T) {
	t.Parallel()
	key := testbed.NewGPGKey(t, "rsa2048")
	f := &fleet{t: t, dir: filepath.Join(testbed.ShortDir(t), "dev"), repo: testbed.NewGitRepo(t)}
	cli.Want(t, 0, "init", f.repo.Dir)
	f.repo.Commit(map[string]string{"top.sls": "base: {'*': [shop, app]}\n", "app.sls": withPassword("app", key.Encrypt("by-gpg"))})
	start := func() *cli.Daemon {
		daemon := cli.Start(t, "pgpillar", "dev", "--dir", f.dir, "--pillar", f.repo.Dir, "--gpg-key", key.PrivateFile)
		awaitLog(t, daemon, "Ready")
		return daemon
	}

	first := start()
	before := f.status("dev")
	if before.State != protocol.StateConverged {
		t.Errorf("ready, but %+v", before)
	}
	cli.Want(t, 1, "dev", "--dir", f.dir).Says(t, "in use")
	f.awaitEvent(audit.StatementExecuted, "CREATE DATABASE")
	first.Stop()
	if _, err := os.Stat(f.path("postgres/data/postmaster.pid")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("PostgreSQL was left running: %v", err)
	}

	start()
	if after := f.status("dev"); after.State != protocol.StateConverged || after.Generation != before.Generation {
		t.Errorf("before the restart %+v, and after it %+v", before, after)
	}
	f.awaitEvent(audit.StatementExecuted, "CREATE DATABASE")
}

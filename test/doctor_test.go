package test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// wantFindings wants a finding for each text, and no other that is not ok. Exit code 1 must go with a failure.
func wantFindings(t *testing.T, result cli.Result, texts ...string) {
	t.Helper()
	checks := checkup.List(decodeLines[checkup.Check](t, result.Stdout))
	var found []string
	for _, c := range checks {
		if c.Level != checkup.OK {
			found = append(found, fmt.Sprintf("%s %s %s: %s; %s", c.Level, c.Where, c.Name, c.Found, c.Fix))
		}
	}
	matches := func(line, text string) bool {
		head, rest, _ := strings.Cut(text, ": ")
		return strings.HasPrefix(strings.Join(strings.Fields(line), " "), head+":") && strings.Contains(line, rest)
	}
	if len(checks) == 0 || !slices.EqualFunc(found, texts, matches) || checks.Failed() != (result.Code == 1) {
		t.Errorf("exit %d and the findings\n%s\nwant\n%s\n%s", result.Code, strings.Join(found, "\n"), strings.Join(texts, "\n"), result.Stderr)
	}
}

func doctor(t *testing.T, config string, args ...string) cli.Result {
	t.Helper()
	return cli.Run(t, append([]string{"doctor", "--format", "json", "--config", config}, args...)...)
}

func (n *node) diagnose() cli.Result {
	n.t.Helper()
	return cli.RunProgram(n.t, "pgpillar-agent", "status", "--format", "json", "--config", filepath.Join(n.dir, "agent.yaml"))
}

func TestDoctorSaysWhichStepToTheMasterFails(t *testing.T) {
	t.Parallel()
	f, other := startFleet(t, twoClusters()), startFleet(t, twoClusters())
	dir := f.issue("operator/kim")
	config, web := filepath.Join(dir, "operator.yaml"), httptest.NewUnstartedServer(nil)
	web.Config.ReadTimeout = 1 // It hangs up on a client that waits to be greeted.
	web.Start()
	defer web.Close()

	wantFindings(t, doctor(t, filepath.Join(dir, "missing.yaml")), "failed file: --config")
	for _, step := range [][2]string{
		{"tls://:4222", "failed file: tls://HOST:PORT"},
		{"tls://no..name:4222", "failed dns: no such host"}, // Malformed, so that no resolver is asked.
		{"tls://" + testbed.ReserveAddr(t), "failed tcp: start the master"},
		{"tls://" + web.Listener.Addr().String(), "failed tcp: does not greet"},
		{other.url(), "failed tls: another fleet's master"},
	} {
		edit(t, config, `(?m)^master: .*`, "master: "+step[0])
		wantFindings(t, doctor(t, config), step[1])
	}
	edit(t, config, `(?m)^master: .*`, "master: "+f.url())
	wantFindings(t, doctor(t, config, "typo"), "failed master: matches no cluster")
	f.issue("operator/kim", "--replace")
	if err := os.Chmod(filepath.Join(dir, "key.pem"), 0o644); err != nil {
		t.Fatal(err)
	}
	wantFindings(t, doctor(t, config), "warning file modes: chmod", "failed enrolment: key list")
	testbed.WriteFile(t, filepath.Join(dir, "cert.pem"), "")
	wantFindings(t, doctor(t, config), "failed certificate: cert.pem")
}

func TestDoctorChecksTheMastersSources(t *testing.T) {
	t.Parallel()
	vault, f := testbed.StartVault(t), newFleet(t, map[string]string{"top.sls": "base: {}\n"})
	token := testbed.WriteFile(t, f.path("token"), vault.Token)
	f.configure("poll_interval: 100ms", fmt.Sprintf("poll_interval: 100ms\nvault: {address: %q, auth: {token_file: token}}", vault.Address))
	if err := os.Chmod(token, 0o600); err != nil {
		t.Fatal(err)
	}
	f.start()
	config := f.path("operator.yaml")
	wantFindings(t, doctor(t, config), "warning master gpg: commit the one")
	f.repo.Commit(map[string]string{"pgpillar.asc": readFile(t, newFleet(t, twoClusters()).path("pgpillar.asc"))})
	wantFindings(t, doctor(t, config), "failed master gpg: gpg.key_files")
	f.repo.Commit(map[string]string{"pgpillar.asc": readFile(t, f.path("pgpillar.asc"))})
	wantFindings(t, doctor(t, config))

	f.issue("operator/ci", "--valid-for", "1h")
	wantFindings(t, doctor(t, config), "warning master keys: operator/ci")
	f.want(0, "key", "delete", "operator/ci")

	testbed.WriteFile(t, token, vault.Write("auth/token/create", map[string]any{"ttl": "1h", "renewable": false}).Auth.ClientToken)
	wantFindings(t, doctor(t, config), "warning master vault: cannot be renewed")
	vault.Seal()
	if err := errors.Join(os.Rename(filepath.Join(f.repo.Dir, ".git"), filepath.Join(f.repo.Dir, "gone")), os.Chmod(f.path("keys/gpg-key.asc"), 0o644)); err != nil {
		t.Fatal(err)
	}
	wantFindings(t, doctor(t, config), "failed master git: master.yaml", "warning master file modes: gpg-key.asc", "failed master vault: sealed")
}

func TestANodeIsDiagnosedRunningOrNot(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	f.repo.Commit(map[string]string{"pgpillar.asc": readFile(t, f.path("pgpillar.asc"))})
	n, config := f.addNode("a"), f.path("operator.yaml")
	wantFindings(t, n.diagnose())
	wantFindings(t, doctor(t, config, "a"))
	wantFindings(t, doctor(t, config), "failed b.eu leader: has no agent")
	f.want(1, "doctor").Says(t, "The master", "postgres is a superuser [a/pg.1]", "Fix: make a token", "error: 1 check failed")

	n.agent.Kill()
	const stopped = "failed agent: not running"
	wantFindings(t, n.diagnose(), stopped)
	wantFindings(t, doctor(t, config, "a"), "failed a/pg.1 agent: pgpillar-agent status", "failed a leader: patronictl list")
	n.configure("user=postgres", "user=lesser")
	wantFindings(t, n.diagnose(), stopped, "failed postgresql: local all lesser peer")
	n.diagnose().Says(t, "Do not start a new list")
	n.SQL("postgres", "CREATE ROLE lesser LOGIN PASSWORD 'hunter2'")
	n.configure("user=lesser", "user=lesser password=hunter2")
	wantFindings(t, n.diagnose(), stopped, "warning login: password", `warning superuser: ALTER ROLE "lesser" SUPERUSER`, "failed ledger: lacks ownership", "warning pg_hba: may not read")
	n.configure("user=lesser", "user=postgres")
	n.SQL("postgres", "UPDATE pgpillar.state SET cluster = 'other'")
	n.configure("127.0.0.1:0", strings.TrimPrefix(f.http, "http://"))
	testbed.WriteFile(t, filepath.Join(n.dir, "state/memory.json"), "{")
	result := n.diagnose()
	wantFindings(t, result, stopped, "failed state: damaged", "failed http: in use", "warning login: password", `failed ledger: belongs to cluster "other"`)
	if strings.Contains(result.String(), "hunter2") {
		t.Error("the password is shown")
	}

	n.SQL("postgres", "UPDATE pgpillar.state SET cluster = 'a'")
	n.configure(" password=hunter2", "")
	n.configure(strings.TrimPrefix(f.http, "http://"), "127.0.0.1:0")
	testbed.WriteFile(t, filepath.Join(n.dir, "state/memory.json"), "{}")
	n.start()
	f.await("a", protocol.StateConverged)
	f.master.Kill()
	awaitLog(t, n.agent, "no connection to the master")
	wantFindings(t, n.diagnose(), "failed tcp: start the master")
	n.configure("interval:", "intervall:")
	wantFindings(t, n.diagnose(), `failed file: did you mean "interval"`)
}

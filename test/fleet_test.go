package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestMain(m *testing.M) { cli.Main(m) }

// twoClusters gives each of the clusters a and b.eu a user of its own.
func twoClusters() map[string]string {
	return map[string]string{
		"fleet.yaml": "clusters:\n  a: {env: prod}\n  b.eu: {env: prod}\n",
		"top.sls":    "base:\n  a: [a]\n  'b*': [b]\n",
		"a.sls":      users("only_a"),
		"b.sls":      users("only_b"),
	}
}

func users(names ...string) string {
	return "pgpillar:\n  users:\n    " + strings.Join(names, ": {}\n    ") + ": {}\n"
}

// fleet is a master that was set up as the manual says, and its pillar.
type fleet struct {
	t      *testing.T
	dir    string
	repo   *testbed.GitRepo
	master *cli.Daemon
	http   string
}

// newFleet commits files and runs `master init`. It does not start the master.
func newFleet(t *testing.T, files map[string]string) *fleet {
	t.Helper()
	f := &fleet{t: t, dir: t.TempDir(), repo: testbed.NewGitRepo(t)}
	f.repo.Commit(files)
	cli.Want(t, 0, "master", "init", f.dir, "--pillar", f.repo.Dir, "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
	f.configure("poll_interval: 30s", "poll_interval: 100ms\nlog: {level: debug}")
	return f
}

func startFleet(t *testing.T, files map[string]string) *fleet {
	t.Helper()
	f := newFleet(t, files)
	f.start()
	return f
}

func (f *fleet) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fleet) configure(old, replacement string) {
	edit(f.t, f.path("master.yaml"), old, replacement)
}

func (f *fleet) start() {
	f.t.Helper()
	f.master = cli.Start(f.t, "pgpillar", "master", "run", "--config", f.path("master.yaml"))
	started := awaitLog(f.t, f.master, `master started" url=tls://(\S+) http=(\S+)`)
	f.http = "http://" + started[2]
	// Agents must find it at the same port after a restart.
	edit(f.t, f.path("master.yaml"), `(?m)^listen: .*`, "listen: "+started[1])
	testbed.Eventually(f.t, func() error { return ready(f.http) })
}

func (f *fleet) want(code int, args ...string) cli.Result {
	f.t.Helper()
	return cli.Want(f.t, code, append(args, "--config", f.path("operator.yaml"))...)
}

// issue enrols an identity, and returns its folder.
func (f *fleet) issue(identity string, flags ...string) string {
	f.t.Helper()
	dir := filepath.Join(f.t.TempDir(), "out")
	f.want(0, append([]string{"key", "issue", identity, "--out", dir}, flags...)...)
	return dir
}

func (f *fleet) status(cluster string) protocol.ClusterStatus {
	f.t.Helper()
	return decodeLines[protocol.FleetStatus](f.t, f.glance(cluster, "--format", "json").Stdout)[0].Clusters[0]
}

// glance runs status, which exits with 1 if a cluster has no leader, and for nothing else.
func (f *fleet) glance(args ...string) cli.Result {
	f.t.Helper()
	result := cli.Run(f.t, append([]string{"status", "--config", f.path("operator.yaml")}, args...)...)
	if result.Code != 0 && !strings.HasPrefix(result.Stderr, "error: no leader answers for ") {
		f.t.Fatalf("pgpillar status: exit %d:\n%s", result.Code, result)
	}
	return result
}

// await waits until the cluster has come to state over the branch's head.
func (f *fleet) await(cluster string, state protocol.State) (status protocol.ClusterStatus) {
	f.t.Helper()
	head := f.repo.Git("rev-parse", "HEAD")
	testbed.Eventually(f.t, func() error {
		if status = f.status(cluster); status.State != state || status.Attempted != head {
			return fmt.Errorf("want %s at %s, have %+v", state, head, status)
		}
		return nil
	})
	return status
}

func (f *fleet) events(match func(audit.Event) bool) []audit.Event {
	f.t.Helper()
	all := decodeLines[audit.Event](f.t, f.want(0, "audit", "list", "--format", "json").Stdout)
	return slices.DeleteFunc(all, func(e audit.Event) bool { return !match(e) })
}

// awaitEvent waits for an event of a type whose SQL or message holds text, and returns the last such.
func (f *fleet) awaitEvent(kind audit.Type, text string) (event audit.Event) {
	f.t.Helper()
	testbed.Eventually(f.t, func() error {
		found := f.events(func(e audit.Event) bool { return e.Type == kind && strings.Contains(e.Data.SQL+e.Data.Message, text) })
		if len(found) == 0 {
			return fmt.Errorf("no %s event with %q in:\n%s", kind, text, f.want(0, "audit", "list"))
		}
		event = found[len(found)-1]
		return nil
	})
	return event
}

// node is an agent and its PostgreSQL.
type node struct {
	*testbed.Postgres
	t     *testing.T
	dir   string
	agent *cli.Daemon
	http  string
}

// enrol prepares an agent whose timer is too slow to matter. It does not start it.
func (f *fleet) enrol(cluster, name string, pg *testbed.Postgres) *node {
	f.t.Helper()
	n := &node{Postgres: pg, t: f.t, dir: f.issue("agent/"+cluster+"/"+name, "--standalone", "--dsn", pg.DSN("postgres"))}
	n.configure("127.0.0.1:9471", "127.0.0.1:0\nlog: {level: debug}")
	n.configure("interval: 1m", "interval: 1h")
	return n
}

// addNode starts a server and its agent, and waits until the cluster has converged.
func (f *fleet) addNode(cluster string, settings ...string) *node {
	f.t.Helper()
	n := f.enrol(cluster, "pg.1", testbed.StartPostgres(f.t, settings...))
	n.start()
	f.await(cluster, protocol.StateConverged)
	return n
}

func (n *node) configure(old, replacement string) {
	edit(n.t, filepath.Join(n.dir, "agent.yaml"), old, replacement)
}

func (n *node) start() {
	n.t.Helper()
	n.agent = cli.Start(n.t, "pgpillar-agent", "run", "--config", filepath.Join(n.dir, "agent.yaml"))
	n.http = "http://" + awaitLog(n.t, n.agent, `agent started" .* http=(\S+)`)[1]
}

// restartEager restarts the agent with a quick timer.
func (n *node) restartEager() {
	n.t.Helper()
	n.agent.Stop()
	n.configure("interval: 1h", "interval: 200ms")
	n.start()
}

// cutOffFrom makes a replica miss all that follows.
func (n *node) cutOffFrom(primary *node) {
	n.SQL("postgres", "ALTER SYSTEM SET primary_conninfo = ''; SELECT pg_reload_conf()")
	awaitSQL(n.t, primary.Postgres, "SELECT count(*) FROM pg_stat_replication", "0")
}

// takeOverFrom stops the primary's server, and returns the promoted replica.
func (n *node) takeOverFrom(primary *node) *node {
	primary.Stop()
	n.SQL("postgres", "SELECT pg_promote()")
	return n
}

const loginsQuery = "SELECT string_agg(rolname, ' ' ORDER BY rolname) FROM pg_roles WHERE rolcanlogin AND rolname <> 'postgres'"

func (n *node) wantLogins(want string) {
	n.t.Helper()
	if got := n.SQL("postgres", loginsQuery); got != want {
		n.t.Errorf("the users are %q, want %q", got, want)
	}
}

func awaitSQL(t *testing.T, pg *testbed.Postgres, query, want string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if got := pg.SQL("postgres", query); got != want {
			return fmt.Errorf("%s gives %q, want %q", query, got, want)
		}
		return nil
	})
}

func awaitLog(t *testing.T, daemon *cli.Daemon, pattern string) (match []string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(daemon.Log()); match == nil {
			return fmt.Errorf("nothing in the log matches %s", pattern)
		}
		return nil
	})
	return match
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func edit(t *testing.T, path, pattern, replacement string) {
	t.Helper()
	old, text := regexp.MustCompile(pattern), readFile(t, path)
	if !old.MatchString(text) {
		t.Fatalf("nothing in %s matches %s", path, pattern)
	}
	testbed.WriteFile(t, path, old.ReplaceAllLiteralString(text, replacement))
}

func decodeLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		values = append(values, value)
	}
	return values
}

func get(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status + ": " + string(body))
	}
	return string(body), err
}

func ready(base string) error {
	_, err := get(base + "/readyz")
	return err
}

func mustGet(t *testing.T, url string) string {
	t.Helper()
	body, err := get(url)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	cli.Result{Stdout: text}.Says(t, parts...)
}

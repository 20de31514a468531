package test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// route takes a pillar to one server: through a master and an agent or, where node is nil, with --dsn.
type route struct {
	*fleet
	cluster string
	node    *node
	pg      *testbed.Postgres
	vault   *testbed.Vault
}

// onBothRoutes runs a test for cluster a, which has a group and has been applied.
func onBothRoutes(t *testing.T, test func(*testing.T, *route)) {
	t.Parallel()
	t.Run("master", func(t *testing.T) {
		t.Parallel()
		test(t, startMasterRoute(t))
	})
	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		r := &route{fleet: &fleet{t: t, repo: testbed.NewGitRepo(t)}, cluster: "a", pg: testbed.StartPostgres(t), vault: testbed.StartVault(t)}
		r.repo.Commit(routePillar())
		r.run(0, "apply")
		test(t, r)
	})
}

func routePillar() map[string]string {
	return map[string]string{"fleet.yaml": "clusters: {a: {}, b: {}}\n", "top.sls": "base: {a: [a], b: [b]}\n", "a.sls": sls(), "b.sls": sls()}
}

// sls declares the group readers and these sections.
func sls(sections ...string) string {
	return "pgpillar:\n  " + strings.Join(append(sections, "groups: {readers: {}}"), "\n  ") + "\n"
}

func startMasterRoute(t *testing.T) *route {
	t.Helper()
	r := &route{fleet: newFleet(t, routePillar()), cluster: "a", vault: testbed.StartVault(t)}
	testbed.WriteFile(t, r.path("token"), r.vault.Token)
	r.configure("\ngpg:", "\nsecret_interval: 500ms\nvault: {address: '"+r.vault.Address+"', auth: {token_file: token}}\ngpg:")
	r.start()
	r.node = r.addNode("a")
	r.pg = r.node.Postgres
	return r
}

// directly gives the route with --dsn to a server, for the same pillar and Vault.
func (r *route) directly(cluster string, pg *testbed.Postgres) *route {
	return &route{fleet: r.fleet, cluster: cluster, pg: pg, vault: r.vault}
}

func (r *route) declare(sections ...string) {
	r.repo.Commit(map[string]string{r.cluster + ".sls": sls(sections...)})
}

// run runs plan or apply.
func (r *route) run(code int, command string, flags ...string) cli.Result {
	r.t.Helper()
	args := append([]string{command, r.cluster}, flags...)
	if r.node != nil {
		return r.want(code, args...)
	}
	args = append([]string{"VAULT_ADDR=" + r.vault.Address, "VAULT_TOKEN=" + r.vault.Token, "pgpillar"}, args...)
	result := cli.RunProgram(r.t, "env", append(args, "--pillar", r.repo.Dir, "--dsn", r.pg.DSN("postgres"))...)
	if result.Code != code {
		r.t.Fatalf("pgpillar %s --dsn %q: exit %d, want %d:\n%s", command, flags, result.Code, code, result)
	}
	return result
}

// release declares and applies.
func (r *route) release(sections ...string) {
	r.t.Helper()
	r.declare(sections...)
	r.run(0, "apply")
}

func (r *route) adopt(code int) cli.Result {
	r.t.Helper()
	if r.node == nil {
		return r.run(code, "apply", "--adopt")
	}
	return r.want(code, "override", r.cluster, "--adopt", "--reason", "it is ours now")
}

// recorded gives the events of a type, from the master's trail or else from the ledger.
func (r *route) recorded(kind audit.Type) []audit.Event {
	r.t.Helper()
	if r.node != nil {
		return r.events(func(e audit.Event) bool { return e.Type == kind && e.Data.Cluster == r.cluster })
	}
	return decodeLines[audit.Event](r.t, r.pg.SQL("postgres", "SELECT event FROM pgpillar.outbox WHERE event->>'type' = '"+string(kind)+"' ORDER BY id"))
}

// appLogin gives the login and password that the clients of app read.
func (r *route) appLogin() (login, password string) {
	r.t.Helper()
	data := r.vault.Get("secret/pdb/" + r.cluster + "/app")
	if data == nil {
		r.t.Fatal("Vault has no password for app")
	}
	return data["username"].(string), data["password"].(string)
}

func (r *route) wantLogin(login, password string, works bool) {
	r.t.Helper()
	if err := r.pg.Login(login, password); (err == nil) != works {
		r.t.Errorf("a login as %s should work: %v, and gives %v", login, works, err)
	}
}

func (r *route) wantSQL(query, want string) {
	r.t.Helper()
	if got := r.pg.SQL("postgres", query); got != want {
		r.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

// freeze returns a check that no role, password, database, object or privilege has changed since.
func (r *route) freeze() (wantUnchanged func()) {
	dump := func() string {
		text := must(r.pg.Command("pg_dumpall", "--schema-only", "-d", r.pg.DSN("postgres")).Output())
		return regexp.MustCompile(`(?m)^\\(un)?restrict .*`).ReplaceAllString(string(text), "") // These lines are random.
	}
	before := dump()
	return func() {
		r.t.Helper()
		if diff := cmp.Diff(before, dump()); diff != "" {
			r.t.Errorf("the server has changed (-before +after):\n%s", diff)
		}
	}
}

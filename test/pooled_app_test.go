package test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/states/hba"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const (
	ordersSecret = "pdb/a/orders_app"
	// closedList admits only Patroni's accounts and the agent.
	closedList = `
postgresql: {pg_hba: null}
restapi: {authentication: {username: api, password: ` + restPassword + `}}
bootstrap: {dcs: {postgresql: {pg_hba: ["local all postgres,agent trust", local replication streamer trust,
  "host all postgres,rewinder 127.0.0.1/32 md5", host replication streamer 127.0.0.1/32 md5, host all all all reject]}}}`
	ordersPillar = `pgpillar:
  apps:
    orders: {connects_from: [%s], password: {generate: true, overlap: true, grace: 1s}}
  pgbouncer: {auth_user: pgbouncer_auth}
  users:
    pgbouncer_auth: {connects_from: [127.0.0.1], password: {vault: secret/pooler}}
    %s
`
)

// pooledApp is the app orders on Patroni, with a PgBouncer in front of each member.
type pooledApp struct {
	*hbaFleet
	vault   *testbed.Vault
	poolers []*testbed.PgBouncer
}

// The steps share one cluster, which takes seconds to start.
func TestAnAppOnPatroniBehindPgBouncer(t *testing.T) {
	t.Parallel()
	a := startPooledApp(t)
	a.oneLineGivesALogin()
	a.noQueryFailsInTwentyRotations()
	a.aLeakedPasswordIsCutOff()
	a.aFailoverInTheMiddleOfAChange()
	a.want(0, "audit", "verify")
}

func startPooledApp(t *testing.T) *pooledApp {
	t.Helper()
	f := newFleet(t, map[string]string{"fleet.yaml": "clusters:\n  a: {env: prod}\n", "top.sls": "base:\n  a: [a]\n", "a.sls": "pgpillar: {}\n"})
	vault, patroni := testbed.StartVault(t), testbed.StartPatroni(t, "a", 3, closedList, testbed.PatroniTLS(t))
	vault.Put("secret/pooler", map[string]any{"password": testbed.PgBouncerAuthPassword})
	token := testbed.WriteFile(t, filepath.Join(t.TempDir(), "token"), vault.Token)
	f.configure("\ngpg:", "\nvault: {address: '"+vault.Address+"', auth: {token_file: '"+token+"'}}\ngpg:")
	f.start()
	a := &pooledApp{
		&hbaFleet{patroniFleet: &patroniFleet{f, patroni, map[*testbed.PatroniMember]*node{}}},
		vault, patroni.StartPgBouncers("server_tls_sslmode = require"),
	}
	patroni.Leader().SQL("postgres", "CREATE ROLE agent LOGIN SUPERUSER")
	for i, member := range patroni.Members {
		n := a.enrolMember(member.Name, member, "url: "+a.proxy(member))
		n.configure("interval: 1h", "interval: 1h\n"+a.poolers[i].AgentConfig())
		n.start()
	}
	a.awaitEverywhere()
	return a
}

func (a *pooledApp) commit(addresses, otherUser string) {
	a.repo.Commit(map[string]string{"a.sls": fmt.Sprintf(ordersPillar, addresses, otherUser)})
}

func (a *pooledApp) published() (login, password string) {
	data := a.vault.Get("secret/" + ordersSecret)
	return data["username"].(string), data["password"].(string)
}

// logIn reads the name and the password from Vault, and runs a query through the pooler.
func (a *pooledApp) logIn(ctx context.Context, pooler *testbed.PgBouncer) (*pgx.Conn, error) {
	found, err := a.vault.Client.KVv2("secret").Get(ctx, ordersSecret)
	if err != nil {
		return nil, err
	}
	conn, err := pooler.Login("orders", found.Data["username"].(string), found.Data["password"].(string))
	if err != nil {
		return nil, err
	}
	return conn, queryAsOrders(ctx, conn)
}

func queryAsOrders(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var role string
	if err := conn.QueryRow(ctx, "SELECT current_user").Scan(&role); err != nil || role == "orders_app" {
		return err
	}
	return fmt.Errorf("the session acts as %s", role)
}

// logInEverywhere returns a client of each pooler. It tries only once.
func (a *pooledApp) logInEverywhere() (clients []*pgx.Conn) {
	a.t.Helper()
	for _, pooler := range a.poolers {
		conn, err := a.logIn(a.t.Context(), pooler)
		if err != nil {
			a.t.Fatalf("through %s: %v", pooler.Addr, err)
		}
		clients = append(clients, conn)
	}
	return clients
}

func (a *pooledApp) awaitRotationDone() {
	a.t.Helper()
	testbed.Eventually(a.t, func() error {
		if step := a.vault.Get("secret/" + ordersSecret + "/rotation")["step"]; step != "done" {
			return fmt.Errorf("the step is %v", step)
		}
		return nil
	})
}

func (a *pooledApp) oneLineGivesALogin() {
	a.commit("127.0.0.1", "")
	a.awaitEverywhere()
	wantIn(a.t, strings.Join(a.list(), "\n"), "hostssl all orders_app_a 127.0.0.1/32 scram-sha-256"+hba.Marker)
	for _, conn := range a.logInEverywhere() {
		conn.Close(a.t.Context())
	}
	login, password := a.published()
	for _, member := range a.patroni.Members {
		awaitSQL(a.t, member.Postgres, "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = '"+login+"'", "t")
	}
	a.wantLogin(login, password, "127.0.0.1", false) // This is without TLS.
}

func (a *pooledApp) noQueryFailsInTwentyRotations() {
	stop, passwords := keepReconnecting(a.t, 100*time.Millisecond, a.poolers, a.logIn, queryAsOrders), map[string]bool{}
	defer stop()
	for range 20 {
		oldLogin, oldPassword := a.published()
		passwords[oldPassword] = true
		a.want(0, "secret", "rotate", "a", "orders_app")
		a.awaitRotationDone()
		if login, password := a.published(); login == oldLogin || passwords[password] {
			a.t.Fatalf("%s is published after %s, or its password is not new", login, oldLogin)
		}
	}
}

func (a *pooledApp) aLeakedPasswordIsCutOff() {
	login, leaked := a.published()
	thieves := a.logInEverywhere()
	for _, pooler := range a.poolers {
		pooler.Console("RECONNECT") // The clients now have no session on PostgreSQL.
	}
	a.want(0, "secret", "rotate", "a", "orders_app", "--now", "--reason", "leaked")
	for _, conn := range a.logInEverywhere() {
		conn.Close(a.t.Context())
	}
	// Only a good login with the same name would open the thieves' pool again.
	a.want(0, "secret", "rotate", "a", "orders_app")
	if again, _ := a.published(); again != login {
		a.t.Fatalf("%s is published, want %s", again, login)
	}
	a.logInEverywhere()
	wantGone(a.t, thieves...)
	for _, pooler := range a.poolers {
		if _, err := pooler.Login("orders", login, leaked); err == nil {
			a.t.Errorf("the leaked password works on %s", pooler.Addr)
		}
	}
	a.awaitRotationDone()
}

// killLeaderAfterItsWrite kills it when the DCS has the new list, and its agent has no answer yet.
func (a *pooledApp) killLeaderAfterItsWrite(change func()) (old *testbed.PatroniMember) {
	old, killed := a.patroni.AwaitHealthy(), make(chan struct{})
	a.rest(old, http.MethodPatch, "/config", map[string]any{"ttl": 8, "retry_timeout": 3})
	const renewal = "the leader with the lock"
	renewals := strings.Count(old.PatroniLog(), renewal)
	testbed.Eventually(a.t, func() error { // One cycle reads the ttl, and a later one renews the lock with it.
		if strings.Count(old.PatroniLog(), renewal) < renewals+3 {
			return errors.New("the lock still has the long ttl")
		}
		return nil
	})
	a.onPatch(func(_ *http.Request, hasList bool, passOn func()) {
		if passOn(); hasList {
			a.hook.Store(nil)
			old.Kill()
			close(killed)
		}
	})
	change()
	awaitSignal(a.t, killed, "the write of the list")
	a.rest(a.patroni.Leader(), http.MethodPatch, "/config", map[string]any{"ttl": 60, "retry_timeout": 20})
	return old
}

// The change moves the app to a wider network. It also has the method sspi, which only Windows knows, so no member could start with it.
func (a *pooledApp) aFailoverInTheMiddleOfAChange() {
	const network, bad = "127.0.0.0/24", "hostssl all windows 127.0.6.1/32 sspi"
	old := a.killLeaderAfterItsWrite(func() { a.commit(network, "windows: {connects_from: {address: 127.0.6.1, method: sspi}}") })
	event := a.awaitEvent(audit.StatementExecuted, "add "+bad)
	if data := event.Data; data.Outcome != audit.RolledBack || data.Supersedes == "" || !strings.Contains(data.Message, "the server cannot load it") {
		a.t.Errorf("the event is %+v", event)
	}
	old.Start()
	a.awaitEvent(audit.StatementExecuted, "remove hostssl all orders_app_a 127.0.0.1/32")
	patches := a.patches.Load()
	a.want(1, "apply", "a").Says(a.t, "`"+bad+"` is taken back")
	if a.patches.Load() != patches {
		a.t.Error("the line that failed was tried again")
	}

	leader := a.patroni.AwaitHealthy()
	if leader == old {
		a.t.Fatalf("%s still leads", old.Name)
	}
	var restarts sync.WaitGroup
	for _, member := range a.patroni.Members {
		restarts.Go(func() { a.rest(member, http.MethodPost, "/restart", map[string]any{}) })
	}
	restarts.Wait()
	a.patroni.AwaitHealthy()

	a.commit(network, "")
	a.awaitEverywhere()
	want := []string{"hostssl all pgbouncer_auth 127.0.0.1/32 scram-sha-256"}
	for _, role := range []string{"orders_app", "orders_app_a", "orders_app_b", "orders_migrator", "orders_migrator_a", "orders_migrator_b"} {
		want = append(want, "hostssl all "+role+" "+network+" scram-sha-256")
	}
	slices.Sort(want)
	for _, member := range a.patroni.Members {
		var got []string
		for _, line := range hba.List(strings.Split(member.SQL("postgres", "SELECT pg_read_file('pg_hba.conf')"), "\n")).Marked() {
			got = append(got, line.String())
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			a.t.Errorf("%s has the lines %q, want %q", member.Name, got, want)
		}
	}
	a.logInEverywhere()
}

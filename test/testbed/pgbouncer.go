package testbed

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// What a pillar needs for StartPgBouncer, and the password of its console.
const (
	PgBouncerAuthUser      = "pgbouncer_auth"
	PgBouncerAuthPassword  = "auth-password"
	PgBouncerAdminPassword = "console-password"
)

const pgBouncerConfig = `[databases]
* = %[1]s
[pgbouncer]
listen_addr = %[3]s
listen_port = %[4]s
unix_socket_dir =
pool_mode = transaction
auth_type = scram-sha-256
auth_file = %[2]s/users.txt
auth_user = ` + PgBouncerAuthUser + `
auth_query = SELECT * FROM pgpillar_pgbouncer.get_auth($1)
admin_users = console
stats_users = watcher
server_login_retry = 0
`

// PgBouncer is a pooler in transaction mode for all databases of one server. It listens on loopback, and ends with its test.
type PgBouncer struct {
	// Addr is its HOST:PORT, and Dir holds pgbouncer.ini, users.txt and the log.
	Addr, Dir string

	t   testing.TB
	cmd *exec.Cmd
}

// StartPgBouncer starts the one on the PATH in front of a server. Each of more is added to pgbouncer.ini, and may open a section.
// Clients can log in once the pillar has PgBouncerAuthUser as its auth_user, with PgBouncerAuthPassword.
func StartPgBouncer(t testing.TB, server *Postgres, more ...string) *PgBouncer {
	t.Helper()
	return startPgBouncer(t, "host="+server.Dir+" port=5432", more)
}

func startPgBouncer(t testing.TB, server string, more []string) *PgBouncer {
	t.Helper()
	NeedsServer(t)
	b := &PgBouncer{Addr: ReserveAddr(t), Dir: ShortDir(t), t: t}
	host, port, _ := net.SplitHostPort(b.Addr)
	config := fmt.Sprintf(pgBouncerConfig, server, b.Dir, host, port) + strings.Join(more, "\n") + "\n"
	users := fmt.Sprintf("%q %q\n\"console\" %[3]q\n\"watcher\" %[3]q\n", PgBouncerAuthUser, PgBouncerAuthPassword, PgBouncerAdminPassword)
	b.must(os.Chmod(b.Dir, 0o755))
	for name, text := range map[string]string{"pgbouncer.ini": config, "users.txt": users} {
		b.must(os.Chmod(WriteFile(t, filepath.Join(b.Dir, name), text), 0o644))
	}
	t.Cleanup(func() {
		if b.Stop(); t.Failed() {
			log, _ := os.ReadFile(filepath.Join(b.Dir, "log"))
			t.Logf("the end of PgBouncer's log:\n%s", lastLines(string(log)))
		}
	})
	b.Start()
	return b
}

// StartPgBouncers puts one in front of each member, in the order of Members. They connect over TCP, from 127.0.0.1.
func (p *Patroni) StartPgBouncers(more ...string) (all []*PgBouncer) {
	p.t.Helper()
	for _, m := range p.Members {
		host, port, _ := net.SplitHostPort(m.Addr)
		all = append(all, startPgBouncer(p.t, "host="+host+" port="+port, more))
	}
	return all
}

func (b *PgBouncer) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Start starts it again after Stop. Its time zone is not the agent's.
func (b *PgBouncer) Start() {
	b.t.Helper()
	log, err := os.OpenFile(filepath.Join(b.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	b.must(err)
	defer log.Close()
	cmd := exec.Command(Program(b.t, "pgbouncer"), filepath.Join(b.Dir, "pgbouncer.ini"))
	cmd.Dir, cmd.Stderr, cmd.Env, cmd.SysProcAttr = b.Dir, log, []string{"TZ=NPT-5:45"}, cmp.Or(EndsWithTests(), &syscall.SysProcAttr{})
	cmd.SysProcAttr.Credential = serverAccount(b.t)
	b.must(cmd.Start())
	b.cmd = cmd
	Eventually(b.t, func() error {
		_, err := b.console("SHOW VERSION")
		return err
	})
}

// Stop kills it. It may be called again.
func (b *PgBouncer) Stop() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill() // Fails only if it has ended already.
		_ = b.cmd.Wait()
		b.cmd = nil
	}
}

// Signal can freeze it with SIGSTOP, until SIGCONT.
func (b *PgBouncer) Signal(signal os.Signal) { b.must(b.cmd.Process.Signal(signal)) }

// Proc returns a folder for $PGPILLAR_PROC, in which this is the only process.
func (b *PgBouncer) Proc() string {
	dir, pid := b.t.TempDir(), strconv.Itoa(b.cmd.Process.Pid)
	b.must(os.Symlink("/proc/"+pid, filepath.Join(dir, pid)))
	return dir
}

// DSN is for a client.
func (b *PgBouncer) DSN(database, role, password string) string {
	host, port, _ := net.SplitHostPort(b.Addr)
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	return fmt.Sprintf("host=%s port=%s sslmode=disable dbname='%s' user='%s' password='%s'", host, port, quote(database), quote(role), quote(password))
}

// ConsoleDSN is for an administrator.
func (b *PgBouncer) ConsoleDSN() string { return b.DSN("pgbouncer", "console", PgBouncerAdminPassword) }

// AgentConfig is the line for agent.yaml.
func (b *PgBouncer) AgentConfig() string {
	return fmt.Sprintf("pgbouncer: [{dsn: %q}]", b.ConsoleDSN())
}

// Login connects a client that ends with the test.
func (b *PgBouncer) Login(database, role, password string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(b.t.Context(), b.DSN(database, role, password)+" default_query_exec_mode=simple_protocol connect_timeout=30")
	if err == nil {
		b.t.Cleanup(func() { conn.Close(context.Background()) })
	}
	return conn, err
}

// Console runs a command as an administrator, and returns its rows by column.
func (b *PgBouncer) Console(command string) []map[string]string {
	b.t.Helper()
	rows, err := b.console(command)
	b.must(err)
	return rows
}

func (b *PgBouncer) console(command string) (rows []map[string]string, _ error) {
	conn, err := pgx.Connect(b.t.Context(), b.ConsoleDSN())
	if err != nil {
		return nil, err
	}
	defer conn.Close(b.t.Context())
	results, err := conn.PgConn().Exec(b.t.Context(), command).ReadAll()
	for _, result := range results {
		for _, values := range result.Rows {
			row := map[string]string{}
			for i, value := range values {
				row[result.FieldDescriptions[i].Name] = string(value)
			}
			rows = append(rows, row)
		}
	}
	return rows, err
}

// HasKillClient tells whether it is 1.24 or later.
func (b *PgBouncer) HasKillClient() bool {
	_, has := b.Console("SHOW CLIENTS")[0]["id"]
	return has
}

package recipes_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/pkg/localpg"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// login is a user with its password. The server trusts only postgres, so all others must prove theirs.
type login struct {
	t                              *testing.T
	host, database, user, password string
}

func (c *cluster) as(user, database string) login {
	c.t.Helper()
	return login{c.t, c.Dir, database, user, c.password(user)}
}

// on returns the same user and password for another server.
func (l login) on(c *cluster) login {
	l.host = c.Dir
	return l
}

func binDir(t *testing.T) string {
	t.Helper()
	dir, err := localpg.BinDir()
	if err != nil {
		testbed.Missing(t, err)
	}
	return dir
}

// command prepares one of PostgreSQL's client programs.
func (l login) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.t.Context(), filepath.Join(binDir(l.t), program), args...)
	cmd.Env = []string{"PGHOST=" + l.host, "PGPORT=5432", "PGDATABASE=" + l.database, "PGUSER=" + l.user, "PGPASSWORD=" + l.password}
	return cmd
}

func (l login) psql(script string) *exec.Cmd {
	cmd := l.command("psql", "-XAtqw", "-v", "ON_ERROR_STOP=1")
	cmd.Stdin = strings.NewReader(script)
	return cmd
}

func (l login) can(script string) string {
	l.t.Helper()
	return succeeds(l.t, l.psql(script))
}

func (l login) reads(query, want string) {
	l.t.Helper()
	if got := l.can(query); got != want {
		l.t.Fatalf("%s: %s: got %q, want %q", l.user, query, got, want)
	}
}

// cannot wants the server to refuse script, and to give the reason.
func (l login) cannot(script, reason string) {
	l.t.Helper()
	fails(l.t, l.psql(script), reason)
}

// connect opens a session that stays until the test ends.
func (l login) connect() *pgx.Conn {
	l.t.Helper()
	conn, err := pgx.Connect(l.t.Context(), fmt.Sprintf("host='%s' port=5432 dbname=%s user=%s password=%s", l.host, l.database, l.user, l.password))
	must(l.t, err)
	l.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// shell prepares a script of the page to run in dir, with the logins in its password file.
func shell(t *testing.T, dir, script string, logins ...login) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-euc", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + binDir(t) + string(filepath.ListSeparator) + os.Getenv("PATH")}
	if len(logins) == 0 {
		return cmd
	}
	var lines strings.Builder
	for _, l := range logins {
		fmt.Fprintf(&lines, "%s:*:*:%s:%s\n", l.host, l.user, l.password)
	}
	passwords := filepath.Join(t.TempDir(), "pgpass")
	must(t, os.WriteFile(passwords, []byte(lines.String()), 0o600))
	cmd.Env = append(cmd.Env, "PGPASSFILE="+passwords, "PGHOST="+logins[0].host, "PGPORT=5432")
	return cmd
}

func succeeds(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

func fails(t *testing.T, cmd *exec.Cmd, reason string) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), reason) {
		t.Fatalf("%s: want a failure with %q, got %v:\n%s", cmd, reason, err, out)
	}
}

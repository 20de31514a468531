// Package localpg runs a throwaway PostgreSQL server that listens only on a
// socket in its own folder. It serves `pgpillar dev` and the project's tests.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// The superuser is trusted because only the folder's owner can reach the socket.
	hba = "local all postgres trust\nlocal replication postgres trust\nlocal all all scram-sha-256\n"

	socketName    = ".s.PGSQL.5432"
	maxSocketPath = 103
	startTimeout  = time.Minute
)

// Server is a running PostgreSQL.
type Server struct {
	// Dir holds the socket, the data directory "data" and the log "log".
	Dir string

	process *os.Process
	exited  chan struct{}
}

// Start runs a server in dir, creating its data directory if there is none.
// Each setting is NAME=VALUE. The programs come from BinDir.
func Start(ctx context.Context, dir string, settings ...string) (*Server, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if len(filepath.Join(dir, socketName)) > maxSocketPath {
		return nil, fmt.Errorf("%s is too long a path for PostgreSQL's socket; choose a shorter directory", dir)
	}
	home, err := openHome(dir)
	if err != nil {
		return nil, err
	}
	defer home.close()
	if err := home.initdb(); err != nil {
		return nil, err
	}

	args := []string{"-D", home.path + "/data", "-k", home.path, "-h", "", "-p", "5432"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	cmd := home.command("postgres", args...)
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting PostgreSQL: %w", err)
	}
	server := &Server{Dir: dir, process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The log says why it ended.
		close(server.exited)
	}()
	if err := server.awaitReady(ctx); err != nil {
		server.Stop()
		return nil, fmt.Errorf("starting PostgreSQL: %w; see %s", err, home.log.Name())
	}
	return server, nil
}

func (h *home) initdb() error {
	data := filepath.Join(h.dir.Name(), "data")
	if _, err := os.Stat(data); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Made under another name, so that an interrupted initdb is never taken for a server.
	fresh := data + ".new"
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	cmd := h.command("initdb", "--no-sync", "--auth=reject", "-U", "postgres", "-E", "UTF8", "--locale=C", "--wal-segsize=1", h.path+"/data.new")
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("initdb: %w; see %s", err, h.log.Name())
	}
	if err := os.WriteFile(filepath.Join(fresh, "pg_hba.conf"), []byte(hba), 0o600); err != nil {
		return err
	}
	return os.Rename(fresh, data)
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, s.DSN("postgres"))
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-s.exited:
			return errors.New("the server exited")
		case <-ctx.Done():
			return err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// DSN connects to database as the superuser.
func (s *Server) DSN(database string) string {
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	return fmt.Sprintf("host='%s' port=5432 user=postgres dbname='%s'", quote(s.Dir), quote(database))
}

// Stop shuts the server down and waits for that. It may be called again.
func (s *Server) Stop() {
	_ = s.process.Signal(syscall.SIGINT) // Fails only if it has ended already.
	<-s.exited
}

// BinDir finds PostgreSQL's server programs: in $PG_BINDIR, on the PATH, or
// where Debian's and Red Hat's packages put them.
func BinDir() (string, error) {
	if dir := os.Getenv("PG_BINDIR"); dir != "" {
		return filepath.Abs(dir)
	}
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	for _, pattern := range []string{"/usr/lib/postgresql/??/bin/initdb", "/usr/pgsql-??/bin/initdb"} {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return filepath.Dir(found[len(found)-1]), nil
		}
	}
	return "", errors.New("PostgreSQL's server is not installed; install it (Debian: apt-get install postgresql), or set PG_BINDIR to the folder that holds initdb")
}

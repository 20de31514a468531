package pgbouncer

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const (
	oddUser     = `a "b"; c`
	oddDatabase = `Shop "x"; SHUTDOWN`
)

type bed struct {
	*testbed.PgBouncer
	t    *testing.T
	file string
}

func startBed(t *testing.T, server *testbed.Postgres, more ...string) bed {
	t.Helper()
	more = append([]string{"auth_query = SELECT usename, passwd FROM pg_shadow WHERE usename = $1"}, more...)
	return bed{testbed.StartPgBouncer(t, server, more...), t, filepath.Join(t.TempDir(), "paused")}
}

func (b bed) open() *Node {
	node, err := Open(Consoles{{b.ConsoleDSN()}}, b.file, slog.New(slog.DiscardHandler))
	if err != nil {
		b.t.Fatal(err)
	}
	return node
}

func (b bed) client(database, user string) *pgx.Conn {
	b.t.Helper()
	conn, err := b.Login(database, user, "pw")
	if err != nil {
		b.t.Fatal(err)
	}
	return conn
}

func (b bed) end(cutoffs Cutoffs) []Ended {
	b.t.Helper()
	ended, err := b.open().End(b.t.Context(), cutoffs)
	if _, left := os.Stat(b.file); err != nil || left == nil {
		b.t.Fatalf("got %v, or a database is left to resume", err)
	}
	return ended
}

func (b bed) isPaused(database string) bool {
	return slices.ContainsFunc(b.Console("SHOW DATABASES"), func(r map[string]string) bool { return r["name"] == database && r["paused"] == "1" })
}

func TestOnARealPgBouncer(t *testing.T) {
	server := testbed.StartPostgres(t)
	server.SQL("postgres", fmt.Sprintf(`CREATE USER %s SUPERUSER PASSWORD '%s'; CREATE USER kim PASSWORD 'pw'; CREATE USER %s PASSWORD 'pw'; CREATE DATABASE %s`,
		testbed.PgBouncerAuthUser, testbed.PgBouncerAuthPassword, pgx.Identifier{oddUser}.Sanitize(), pgx.Identifier{oddDatabase}.Sanitize()))
	for name, test := range map[string]func(*testing.T, *testbed.Postgres){
		"only what is needed is dropped": onlyWhatIsNeededIsDropped, "a cutoff acts once": aCutoffActsOnce, "pauses": pausesAreKeptApart,
		"a slow login": aSlowLoginIsNotGone, "doctor": doctorFindsWhatDefeatsALock,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

func onlyWhatIsNeededIsDropped(t *testing.T, server *testbed.Postgres) {
	b := startBed(t, server)
	doomed, neighbour, elsewhere := b.client(oddDatabase, oddUser), b.client(oddDatabase, "kim"), b.client("postgres", "kim")
	want := Ended{User: oddUser, Console: b.Addr, Clients: 1}
	if !b.HasKillClient() {
		want.Database, want.Others = oddDatabase, 1
	}
	if ended := b.end(Cutoffs{oddUser: {}, "console": {}, "pgbouncer": {}}); !slices.Equal(ended, []Ended{want}) {
		t.Errorf("got %+v, want %+v", ended, want)
	}
	if doomed.Ping(t.Context()) == nil || elsewhere.Ping(t.Context()) != nil || (neighbour.Ping(t.Context()) == nil) != b.HasKillClient() {
		t.Error("the wrong clients were ended")
	}
	if err := b.client(oddDatabase, "kim").Ping(t.Context()); err != nil {
		t.Errorf("the database was not resumed: %v", err)
	}
}

func aCutoffActsOnce(t *testing.T, server *testbed.Postgres) {
	b := startBed(t, server)
	old := b.client("postgres", "kim")
	if ended := b.end(Cutoffs{"kim": time.Now().Add(-time.Minute)}); len(ended) > 0 {
		t.Errorf("an earlier cutoff ended %+v", ended)
	}
	cutoffs := Cutoffs{"kim": time.Now()}
	daemon.Sleep(t.Context(), time.Until(SettledAt(cutoffs["kim"])))
	if count, err := b.open().Count(t.Context(), cutoffs); count != 1 || err != nil || len(b.end(cutoffs)) != 1 || old.Ping(t.Context()) == nil {
		t.Errorf("counted %d, %v, or the client was not ended", count, err)
	}
	if later := b.client("postgres", "kim"); len(b.end(cutoffs)) > 0 || later.Ping(t.Context()) != nil {
		t.Error("a later client was ended")
	}
	b.Stop()
	if _, err := b.open().Count(t.Context(), cutoffs); err == nil || strings.Contains(err.Error(), testbed.PgBouncerAdminPassword) {
		t.Errorf("with no console: %v", err)
	}
}

func pausesAreKeptApart(t *testing.T, server *testbed.Postgres) {
	b := startBed(t, server)
	client := b.client("postgres", "kim")
	b.Console("PAUSE postgres")
	if b.end(Cutoffs{"kim": {}}); client.Ping(t.Context()) == nil {
		t.Error("a paused database kept its client")
	}
	b.Console("RESUME postgres") // It fails unless the database is still paused.

	// The agent dies between KILL and RESUME.
	b.client(oddDatabase, "kim")
	err := Console{b.ConsoleDSN()}.visit(t.Context(), func(s *session) error { return b.open().kill(t.Context(), s, oddDatabase) })
	if err != nil {
		t.Fatal(err)
	}
	if b.end(nil); b.isPaused(oddDatabase) || b.client(oddDatabase, "kim").Ping(t.Context()) != nil {
		t.Error("the next agent did not resume the database")
	}
}

func aSlowLoginIsNotGone(t *testing.T, server *testbed.Postgres) {
	b := startBed(t, server)
	socket, err := net.Dial("tcp", b.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	slow := pgproto3.NewFrontend(socket, socket)
	slow.Send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "kim", "database": "postgres"}})
	flushErr := slow.Flush()
	if _, err := slow.Receive(); err != nil || flushErr != nil {
		t.Fatal(err, flushErr)
	}
	count, _ := b.open().Count(t.Context(), Cutoffs{"kim": {}})
	if _, err := b.open().End(t.Context(), Cutoffs{"kim": {}}); count != 1 || !errors.Is(err, ErrLoggingIn) {
		t.Errorf("counted %d, and got %v", count, err)
	}
}

func doctorFindsWhatDefeatsALock(t *testing.T, server *testbed.Postgres) {
	b := startBed(t, server, "server_tls_sslmode = disable", "[databases]", "forced = host="+server.Dir+" dbname=postgres user=kim", "plain = host=127.0.0.1 port=1")
	examine := func(user string) string {
		return fmt.Sprint(Consoles{{b.DSN("pgbouncer", user, testbed.PgBouncerAdminPassword)}}.Examine(t.Context(), []string{"kim", "watcher"}, true))
	}
	found := examine("console")
	for _, want := range []string{"answers, with version 1.", `runs every client of "forced" as "kim"`, `has the managed users ["watcher"]`, "without TLS"} {
		if !strings.Contains(found, want) {
			t.Errorf("%s lacks %s", found, want)
		}
	}
	if err := os.Remove(filepath.Join(b.Dir, "users.txt")); err != nil {
		t.Fatal(err)
	}
	if found := examine("console"); !strings.Contains(found, `may have the managed users ["watcher"]`) {
		t.Errorf("with a file that cannot be read: %s", found)
	}
	if found := examine("watcher"); !strings.Contains(found, "failed PgBouncer at "+b.Addr+": this user may not end clients") {
		t.Errorf("for a member of stats_users: %s", found)
	}
}

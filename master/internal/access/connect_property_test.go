package access_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgpillar/pgpillar/agent"
	"github.com/pgpillar/pgpillar/master/internal/access"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states/hba"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const connectRoles = `
CREATE ROLE staff; CREATE ROLE "my team" NOINHERIT IN ROLE staff;
CREATE ROLE app LOGIN PASSWORD 'right'; CREATE ROLE app_a LOGIN PASSWORD 'right' IN ROLE app;
CREATE ROLE ann LOGIN NOINHERIT PASSWORD 'right' IN ROLE "my team";
CREATE ROLE "all" LOGIN PASSWORD 'right'; CREATE ROLE "+staff" LOGIN PASSWORD 'right'; CREATE ROLE "a ""b"",#c" LOGIN PASSWORD 'right';
CREATE ROLE boss LOGIN SUPERUSER CONNECTION LIMIT 0 PASSWORD 'right'; CREATE ROLE limited LOGIN CONNECTION LIMIT 0 PASSWORD 'right';
CREATE ROLE expired LOGIN PASSWORD 'right' VALID UNTIL '2001-01-01' IN ROLE staff; CREATE ROLE bare LOGIN; CREATE ROLE shut PASSWORD 'right';
SET password_encryption = md5; CREATE ROLE old LOGIN PASSWORD 'right';
CREATE DATABASE app; CREATE DATABASE staff; CREATE DATABASE replication;
REVOKE CONNECT ON DATABASE staff FROM PUBLIC; GRANT CONNECT ON DATABASE staff TO staff, app; ALTER DATABASE template1 CONNECTION LIMIT 0;
`

// hbaWorld is a server with random rules.
type hbaWorld struct {
	*testbed.Postgres
	*rand.Rand
	t         *testing.T
	port      string
	version   int
	addresses []netip.Addr
}

func (w *hbaWorld) oneOf(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w *hbaWorld) line() string {
	databases := []string{"all", "all", "all", "all", "app", `"replication"`, "replication", "sameuser", "samerole", `"all"`, "staff,postgres", "@databases"}
	users := []string{"all", "all", `"all"`, "app", "+app", "+staff", `"+staff"`, `+"my team"`, `"a ""b"",#c"`, "old, bare,boss", "@users", "a\\\nnn", `/^a`, `"/^(app|old)(_[ab]){0,1}$"`}
	if w.version >= 160000 {
		databases = append(databases, `/^[ap]`)
	}
	fields := []string{w.oneOf("local", "host", "host", "host", "hostssl", "hostnossl", "hostnogssenc"), w.oneOf(databases...), w.oneOf(users...)}
	if fields[0] != "local" {
		fields = append(fields, w.oneOf("all", "0.0.0.0/0", "::/0", "::1/128", "127.0.0.1/32", "127.0.0.3/31", "127.0.0.0/29", `"127.0.0.8/30"`,
			"127.0.0.0 255.255.255.252", "127.0.0.9\t255.255.255.255", "::ffff:127.0.0.1/128", "samehost", "samenet"))
	}
	fields = append(fields, w.oneOf("trust", "reject", "scram-sha-256", "scram-sha-256", "md5", "password"))
	return strings.Join(fields, w.oneOf(" ", "\t ", " \\\n ")) + w.oneOf("", "", ` # a "comment`, "\r", "\n")
}

func (w *hbaWorld) lines(count int) (lines []string) {
	for range count {
		lines = append(lines, w.line())
	}
	return lines
}

func (w *hbaWorld) load(ssl bool) string {
	lines := w.lines(14)
	w.WriteDataFile("databases", "app # staff\n\"replication\"\n")
	w.WriteDataFile("users", "expired, +app\n@sub/users\n")
	w.WriteDataFile("sub/users", "\"all\" limited shut\n")
	if w.version >= 160000 {
		for _, file := range []string{"more", "sub/b.conf", "sub/a.conf", "sub/.hidden.conf"} {
			w.WriteDataFile(file, strings.ReplaceAll(strings.Join(w.lines(2), "\n"), "@databases", "all")+"\n")
		}
		lines = slices.Insert(lines, w.IntN(8), "include more", "include_if_exists missing", "include_dir sub")
	}
	w.SQL("postgres", fmt.Sprintf("ALTER SYSTEM SET ssl = %t", ssl))
	w.LoadHBA(lines...)
	return strings.Join(lines, "\n")
}

// logIn prefers TLS, as libpq does, but does not try again without it.
func (w *hbaWorld) logIn(request protocol.CanConnectRequest, ssl bool, password string) *pgconn.PgError {
	w.t.Helper()
	host, mode := w.Dir, "disable"
	if request.From.IsValid() {
		host = map[bool]string{true: "127.0.0.1", false: "::1"}[request.From.Is4()]
		if ssl && !request.NoTLS {
			mode = "require"
		}
	}
	config, err := pgconn.ParseConfig(fmt.Sprintf("host=%s port=%s sslmode=%s", host, w.port, mode))
	if err != nil {
		w.t.Fatal(err)
	}
	config.User, config.Database, config.Password = request.User, request.Database, password
	if request.From.IsValid() {
		config.DialFunc = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: request.From.AsSlice()}}).DialContext
	}
	conn, err := pgconn.ConnectConfig(w.t.Context(), config)
	if err == nil {
		conn.Close(context.Background())
		return nil
	}
	refusal, fromServer := errors.AsType[*pgconn.PgError](err)
	if !fromServer {
		w.t.Fatal(err)
	}
	return refusal
}

var matchedLine = regexp.MustCompile(`Connection matched (?:file ")?([^" ]+)"? line (\d+)`)

// check compares the verdict with a real login, and the line with the one that the server logs for a wrong password.
func (w *hbaWorld) check(logins protocol.Logins, request protocol.CanConnectRequest) (protocol.Attempt, error) {
	attempt, ssl := access.CanConnect(logins, request)[0], logins.HBA.SSL
	refusal := w.logIn(request, ssl, "right")
	if attempt.Verdict == hba.Unknown || (attempt.Verdict == hba.Admitted) != (refusal == nil) {
		return attempt, fmt.Errorf("the server says: %v", refusal)
	}
	if byHBA := refusal != nil && strings.Contains(refusal.Message, "pg_hba.conf"); byHBA != (attempt.Method == "" || attempt.Method == hba.Reject) {
		return attempt, fmt.Errorf("the server has another reason: %v", refusal)
	}
	if attempt.Verdict != hba.Admitted {
		return attempt, nil
	}
	if refusal = w.logIn(request, ssl, "wrong"); (refusal == nil) != (attempt.Method == hba.Trust) {
		return attempt, fmt.Errorf("to a wrong password the server says: %v", refusal)
	}
	if log := w.Log(); refusal != nil {
		match := matchedLine.FindStringSubmatch(log[strings.LastIndex(log, "Connection matched"):])
		if path.Base(match[1]) != path.Base(attempt.File) || match[2] != strconv.Itoa(attempt.Line) {
			return attempt, errors.New(match[0])
		}
	}
	scope := hba.Scope{Databases: []string{request.Database}}
	if !slices.ContainsFunc(logins.HBA.Deciding(logins.Login(request.User), scope), func(d hba.Decision) bool { return protocol.HBALineOf(d.Rule) == attempt.HBALine }) {
		return attempt, errors.New("who-can leaves the line out")
	}
	return attempt, nil
}

func startHBAWorld(t *testing.T) (_ *hbaWorld, interfaces []netip.Prefix) {
	w := &hbaWorld{t: t, addresses: []netip.Addr{{}}}
	w.Postgres, w.port = testbed.StartPostgresOnTCP(t)
	w.SQL("postgres", connectRoles)
	w.version, _ = strconv.Atoi(w.SQL("postgres", "SHOW server_version_num"))
	for _, text := range []string{"127.0.0.1", "127.0.0.2", "127.0.0.5", "127.0.0.9", "::1"} {
		if probe, err := net.Listen("tcp", net.JoinHostPort(text, "0")); err == nil {
			probe.Close()
			w.addresses = append(w.addresses, netip.MustParseAddr(text))
		}
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	for _, address := range own {
		interfaces = append(interfaces, netip.MustParsePrefix(address.String()))
	}
	return w, interfaces
}

// SEEDS says how many files are tried.
func TestCanConnectAgreesWithRealLogins(t *testing.T) {
	t.Parallel()
	w, interfaces := startHBAWorld(t)
	engine, err := agent.NewEngine(w.DSN("postgres"), "c")
	if err != nil {
		t.Fatal(err)
	}
	seeds, _ := strconv.Atoi(os.Getenv("SEEDS"))
	verdicts := map[hba.Verdict]int{}
	for seed := range max(seeds, 6) {
		w.Rand = rand.New(rand.NewPCG(uint64(seed), 0))
		text := w.load(seed%3 > 0)
		for _, user := range []string{"app", "ann", "all", "+staff", `a "b",#c`, "boss", "limited", "expired", "bare", "shut", "old"} {
			logins, err := engine.ReadLogins(t.Context(), user)
			if err != nil || logins.HBA.Doubt() != "" {
				t.Fatalf("seed %d: %v %s\n%s", seed, err, logins.HBA.Doubt(), text)
			}
			logins.HBA.Interfaces = interfaces // As an agent has them.
			for range 5 {
				request := protocol.CanConnectRequest{User: user, From: w.addresses[w.IntN(len(w.addresses))], NoTLS: w.IntN(2) == 0,
					Database: w.oneOf("postgres", "app", "app", "staff", "staff", "replication", "replication", "template0", "template1", "none")}
				attempt, err := w.check(logins, request)
				if err == nil && user == "app" && attempt.Verdict == hba.Admitted {
					err = w.checkNextLogin(logins, request)
				}
				if verdicts[attempt.Verdict]++; err != nil {
					t.Fatalf("seed %d: %+v\ngives %+v\n%v\n%s", seed, request, attempt, err, text)
				}
			}
		}
	}
	if t.Log(verdicts, w.addresses); verdicts[hba.Admitted] < 30 || verdicts[hba.Refused] < 30 {
		t.Error("the cases are one-sided")
	}
}

// checkNextLogin demands that app_a gets in wherever app does, unless a rotation would wait.
func (w *hbaWorld) checkNextLogin(logins protocol.Logins, request protocol.CanConnectRequest) error {
	next := hba.Login{Name: "app_a", Groups: map[string]bool{"app": true}}
	if logins.HBA.Losses(logins.Login("app"), next, hba.Scope{Databases: []string{request.Database}}) != nil {
		return nil
	}
	request.User = next.Name
	if refusal := w.logIn(request, logins.HBA.SSL, "right"); refusal != nil {
		return fmt.Errorf("a rotation would publish app_a: %w", refusal)
	}
	return nil
}

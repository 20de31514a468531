// Package cases_test runs the cases in testdata through the pgpillar binary, each on a server of its own.
//
// The server gets fixture and then the case's setup.sql. The pillar is base.sls
// (by default baseState) merged with state.sls; before.sls, if there is one, is
// applied first. Each line of check is a condition, or after ! or \ a command.
// The lines of expect are:
//
//	exit: N          apply's exit code
//	says: REGEX      something in apply's output
//	no-changes       the first plan is empty
//	never: REGEX     no planned statement matches
//	login: ROLE JSON that password works
//	unlogged: REGEX  neither the output nor the server's log matches
//	hold: DATABASE   a session stays open there
//	since: N         the case is for PostgreSQL N and later
package cases_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const (
	fixture = `CREATE ROLE own; CREATE ROLE ro; CREATE ROLE rw; CREATE ROLE mid; CREATE DATABASE t;
\c t
CREATE SCHEMA s AUTHORIZATION own; GRANT USAGE ON SCHEMA s TO mid;
SET ROLE own; CREATE TABLE s.t(a int, b int);`
	baseState = "pgpillar:\n  groups: {own: {}, ro: {}, rw: {}}\n  databases: {t: {}}\n"
	blocked   = 3
)

func TestMain(m *testing.M) { cli.Main(m) }

// server is a PostgreSQL and the pillar that is meant for it.
type server struct {
	*testbed.Postgres
	t      *testing.T
	pillar string
}

func startServer(t *testing.T) server {
	t.Helper()
	return server{testbed.StartPostgres(t), t, t.TempDir()}
}

// newModel gives a stopped server to copy, on which a script has run.
func newModel(t *testing.T, script string) (model server, major int) {
	t.Helper()
	model = startServer(t)
	defer model.Stop()
	model.SQL("postgres", script)
	return model, model.major()
}

func (s server) startCopy(t *testing.T) server { return server{s.StartCopy(t), t, t.TempDir()} }

func (s server) setPillar(base, state string) {
	cli.WriteTree(s.t, s.pillar, map[string]string{"top.sls": "base:\n  '*': [base, state]\n", "base.sls": base, "state.sls": state})
}

func (s server) want(code int, verb string, flags ...string) cli.Result {
	s.t.Helper()
	return cli.Want(s.t, code, s.arguments(verb, flags...)...)
}

func (s server) arguments(verb string, flags ...string) []string {
	return append([]string{verb, "main", "--pillar", s.pillar, "--dsn", s.DSN("postgres")}, flags...)
}

func (s server) major() int {
	version, _ := strconv.Atoi(s.SQL("postgres", "SHOW server_version_num"))
	return version / 10000
}

type testCase map[string]string

func (c testCase) expects(key string) (values []string) {
	for line := range strings.Lines(c["expect"]) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), ":"); name == key {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (c testCase) number(key string) int {
	n, _ := strconv.Atoi(strings.Join(c.expects(key), ""))
	return n
}

// forbid fails the test if text matches a pattern under key.
func (c testCase) forbid(t *testing.T, key, where, text string) {
	t.Helper()
	for _, pattern := range c.expects(key) {
		if regexp.MustCompile("(?i)" + pattern).MatchString(text) {
			t.Errorf("%s matches /%s/:\n%s", where, pattern, text)
		}
	}
}

func readCases(t *testing.T, dir string) map[string]testCase {
	t.Helper()
	paths, err := filepath.Glob(dir + "/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	cases := map[string]testCase{}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		c := testCase{}
		for _, file := range archive.Files {
			c[file.Name] = string(file.Data)
		}
		cases[strings.TrimSuffix(filepath.Base(path), ".txtar")] = c
	}
	return cases
}

// eachCase tries the chosen ones that are for this version of PostgreSQL, each on a server of its own with the fixture.
func eachCase(t *testing.T, chosen func(testCase) bool, try func(*testing.T, testCase, server)) {
	model, major := newModel(t, fixture)
	for name, c := range readCases(t, "testdata") {
		if _, found := c["base.sls"]; !found {
			c["base.sls"] = baseState
		}
		if major >= c.number("since") && chosen(c) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				try(t, c, c.setUp(model.startCopy(t)))
			})
		}
	}
}

// setUp makes a server as it is before any pillar is applied.
func (c testCase) setUp(s server) server {
	s.SQL("t", c["setup.sql"])
	for _, database := range c.expects("hold") {
		s.Connect(database)
	}
	return s
}

func TestCasesConverge(t *testing.T) { eachCase(t, func(testCase) bool { return true }, converge) }

func converge(t *testing.T, c testCase, s server) {
	if before, found := c["before.sls"]; found {
		s.setPillar(baseState, before)
		s.want(0, "apply", "--adopt")
	}

	s.setPillar(c["base.sls"], c["state.sls"])
	logged, exit := len(s.Log()), c.number("exit")
	if exit == 0 {
		c.checkPlan(s)
	}
	var flags []string
	if exit != blocked {
		flags = []string{"--adopt"} // The fixture is there before the pillar declares it.
	}
	c.checkOutput(t, s.want(exit, "apply", flags...).String())
	c.forbid(t, "unlogged", "the server's log", s.Log()[logged:])
	if exit == 0 {
		s.want(0, "plan", "--detailed-exitcode")
	}
	c.checkServer(s)
	if exit == 0 {
		s.SQL("postgres", "DROP SCHEMA IF EXISTS pgpillar CASCADE") // Otherwise the import would delete the lines that the ledger remembers.
		s.importPillar()
	}
}

func (c testCase) checkPlan(s server) {
	const nextXID = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
	code, before := 2, s.SQL("postgres", nextXID)
	if len(c.expects("no-changes")) > 0 {
		code = 0
	}
	result := cli.Run(s.t, s.arguments("plan", "--format", "json", "--detailed-exitcode")...)
	if awaitsAdoption := result.Code == blocked && strings.Contains(result.Stdout, "--adopt"); result.Code != code && (code == 0 || !awaitsAdoption) {
		s.t.Fatalf("plan exits with %d, not %d:\n%s", result.Code, code, result)
	}
	if s.SQL("postgres", nextXID) != before {
		s.t.Error("plan wrote to the server")
	}
	var plan struct{ Statements []struct{ SQL string } }
	if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil {
		s.t.Fatal(err)
	}
	for _, statement := range plan.Statements {
		c.forbid(s.t, "never", "a planned statement", statement.SQL)
	}
	c.forbid(s.t, "unlogged", "the plan", result.String())
}

func (c testCase) checkServer(s server) {
	var script strings.Builder
	for line := range strings.Lines(c["check"]) {
		if command, found := strings.CutPrefix(line, "!"); found {
			line = command + ";\n"
		} else if line[0] != '\\' {
			line = fmt.Sprintf("SELECT $case$%s$case$ WHERE (%s) IS NOT TRUE;\n", line, line)
		}
		script.WriteString(line)
	}
	if untrue := s.SQL("t", script.String()); untrue != "" {
		s.t.Errorf("not true afterwards:\n%s", untrue)
	}
	for _, login := range c.expects("login") {
		role, quoted, _ := strings.Cut(login, " ")
		var password string
		if err := json.Unmarshal([]byte(quoted), &password); cmp.Or(err, s.Login(role, password)) != nil {
			s.t.Errorf("%s cannot log in with %s", role, quoted)
		}
	}
}

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"pgpillar": main}) }

// TestScripts runs testdata, which has three more commands than testscript's own: `exits N ARGS...`
// runs pgpillar, `postgres` starts a server at $DSN, and `events` prints what waits in its ledger.
func TestScripts(t *testing.T) {
	var servers sync.Map
	scripts, _ := filepath.Glob("testdata/*.txtar") // The pattern is well formed.
	if testing.Short() {                            // A script cannot skip itself through t, which belongs to all of them.
		scripts = slices.DeleteFunc(scripts, func(script string) bool {
			text, _ := os.ReadFile(script) // testscript reports an unreadable file.
			return slices.Contains(strings.Split(string(text), "\n"), "postgres")
		})
	}
	testscript.Run(t, testscript.Params{
		Files:               scripts,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"postgres": func(ts *testscript.TestScript, _ bool, _ []string) {
				server := testbed.StartPostgres(t)
				servers.Store(ts, server)
				ts.Setenv("DSN", server.DSN("postgres"))
			},
			"events": func(ts *testscript.TestScript, _ bool, _ []string) {
				server, _ := servers.Load(ts)
				fmt.Fprintln(ts.Stdout(), server.(*testbed.Postgres).SQL("postgres",
					"SELECT concat_ws(' ', event->>'type', event->>'subject', event->'data'->>'reason') FROM pgpillar.outbox ORDER BY id"))
			},
		},
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec("pgpillar", args[1:]...)
	if exit, ended := errors.AsType[*exec.ExitError](err); ended {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
}

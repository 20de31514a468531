package main

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"pgpillar": main}) }

// TestScripts runs testdata, which has two more commands than testscript's own:
// `exits N ARGS...` runs pgpillar, and `postgres` starts a server at $DSN.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"postgres": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("DSN", testbed.StartPostgres(t).DSN("postgres"))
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

package pgbouncer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestACutoffCoversClientsByPgBouncersOwnClock(t *testing.T) {
	now := time.Date(2030, 10, 27, 1, 30, 0, 0, time.UTC)
	own := row{"type": "C", "database": "pgbouncer", "state": "cl_active", "user": "app", "request_time": "2030-10-27 02:30:00 CET"}
	cutoffs := Cutoffs{"app": now.Add(-10*time.Minute + 300*time.Millisecond), "locked": {}}
	for _, c := range []struct {
		kind, user, connected string
		want                  int
	}{
		{"C", "app", "02:19:59 CET", 1},
		{"C", "app", "02:20:00 CET", 1},
		{"C", "app", "02:20:01 CET", 0},
		{"C", "app", "02:50:00 CEST", 1},
		{"C", "locked", "02:30:00 CET", 1},
		{"C", "other", "02:00:00 CET", 0},
		{"S", "locked", "02:00:00 CET", 0},
	} {
		clients, err := parseClients([]row{own, {"type": c.kind, "database": "shop", "user": c.user, "connect_time": "2030-10-27 " + c.connected}}, now)
		if got := len(covered(clients, cutoffs)); err != nil || got != c.want {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
	if _, err := parseClients([]row{own, {"type": "C", "database": "shop", "connect_time": "soon"}}, now); err == nil {
		t.Error("a time that cannot be read gave an answer")
	}
}

func TestANameIsOneArgument(t *testing.T) {
	for name, want := range map[string]string{
		"shop": "shop", `a"; SHUTDOWN`: `"a""; SHUTDOWN"`, "": "", "a\x00": "",
		strings.Repeat("a", 63): strings.Repeat("a", 63), strings.Repeat("-", 62): "",
	} {
		if got, err := argument(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", name, got, err)
		}
	}
}

func TestAFaultyEntryIsRefusedWithoutItsPassword(t *testing.T) {
	const dsn = "host=/nowhere port=1 password=canary"
	for text, want := range map[string]string{
		"[{dsn: " + dsn + "}]":                     "",
		"[{dsn: " + dsn + "}, {dsn: " + dsn + "}]": "entry 2 of pgbouncer: an earlier entry has the same address",
		"[{dsn: " + dsn + " dbname=shop}]":         "dbname=pgbouncer",
		"[{dsn: '" + dsn + " host=/a,/b'}]":        "several hosts",
		"[{dsn: 'password = canary canary'}]":      "not a connection string",
		"[{dsn: 'postgres://u:canary@%/'}]":        "not a connection string",
		"[{dsn: }]":                                "not a connection string",
		"[{dsn: password=x,canary}]":               "no other key",
		"[" + dsn + "]":                            "write each entry",
	} {
		var consoles Consoles
		err := yaml.Unmarshal([]byte(text), &consoles)
		if err == nil {
			err = consoles.Check()
		}
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary")) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestMoreProcessesThanConsolesAreNoticed(t *testing.T) {
	proc := t.TempDir()
	for pid, stat := range map[string]string{"7": "(pgbouncer) S", "8": "(pgbouncer) R", "9": "(pgbouncer) Z", "10": "(pgbouncer_expor) S", "self": "(pgbouncer) S"} {
		testbed.WriteFile(t, filepath.Join(proc, pid, "stat"), pid+" "+stat+" 1")
	}
	for _, c := range []struct {
		consoles Consoles
		want     string
	}{{nil, "(process 7, 8)"}, {Consoles{}, ""}, {make(Consoles, 1), "lists only 1"}, {make(Consoles, 2), ""}} {
		if err := c.consoles.unlistedIn(proc); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d consoles: got %v, want %q", len(c.consoles), err, c.want)
		}
	}
	if !hidesProcesses(proc) || os.Symlink("7", filepath.Join(proc, "1")) != nil || hidesProcesses(proc) {
		t.Error("only a /proc without process 1 hides processes")
	}
}

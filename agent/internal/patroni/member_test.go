package patroni

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/test/testbed"
)

const usual = `scope: shop
name: pg1
restapi:
  listen: 0.0.0.0:8008
  connect_address: pg1.example.com:8008
  authentication: {username: api, password: hunter2}
postgresql:
  listen: 0.0.0.0:5433
  authentication:
    superuser: {username: admin, password: hunter2}
    replication: {username: streamer, password: hunter2}
    rewind: {username: rewinder, password: hunter2}
  parameters:
    unix_socket_directories: /run/pg
`

// open reads a folder with a file for each text.
func open(t *testing.T, s Settings, texts ...string) (*Member, error) {
	t.Helper()
	s.ConfigFile = t.TempDir()
	for i, text := range texts {
		testbed.WriteFile(t, filepath.Join(s.ConfigFile, string(rune('a'+i))+".yml"), text)
	}
	testbed.WriteFile(t, filepath.Join(s.ConfigFile, "z.yml.bak"), "scope: stale")
	return Open(s)
}

func describe(m *Member) string {
	return strings.Join([]string{m.Scope, m.Name, m.api.String(), m.DSN(), strings.Join(m.Accounts, ",")}, " | ")
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	for name, text := range map[string]string{
		"plain":        usual,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(usual, "\n", "\r\n"),
		"repeated key": "---\nscope: other\n" + usual,
		"anchors":      "x: &s shop\ny: &y {scope: *s, name: other}\n<<: [*y]\n" + strings.TrimPrefix(usual, "scope: shop\n"),
		"merge loop":   usual + "ctl: &c {<<: *c}\npostgresql: &p\n  <<: *p\n" + strings.SplitN(usual, "postgresql:\n", 2)[1],
	} {
		m, err := Open(Settings{ConfigFile: testbed.WriteFile(t, filepath.Join(t.TempDir(), "patroni.conf"), text)})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff("shop | pg1 | http://127.0.0.1:8008 | host='/run/pg' port=5433 dbname=postgres | admin,streamer,rewinder", describe(m)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestALaterFileOverrides(t *testing.T) {
	const sockets = "postgresql: {data_dir: /data, parameters: {unix_socket_directories: "
	for overlay, want := range map[string]string{
		"{scope: 15, name: 007}":                             "15 | 007 |",
		"restapi: {listen: ':8009'}":                         "http://localhost:8009",
		"restapi: {listen: '*:8009'}":                        "http://localhost:8009",
		"restapi: {listen: '[::]:8009'}":                     "http://[::1]:8009",
		"restapi: {listen: ':::8009'}":                       "http://[::1]:8009",
		"restapi: {listen: '192.0.2.1:8009'}":                "http://192.0.2.1:8009",
		"restapi: {certfile: /etc/none.pem}":                 "https://127.0.0.1:8008",
		"postgresql: {listen: 192.0.2.1}":                    "port=5432",
		sockets + `'., "/run/it''s", /tmp'}}`:                `host='/run/it\'s'`,
		sockets + "[/a, /b]}}":                               "host='/a'",
		sockets + ".}}":                                      "host='/data'",
		sockets + "'@abstract'}}":                            "host='127.0.0.1'",
		sockets + "''}, listen: '192.0.2.1,127.0.0.2:5434'}": "host='127.0.0.2' port=5434",
		sockets + "null}}\nbootstrap: {dcs: {postgresql: {parameters: {unix_socket_directories: /shared}}}}": "host='/shared'",
		"postgresql: {authentication: {superuser: null, rewind: {username: streamer}}}":                      "| postgres,streamer",
		"postgresql: {authentication: null, superuser: {username: a}, replication: {username: b}}":           "| a,b",
	} {
		if m, err := open(t, Settings{}, usual, overlay, "# nothing"); err != nil {
			t.Errorf("%s: %v", overlay, err)
		} else if !strings.Contains(describe(m), want) {
			t.Errorf("%s gives %s, want %s", overlay, describe(m), want)
		}
	}
}

func TestTheClustersPresentSettingsOutrankItsFirst(t *testing.T) {
	data := t.TempDir()
	testbed.WriteFile(t, filepath.Join(data, "patroni.dynamic.json"), `{"postgresql": {"parameters": {"unix_socket_directories": "/now"}}}`)
	m, err := open(t, Settings{}, usual, "postgresql: {parameters: null, data_dir: "+data+"}\nbootstrap: {dcs: {postgresql: {parameters: {unix_socket_directories: /then}}}}")
	if err != nil || m.SocketDir != "/now" {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestTheSourcesRankAsForPatroni(t *testing.T) {
	t.Setenv("PATRONI_NAME", "pg2")
	t.Setenv("PATRONI_RESTAPI_LISTEN", "127.0.0.1:9")
	t.Setenv("PATRONI_POSTGRESQL_LISTEN", "127.0.0.1:5439")
	t.Setenv("PATRONI_REWIND_USERNAME", "back")
	file, missing := testbed.WriteFile(t, filepath.Join(t.TempDir(), "patroni.yml"), usual), filepath.Join(t.TempDir(), "none.yml")
	inline := strings.Replace(usual, "shop", "inline", 1)
	const inlineAlone = "inline | pg1 | http://127.0.0.1:8008 | host='/run/pg' port=5433 dbname=postgres | admin,streamer,rewinder"
	for _, c := range []struct{ file, whole, scope, want string }{
		{file, inline, "", "shop | pg2 | http://127.0.0.1:9 | host='/run/pg' port=5439 dbname=postgres | admin,streamer,back"},
		{file, "not: [yaml", "own", "own | pg2 |"},
		{"", inline, "own", inlineAlone},
		{missing, inline, "own", inlineAlone},
		{"", "name: pg1", "own", "PATRONI_CONFIGURATION has no scope; while that variable is in use, Patroni ignores PATRONI_SCOPE"},
		{"", "", "own", "own | pg2 | http://127.0.0.1:9 |"},
		{"", "{}", "own", "own | pg2 | http://127.0.0.1:9 |"},
		{missing, "", "own", "patroni.config_file must name"},
	} {
		t.Setenv("PATRONI_CONFIGURATION", c.whole)
		t.Setenv("PATRONI_SCOPE", c.scope)
		m, err := Open(Settings{ConfigFile: c.file})
		got := fmt.Sprint(err)
		if err == nil {
			got = describe(m)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("the file %q with PATRONI_CONFIGURATION %.20q gives %s, want %s", c.file, c.whole, got, c.want)
		}
	}
}

func TestAScopeIsTheClustersOrItsNamedStandbys(t *testing.T) {
	for _, c := range []struct{ scope, standbyScope, want string }{
		{"shop", "", "<nil>"},
		{"shop", "shop-dr", "<nil>"},
		{"shop-dr", "shop-dr", "<nil>"},
		{"shop-dr", "", "--standby-scope"},
		{"staging", "shop-dr", `scope is "staging", which is neither`},
	} {
		if got := fmt.Sprint((&Member{Scope: c.scope}).CheckScope("shop", c.standbyScope)); !strings.Contains(got, c.want) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestACitusFormationIsRefused(t *testing.T) {
	for overlay, refused := range map[string]bool{
		"citus: {group: 0, database: citus}": true, "citus: {group: 2, database: citus}": true, "citus: {database: citus}": true,
		"citus:": false, "citus: {}": false,
	} {
		if _, err := open(t, Settings{}, usual, overlay); errors.Is(err, ErrCitus) != refused || (err != nil) != refused {
			t.Errorf("%s gives %v", overlay, err)
		}
	}
	t.Setenv("PATRONI_CITUS_GROUP", "0")
	if _, err := open(t, Settings{}, usual); !errors.Is(err, ErrCitus) {
		t.Errorf("with the variable, got %v", err)
	}
}

func TestAFaultIsExplainedWithoutAPassword(t *testing.T) {
	const tls = "restapi: {certfile: a.yml, "
	for _, c := range []struct {
		Settings
		overlay, want string
	}{
		{overlay: "scope: null", want: "has no scope; if Patroni gets it from PATRONI_SCOPE"},
		{overlay: "restapi:", want: "has no restapi.listen"},
		{overlay: "restapi: {listen: hunter2}", want: "restapi.listen: it must be HOST:PORT"},
		{overlay: "postgresql: {listen: 'a:hunter2'}", want: "postgresql.listen: it must be HOST:PORT"},
		{overlay: "password: *hunter2", want: "b.yml: an alias has no anchor"},
		{overlay: "a: b\npassword: @hunter2", want: "b.yml: line 2:"},
		{overlay: "password: hunter2\xff", want: "b.yml: invalid leading UTF-8"},
		{overlay: tls + "cafile: a.yml}", want: "a.yml holds no PEM certificate"},
		{overlay: tls + "cafile: none.pem}", want: "set patroni.ca_file"},
		{overlay: tls + "verify_client: required, keyfile_password: hunter2}", want: "set patroni.cert_file and patroni.key_file"},
		{Settings: Settings{URL: "api:hunter2@localhost"}, want: "patroni.url must look like"},
	} {
		if _, err := open(t, c.Settings, usual, c.overlay); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %s", c.overlay, err, c.want)
		}
	}
	if _, err := Open(Settings{ConfigFile: filepath.Join(t.TempDir(), "none.yml")}); err == nil || !strings.Contains(err.Error(), "patroni.config_file must name") {
		t.Errorf("a missing file gives %v", err)
	}
}

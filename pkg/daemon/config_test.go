package daemon

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

type sample struct {
	Inner    `yaml:",inline"`
	DSN      string        `yaml:"dsn"`
	Roles    []string      `yaml:"roles"`
	Interval time.Duration `yaml:"interval"`
	Brake    int           `yaml:"brake"`
	Alone    bool          `yaml:"alone"`
	HTTP     HTTPConfig    `yaml:"http"`
	Log      *LogConfig    `yaml:"log"`
}

type Inner struct {
	StateDir string `yaml:"state_dir"`
}

func read(t *testing.T, text string, environ []string, flags ...Setting) (sample, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("a.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c := sample{Brake: 10, Interval: time.Minute}
	settings, err := Environment[sample]("P_", environ)
	if err == nil {
		_, err = ReadConfigWith("a.yaml", append(settings, flags...), &c, &c.StateDir)
	}
	return c, err
}

func TestFlagsOutrankTheEnvironmentWhichOutranksTheFile(t *testing.T) {
	got, err := read(t, "\ufeff---\r\nbrake:\r\ninterval: 1s\r\nroles: [x]\r\nhttp: {listen: file, key_file: file}\r\nhttp.cert_file: file\r\n---\r\n",
		[]string{"P_HTTP_LISTEN=env", "P_HTTP_KEY_FILE=env", "P_DSN=a: [b] #c", "P_ROLES=a, b", "P_LOG_LEVEL=warn", "P_ALONE=yes", "P_STATE_DIR=s",
			"HOME=/", "P_SERVICE_HOST=10.0.0.1", "P_PORT_4222_TCP=tcp://10.0.0.1:4222"},
		Setting{"--set", "http.listen", "first"}, Setting{"--set", "http.listen", "flag"})
	if err != nil {
		t.Fatal(err)
	}
	state, _ := filepath.Abs("s")
	want := sample{Inner{state}, "a: [b] #c", []string{"a", "b"}, time.Second, 10, true, HTTPConfig{"flag", "file", "env"}, &LogConfig{Level: slog.LevelWarn}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFaultSaysWhereWhatAndWhatNext(t *testing.T) {
	for text, want := range map[string]string{
		"intervall: 1s\nhttp:\n  lisen: x": `a.yaml:1: unknown key "intervall"; did you mean "interval"?` + "\n" + `a.yaml:3: unknown key "http.lisen"; did you mean "http.listen"?`,
		"log:\nlevel: warn":                `a.yaml:2: unknown key "level"; did you mean "log.level"?`,
		"state_directory: x":               `a.yaml:1: unknown key "state_directory"; docs/configuration.md lists them, and the nearest is "state_dir"`,
		"interval: 30":                     "a.yaml:1: interval takes a duration with a unit, such as 30s or 12h",
		"brake: 1.000":                     "a.yaml:1: brake takes a whole number",
		"roles: a":                         "a.yaml:1: roles takes a list, such as [a, b]",
		"alone: maybe":                     "a.yaml:1: alone takes true or false",
		"dsn: {password: canary}":          "a.yaml:1: dsn takes one value, in quotes if it holds YAML's punctuation",
		"http: canary":                     "a.yaml:1: http takes keys with values, indented below it",
		"log: {level: loud}":               "a.yaml:1: log.level takes debug, info, warn or error",
		"brake: 1\nbrake: 2":               "a.yaml:2: brake is set twice; keep one",
		"brake: 1\n---\nbrake: 2":          "a.yaml:2: a second YAML document; remove the --- between them",
		"http:\n\tlisten: x":               "a.yaml:2: found character that cannot start any token; use plain spaces, not tabs, and quote a value that holds punctuation",
		"brake=1":                          "a.yaml:1: each line must be KEY: VALUE, with a space after the colon",
		"P_HTTP_LISTN=x":                   `unknown variable "P_HTTP_LISTN"; did you mean "P_HTTP_LISTEN"?`,
		"P_BRAKE=":                         "P_BRAKE: brake takes a whole number",
		"P_ROLES=[canary":                  "P_ROLES: roles takes a list, such as [a, b]",
	} {
		var environ []string
		if strings.HasPrefix(text, "P_") {
			text, environ = "", []string{text}
		}
		if _, err := read(t, text, environ); err == nil || err.Error() != want {
			t.Errorf("%q %q:\n got %v\nwant %s", text, environ, err, want)
		}
	}
}

package test

import (
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// service is a daemon that was started as systemd does it.
type service struct {
	*cli.Daemon
	*testbed.NotifySocket
}

func startService(t *testing.T, command ...string) service {
	socket := testbed.NewNotifySocket(t)
	s := service{cli.Start(t, "env", append([]string{"NOTIFY_SOCKET=" + socket.Path, "WATCHDOG_USEC=400000"}, command...)...), socket}
	s.Await("READY=1")
	s.Await("WATCHDOG=1")
	return s
}

// reload returns what the daemon then tells systemd.
func (s service) reload() string {
	s.Hangup()
	s.Await("RELOADING=1")
	return s.Await("READY=1")
}

func TestDaemonsReloadAndKeepTheLastGoodConfiguration(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoClusters())
	first, second := testbed.ReserveAddr(t), testbed.ReserveAddr(t)
	master := startService(t, "PGPILLAR_MASTER_LISTEN="+testbed.ReserveAddr(t), "PGPILLAR_MASTER_HTTP_LISTEN="+second,
		"pgpillar", "master", "run", "--config", f.path("master.yaml"), "--set", "http.listen="+first)
	testbed.Eventually(t, func() error { return ready("http://" + first) })
	n := f.enrol("a", "pg1", testbed.StartPostgres(t))
	agent := startService(t, "pgpillar-agent", "run", "--config", filepath.Join(n.dir, "agent.yaml"))
	f.await("a", protocol.StateConverged)

	f.configure("level: debug", "levl: debug")
	wantIn(t, master.reload(), "STATUS=Running on the last good configuration", `did you mean "log.level"?`)
	if starts := strings.Count(master.Log(), "master started"); starts != 1 {
		t.Errorf("a bad file made the master start %d times", starts)
	}
	f.configure("levl: debug", "format: json")
	master.reload()
	wantIn(t, master.Log(), `"msg":"configuration reloaded"`)

	n.configure("127.0.0.1:0", second)
	agent.reload()
	mustGet(t, "http://"+second+"/healthz")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	n.configure(second, taken.Addr().String())
	wantIn(t, agent.reload(), "address already in use")
	mustGet(t, "http://"+second+"/healthz")

	f.repo.Commit(map[string]string{"a.sls": users("only_a", "later")})
	f.await("a", protocol.StateConverged)
	n.wantLogins("later only_a")
	for _, s := range []service{agent, master} {
		s.Await("WATCHDOG=1")
		s.Stop()
		s.Await("STOPPING=1")
	}
}

// systemd hides a service's credentials from its ExecReload, so that must go by nothing but the runtime folder.
func TestTheUnitsReloadGivesTheDaemonsVerdict(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	n := f.enrol("a", "pg1", testbed.StartPostgres(t))
	f.master.Stop()
	for unit, config := range map[string]string{
		"pgpillar/packaging/pgpillar-master":      f.path("master.yaml"),
		"pgpillar-agent/packaging/pgpillar-agent": filepath.Join(n.dir, "agent.yaml"),
	} {
		dir := filepath.Join(testbed.ShortDir(t), filepath.Base(unit))
		testbed.WriteFile(t, filepath.Join(dir, "reload"), "left by a crash")
		text := readFile(t, "../cmd/"+unit+".service")
		wantIn(t, text, "\nRuntimeDirectory="+filepath.Base(dir)+"\n")
		command := func(key string) []string {
			return append([]string{"RUNTIME_DIRECTORY=" + dir}, strings.Fields(regexp.MustCompile(key + "=/usr/bin/(.*)").FindStringSubmatch(text)[1])...)
		}
		daemon := startService(t, append(command("ExecStart"), "--config", config)...)

		edit(t, config, "level: debug", "levl: debug")
		out, err := exec.Command("env", command("ExecReload")...).CombinedOutput()
		if wantIn(t, string(out), `did you mean "log.level"?`); err == nil {
			t.Errorf("%s: the reload of a bad file succeeded", unit)
		}
		edit(t, config, "levl: debug", "format: json")
		if out, err := exec.Command("env", command("ExecReload")...).CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", unit, err, out)
		}
		wantIn(t, daemon.Log(), `"msg":"configuration reloaded"`)
	}
}

func TestTheForwarderReportsToSystemd(t *testing.T) {
	t.Parallel()
	s := startFleet(t, twoClusters()).siem()
	startService(t, append([]string{"pgpillar"}, s.args([]string{"--file", s.path("events")})...)...)
}

func TestCheckValidatesBesideARunningDaemon(t *testing.T) {
	t.Parallel()
	f := startFleet(t, twoClusters())
	check := []string{"master", "run", "--check", "--config", f.path("master.yaml")}
	cli.Want(t, 0, check...).Says(t, "master.yaml is valid.")
	for setting, want := range map[string]string{
		"gpg.key_files=absent.asc": "absent.asc", "pillar.url=http://git.example.com/x": "plain http", "http.cert_file=absent.pem": "http.cert_file",
		"forge.kind=svn": "kind is", "log.format=xml": "text or json", "brak=1": `--set: unknown key "brak"; did you mean "brake"?`, "brake": "KEY=VALUE",
	} {
		cli.Want(t, 1, append(check, "--set", setting)...).Says(t, want)
	}

	agent := filepath.Join(f.issue("agent/a/pg1", "--standalone"), "agent.yaml")
	for setting, want := range map[string]string{"interval=5s": "is valid", "seal_key_file=absent.pem": "absent.pem", "dsn=password='canary": "connection string"} {
		out, err := exec.Command("pgpillar-agent", "run", "--check", "--config", agent, "--set", setting).CombinedOutput()
		if (err == nil) != (want == "is valid") || !strings.Contains(string(out), want) || strings.Contains(string(out), "canary") {
			t.Errorf("%s: %v, want %q in:\n%s", setting, err, want, out)
		}
	}
}

func TestVersionSaysWhatWasBuilt(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"pgpillar", "pgpillar-agent"} {
		out, err := exec.Command(program, "version", "--format", "json").Output()
		if err != nil {
			t.Fatal(err)
		}
		built := decodeLines[struct{ Version, Go, Platform string }](t, string(out))[0]
		if built.Version == "" || built.Go != runtime.Version() || built.Platform != runtime.GOOS+"/"+runtime.GOARCH {
			t.Errorf("%s says %s", program, out)
		}
	}
}

package testbed

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pgpillar/pgpillar/pkg/localpg"
)

//go:embed patroni_keeper.py
var keeperScript string

// The ttl is long, so that a busy machine causes no failover. The accounts do not have their usual names.
const memberConfig = `scope: %[1]s
name: %[2]s
etcd3: {host: '%[3]s'}
restapi: {listen: '%[4]s', connect_address: '%[4]s'}
log: {dir: '%[6]s', file_size: 1000000000, format: '%%(created)f %%(message)s', loggers: {patroni.api: DEBUG}}
watchdog: {mode: 'off'}
bootstrap:
  dcs: {ttl: 60, loop_wait: 1, retry_timeout: 20, postgresql: {use_pg_rewind: true}}
  initdb: [no-sync, {encoding: UTF8}, {locale: C}, {wal-segsize: '1'}]
postgresql:
  listen: '%[5]s'
  connect_address: '%[5]s'
  data_dir: '%[6]s/data'
  pgpass: '%[6]s/pgpass'
  bin_dir: '%[7]s'
  use_unix_socket: true
  basebackup: [no-sync, {checkpoint: fast}]
  authentication:
    superuser: {username: postgres, password: superuser-password}
    replication: {username: streamer, password: streamer-password}
    rewind: {username: rewinder, password: rewinder-password}
  pg_hba: [local all all trust, local replication all trust, host all all 127.0.0.1/32 md5, host replication all 127.0.0.1/32 md5]
  parameters: {unix_socket_directories: '%[6]s', fsync: 'off', autovacuum: 'off', shared_buffers: 16MB, dynamic_shared_memory_type: mmap}
`

// PatroniMember is one Patroni and its PostgreSQL.
type PatroniMember struct {
	*Postgres
	Name string
	// Config is the folder that holds Patroni's configuration.
	Config string
	// API and Addr are the HOST:PORT of Patroni and of PostgreSQL.
	API, Addr string

	orders  io.Writer
	replies *bufio.Reader
}

// AddMember starts another member and does not wait for it. Each overlay is YAML that is laid over its configuration.
func (p *Patroni) AddMember(overlays ...string) *PatroniMember {
	t := p.t
	t.Helper()
	bin, err := localpg.BinDir()
	if err != nil {
		Missing(t, err)
	}
	dir := ShortDir(t)
	m := &PatroniMember{Postgres: &Postgres{&localpg.Server{Dir: dir}, t}, Name: fmt.Sprint("pg", len(p.Members)+1),
		Config: filepath.Join(dir, "config"), API: ReserveAddr(t), Addr: ReserveAddr(t)}
	base := fmt.Sprintf(memberConfig, p.scope, m.Name, p.etcd, m.API, m.Addr, dir, bin)
	for i, text := range append([]string{base}, overlays...) {
		m.must(os.Chmod(WriteFile(t, filepath.Join(m.Config, fmt.Sprint(i, ".yml")), text), 0o644))
	}
	// Postgres's methods know the socket by the usual port.
	_, port, _ := strings.Cut(m.Addr, ":")
	m.must(os.Symlink(".s.PGSQL."+port, filepath.Join(dir, ".s.PGSQL.5432")))
	m.startKeeper()
	m.Start()
	p.Members = append(p.Members, m)
	return m
}

func (m *PatroniMember) startKeeper() {
	patroni := Program(m.t, "patroni")
	script, err := os.ReadFile(patroni)
	m.must(err)
	// Patroni's own interpreter has psutil.
	shebang, _, _ := strings.Cut(string(script), "\n")
	python := strings.Fields(strings.TrimPrefix(shebang, "#!"))
	cmd := exec.Command(python[0], append(python[1:], "-c", keeperScript, patroni, m.Config)...)
	log, err := os.OpenFile(filepath.Join(m.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	m.must(err)
	defer log.Close()
	cmd.Dir, cmd.Stderr, cmd.Env = m.Dir, log, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.Dir}
	// In a group of its own it outlives Ctrl-C, and then sees its input end.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: handOver(m.t, m.Dir)}
	orders, err := cmd.StdinPipe()
	m.must(err)
	replies, err := cmd.StdoutPipe()
	m.must(err)
	m.must(cmd.Start())
	m.orders, m.replies = orders, bufio.NewReader(replies)
	m.t.Cleanup(func() {
		orders.Close()
		if err := cmd.Wait(); err != nil {
			m.t.Errorf("the keeper of %s: %v", m.Name, err)
		}
		if m.t.Failed() {
			m.t.Logf("the end of the logs of %s:\n%s\n%s", m.Name, lastLines(m.PatroniLog()), lastLines(m.Log()))
		}
	})
}

// Start starts Patroni again after a kill, and does not wait for it.
func (m *PatroniMember) Start() { m.order("start") }

// Kill ends Patroni and every process of PostgreSQL with SIGKILL.
func (m *PatroniMember) Kill() { m.order("kill") }

// Stop is Kill.
func (m *PatroniMember) Stop() { m.Kill() }

// KillPatroni ends Patroni with SIGKILL, and leaves PostgreSQL running.
func (m *PatroniMember) KillPatroni() { m.order("kill-patroni") }

func (m *PatroniMember) order(order string) {
	_, err := fmt.Fprintln(m.orders, order)
	m.must(err)
	_, err = m.replies.ReadString('\n')
	m.must(err)
}

// PatroniLog returns what Patroni has logged, with each answer of its API. A line starts with its Unix time.
func (m *PatroniMember) PatroniLog() string {
	log, _ := os.ReadFile(filepath.Join(m.Dir, "patroni.log")) // There is none if it never started.
	return string(log)
}

func (m *PatroniMember) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatalf("%s: %v", m.Name, err)
	}
}

func lastLines(log string) string {
	var lines []string
	for line := range strings.Lines(log) {
		if !strings.Contains(line, "API thread") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-40):], "")
}

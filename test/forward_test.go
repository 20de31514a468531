package test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const awkwardText = "a|b=c\\d]\"e' <&>\n12 <0>1 f\r\x1b\u2028é"

// siem is a SIEM's folder, and an agent's with which to feed the trail.
type siem struct {
	*fleet
	home, feeder string
	last         audit.Link
}

func (f *fleet) siem() *siem { return &siem{fleet: f, home: f.issue("siem/main")} }

func (s *siem) args(flags []string) []string {
	return append([]string{"audit", "forward", "--config", filepath.Join(s.home, "siem.yaml")}, flags...)
}

func (s *siem) once(code int, flags ...string) cli.Result {
	s.t.Helper()
	return cli.Want(s.t, code, s.args(append(flags, "--once"))...)
}

func (s *siem) forward(flags ...string) *cli.Daemon {
	return cli.Start(s.t, "pgpillar", s.args(flags)...)
}

// feed stores count statements, as an agent does.
func (s *siem) feed(count int, sql string) {
	s.t.Helper()
	if s.feeder == "" {
		s.feeder = s.issue("agent/a/feeder")
	}
	events := make([]audit.Event, count)
	for i := range events {
		events[i] = audit.New(audit.ClusterSource("a"), audit.StatementExecuted, "user."+awkwardText,
			audit.Data{Actor: "master", Outcome: audit.Succeeded, Cluster: "a", SQL: sql})
	}
	s.last = must(audit.Extend(s.last, "FEEDER", events))
	conn := must(wire.Endpoint{Master: s.url(), TLS: mtls.FilesIn(s.feeder)}.Dial())
	defer conn.Close()
	if err := conn.Listen(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	must(protocol.Publish.Ask(s.t.Context(), conn, events))
}

// stored is the trail's bytes, a line for each event.
func (s *siem) stored() (lines []string) {
	for _, event := range s.events(func(audit.Event) bool { return true }) {
		lines = append(lines, string(must(json.Marshal(event)))+"\n")
	}
	return lines
}

// awaitAll waits until received has every event, unchanged, and each for the first time in the trail's order.
func (s *siem) awaitAll(received func() string) {
	s.t.Helper()
	want := s.stored()
	testbed.Eventually(s.t, func() error {
		next := 0
		for line := range strings.Lines(received()) {
			// A kill may have left a torn line before it.
			at := slices.IndexFunc(want, func(event string) bool { return strings.HasSuffix(line, event) })
			if at > next {
				s.t.Fatalf("event %d came before event %d", at, next)
			}
			next = max(next, at+1)
		}
		if next < len(want) {
			return fmt.Errorf("%d of %d events have come", next, len(want))
		}
		return nil
	})
}

func TestForwardingToAFileResumesWhereItStopped(t *testing.T) {
	t.Parallel()
	s := startFleet(t, twoClusters()).siem()
	file := filepath.Join(t.TempDir(), "trail")
	s.feed(300, awkwardText)
	s.once(0, "--file", file).Says(t, fmt.Sprintf("Forwarded %d events.", len(s.stored())))
	s.once(0, "--file", file).Says(t, "Forwarded 0 events.")
	if diff := cmp.Diff(strings.Join(s.stored(), ""), readFile(t, file)); diff != "" {
		t.Fatal(diff)
	}

	// One of the two masters is never there.
	edit(t, filepath.Join(s.home, "siem.yaml"), "master: ", "master: tls://"+closedAddress(t)+",")
	forwarder := s.forward("--file", file)
	s.feed(3, "before the rotation")
	s.awaitAll(func() string { return readFile(t, file) })
	if err := os.Rename(file, file+".1"); err != nil {
		t.Fatal(err)
	}
	testbed.WriteFile(t, file, `{"torn`)
	s.master.Kill()
	s.start()
	s.feed(3, "after the restart")
	s.awaitAll(func() string { return readFile(t, file+".1") + readFile(t, file) })
	wantIn(t, readFile(t, file), "{\"torn\n{")
	forwarder.Stop()

	s.feed(1, awkwardText)
	s.once(0, "--file", file+".cef", "--format", "cef")
	wantIn(t, readFile(t, file+".cef"), "|pgpillar.statement.v1|statement|3|", "cs4=FEEDER", "cn1=307", "cs5="+s.last.Hash, `cs6=a|b\=c\\d]"e' <&>\n12`)
}

// closedAddress is a listener of the test's own, which hangs up on whoever comes.
func closedAddress(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestAKilledForwardersEventsComeFirst(t *testing.T) {
	t.Parallel()
	s := startFleet(t, twoClusters()).siem()
	s.feed(20, "held")
	forwarder := s.forward("--syslog", closedAddress(t))
	awaitLog(t, forwarder, `will try again" doing="delivering events"`)
	forwarder.Kill()
	s.feed(20, "later")

	// Only a recall brings them back now: their time does not run out.
	store := must(jetstream.New(s.dialAsMaster("STORE").Conn))
	info := must(store.Consumer(t.Context(), "AUDIT", "siem")).CachedInfo()
	if info.NumAckPending < 20 || info.NumPending < 20 {
		t.Fatalf("%d events are out and %d are new, want 20 or more of each", info.NumAckPending, info.NumPending)
	}
	info.Config.AckWait = time.Hour
	must(store.UpdateConsumer(t.Context(), "AUDIT", info.Config))

	file := testbed.WriteFile(t, s.path("trail"), "")
	s.forward("--file", file)
	s.awaitAll(func() string { return readFile(t, file) })
}

// manualsRsyslog runs the configuration that the manual gives, with some text replaced.
func manualsRsyslog(t *testing.T, replacements ...string) *testbed.Rsyslog {
	config := regexp.MustCompile("(?s)```rsyslog\n(.*?)```").FindStringSubmatch(readFile(t, "../docs/siem.md"))[1]
	return testbed.StartRsyslog(t, strings.NewReplacer(replacements...).Replace(config))
}

func syslogFlags(server *testbed.Rsyslog, client string, more ...string) []string {
	files := server.Client(client)
	return append(more, "--syslog", server.Address, "--ca-file", files.CAFile, "--cert-file", files.CertFile, "--key-file", files.KeyFile)
}

func TestKillingRsyslogLosesNothing(t *testing.T) {
	t.Parallel()
	server := manualsRsyslog(t)
	received := func() string { return server.Read("pgpillar-audit.log") }
	s := startFleet(t, twoClusters()).siem()
	s.feed(1, strings.Repeat(awkwardText, 5000))

	// In TLS 1.3, a client's handshake succeeds before the server has judged its certificate.
	s.once(1, syslogFlags(server, "stranger.example.com")...).Says(t, "accepts the client certificate")
	s.once(1, "--syslog", server.Address).Says(t, "unknown authority")

	flags := syslogFlags(server, "pgpillar.example.com", "--max-message-size", "2097152")
	forwarder := s.forward(flags...)
	s.awaitAll(received)
	for round := range 3 {
		server.Kill()
		mark := fmt.Sprint("round ", round)
		s.feed(150, mark)
		server.Start()
		testbed.Eventually(t, func() error {
			if !strings.Contains(received(), mark) {
				return fmt.Errorf("nothing of %s has come", mark)
			}
			return nil
		})
	}
	s.awaitAll(received)
	wantIn(t, forwarder.Log(), "will try again", "recovered")
}

func TestALongEventReachesAStockRsyslogInParts(t *testing.T) {
	t.Parallel()
	server := manualsRsyslog(t, `maxMessageSize="2m"`, "", `maxFrameSize="2097152"`, "",
		"%msg%", "%syslogfacility% %syslogseverity% %timereported:::date-rfc3339% %app-name% %msgid% %procid% %msg%")
	s := startFleet(t, twoClusters()).siem()
	s.feed(1, strings.Repeat("é € ", 5000))
	s.once(0, syslogFlags(server, "pgpillar.example.com")...)

	event := s.awaitEvent(audit.StatementExecuted, "€")
	header := "13 6 " + event.Time.Format("2006-01-02T15:04:05.000000Z") + " pgpillar pgpillar.statement.v1 " + event.ID
	var joined string
	for i, part := range regexp.MustCompile(header+`:(\d+/\d+) (.*)`).FindAllStringSubmatch(server.Read("pgpillar-audit.log"), -1) {
		if part[1] != fmt.Sprint(i+1, "/5") || !utf8.ValidString(part[2]) {
			t.Errorf("part %d is numbered %s, or is cut within a character", i+1, part[1])
		}
		joined += part[2]
	}
	if diff := cmp.Diff(string(must(json.Marshal(event))), joined); diff != "" {
		t.Error(diff)
	}
}

// The collector is a stand-in.
func TestForwardingToSplunkOutlastsAWrongToken(t *testing.T) {
	t.Parallel()
	collector := testbed.StartCollector(t, true)
	s := startFleet(t, twoClusters()).siem()
	s.feed(30, strings.Repeat(awkwardText, 800))
	token := testbed.WriteFile(t, s.path("token"), "not-the-token\n")
	forwarder := s.forward("--splunk", collector.URL, "--token-file", token, "--ca-file", collector.CAFile)
	awaitLog(t, forwarder, `403 .*Invalid token.*check the token in`)
	testbed.WriteFile(t, token, collector.Token+"\n")
	s.awaitAll(collector.Indexed)
	if log := forwarder.Log(); strings.Contains(log, collector.Token) || strings.Contains(log, "not-the-token") {
		t.Errorf("a token is in the log:\n%s", log)
	}
}

func TestForwardRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	s := startFleet(t, twoClusters()).siem()
	file, address := s.path("trail"), closedAddress(t)
	for want, flags := range map[string][]string{
		"name one destination":  {"--file", file, "--syslog", address},
		"--token-file go":       {"--splunk", "https://" + address},
		"--key-file go":         {"--syslog", address, "--cert-file", file},
		"needs --syslog":        {"--file", file, "--max-message-size", "9000"},
		"need --syslog or":      {"--file", file, "--ca-file", file},
		"is not HOST:PORT":      {"--syslog", "tls://" + address},
		"give 2048 or more":     {"--syslog", address, "--max-message-size", "100"},
		"no PEM certificate":    {"--syslog", address, "--ca-file", s.path("master.yaml")},
		"must be like https://": {"--splunk", "http://" + address, "--token-file", file},
		"and nothing else":      {"--splunk", "https://" + address, "--token-file", s.path("master.yaml")},
		"no such file":          {"--file", s.path("absent/trail")},
	} {
		s.once(1, flags...).Says(t, want)
	}
	s.want(1, "audit", "forward", "--once", "--file", file).Says(t, "key issue siem/NAME")
	s.once(0, "--file", file)
	s.awaitAll(func() string { return readFile(t, file) })
}

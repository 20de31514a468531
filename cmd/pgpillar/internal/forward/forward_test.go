package forward

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const awkward = `{"specversion":"1.0","id":"x y\n","type":"a|b\\\n c","time":"2030-01-02T03:04:05.678Z","chain":"C","chainseq":18446744073709551615,
	"chainhash":"H","later":{"a":1},"data":{"actor":"kim suser=root","outcome":"failed","sql":"a|b\\\r\n\u0000\u2028]\"é","hazards":["x"],"new = key":"v"}}`

func TestCEFKeepsTextAsText(t *testing.T) {
	for stored, want := range map[string]string{
		awkward: `CEF:0|pgpillar|pgpillar|1|a\|b\\\\n c|a\|b\\\\n c|7|rt=1893553445678 externalId=x y\n cs4Label=chain cs4=C` +
			` cn1Label=chainseq cn1=18446744073709551615 cs5Label=chainhash cs5=H outcome=failed suser=kim suser\=root` +
			` cs6Label=sql cs6=a|b\\\r\n\\x00\\u2028]"é pgpillarDataHazards=["x"] pgpillarDataNewKey=v pgpillarLater={"a":1}`,
		"no=JSON": `pgpillarEvent=no\=JSON`,
	} {
		if got := string(cef(newRecord([]byte(stored)))); !strings.HasSuffix(got, want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestSyslogPartsKeepToTheHeaderAndTheSize(t *testing.T) {
	r := newRecord([]byte(strings.Replace(awkward, "é", strings.Repeat("€", 2000), 1)))
	header := regexp.MustCompile(`^<107>1 2030-01-02T03:04:05.678000Z my_host pgpillar x=20y=0a:\d/4 a\|b\\__c - `)
	var joined string
	for _, message := range (syslog{host: "my host", messageSize: minMessageSize}).messages(r) {
		if len(message) > minMessageSize || !header.MatchString(message) {
			t.Fatalf("a message of %d bytes: %.200q", len(message), message)
		}
		joined += header.ReplaceAllString(message, "")
	}
	if joined != string(r.body) {
		t.Errorf("the parts join up to %s", joined)
	}
}

// trust returns the files with which to verify server.
func trust(t *testing.T, server *httptest.Server) mtls.Files {
	t.Cleanup(server.Close)
	files := mtls.Files{CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	if err := mtls.WriteCertificate(files.CAFile, server.Certificate().Raw); err != nil {
		t.Fatal(err)
	}
	return files
}

func TestOnlyAPeerThatReadsToTheEndHasReceived(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	files := trust(t, certified)
	for name, c := range map[string]struct {
		serve    func(*tls.Conn)
		received bool
	}{
		"reads all":    {func(conn *tls.Conn) { _, _ = io.Copy(io.Discard, conn) }, true},
		"reads a part": {func(conn *tls.Conn) { _, _ = conn.Read(make([]byte, 1)) }, false},
		"reads none":   {func(conn *tls.Conn) { _ = conn.Handshake() }, false},
	} {
		listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates})
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer listener.Close()
			if conn, err := listener.Accept(); err == nil {
				c.serve(conn.(*tls.Conn))
				conn.(*tls.Conn).NetConn().Close()
			}
		}()
		sink, err := NewSyslog(listener.Addr().String(), files, DefaultMessageSize)
		if err == nil {
			err = sink.deliver(t.Context(), []record{{body: make([]byte, 40_000)}})
		}
		if (err == nil) != c.received {
			t.Errorf("a peer that %s gives %v", name, err)
		}
	}
}

func TestAnEndThatCameBeforeOurBytesIsNoReceipt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what the peer has acknowledged")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	peer, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	peer.Close()
	if _, err := io.Copy(io.Discard, conn); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Write([]byte("too late")); err != nil {
		t.Fatal(err)
	}
	if checkReceived(conn.(*net.TCPConn)) == nil {
		t.Error("a write to a closed peer passes for received")
	}
}

func TestSplunkHasTheBatchOnceItIsDelivered(t *testing.T) {
	r := newRecord([]byte(`{"time":"2030-01-02T03:04:05.078Z","x":"\u003c<"}`))
	if got, want := string(envelopes([]record{r})), `"time":1893553445.078,"sourcetype":"pgpillar:audit"`; !strings.Contains(got, want) {
		t.Errorf("%s lacks %s", got, want)
	}
	line := cef(newRecord([]byte(awkward)))
	quoted, _ := json.Marshal(string(line))
	for acknowledges, path := range map[bool]string{false: "/", true: "/services/collector/event"} {
		collector := testbed.StartCollector(t, acknowledges)
		sink, err := NewSplunk(collector.URL+path, testbed.WriteFile(t, filepath.Join(t.TempDir(), "token"), collector.Token), mtls.Files{CAFile: collector.CAFile})
		if err == nil {
			err = sink.deliver(t.Context(), []record{r, {body: line}})
		}
		if got, want := collector.Indexed(), fmt.Sprintf("%s\n%s\n", r.body, quoted); err != nil || got != want {
			t.Errorf("with acknowledgement %t: %v, and it has\n%swant\n%s", acknowledges, err, got, want)
		}
	}
}

func TestOnlySplunksOwnSuccessIsAReceipt(t *testing.T) {
	token := testbed.WriteFile(t, filepath.Join(t.TempDir(), "token"), "s3cret")
	for _, c := range []struct {
		status       int
		answer, want string
	}{
		{200, "<html>Sign in</html>", "the address of an HTTP Event Collector"},
		{200, "{}", "the address of an HTTP Event Collector"},
		{302, "", "answered 302"},
		{400, `{"text":"Incorrect index","code":7}`, "default index"},
		{403, `{"text":"s3cret is wrong","code":4}`, `"(the token) is wrong"`},
		{413, "", "max_content_length"},
		{503, `{"text":"Server is busy","code":9}`, "busy or down"},
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.answer)
		}))
		sink, err := NewSplunk(server.URL, token, trust(t, server))
		if err == nil {
			err = sink.deliver(t.Context(), []record{{body: []byte("{}")}})
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%d %s gives %v, want %q", c.status, c.answer, err, c.want)
		}
	}
}

func TestAPipeIsNoFile(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := NewFile(pipe); !strings.Contains(fmt.Sprint(err), "not a regular file") {
		t.Errorf("a pipe gives %v", err)
	}
}

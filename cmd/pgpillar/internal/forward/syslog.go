package forward

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	// DefaultMessageSize is what rsyslog takes whole unless it is told otherwise.
	DefaultMessageSize = 8096
	// minMessageSize is what RFC 5425 has every receiver take.
	minMessageSize = 2048

	syslogTimeout = time.Minute
	auditFacility = 13
)

type syslog struct {
	address, host string
	files         mtls.Files
	messageSize   int
}

// NewSyslog returns a sink that sends RFC 5424 messages of up to messageSize bytes, over TLS as in RFC 5425.
func NewSyslog(address string, files mtls.Files, messageSize int) (Sink, error) {
	host, port, _ := net.SplitHostPort(address) // A fault leaves both empty.
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
		return nil, fmt.Errorf("the syslog address %q is not HOST:PORT, such as logs.example.com:6514", address)
	}
	if messageSize < minMessageSize {
		return nil, fmt.Errorf("a message size of %d is too small; give %d or more", messageSize, minMessageSize)
	}
	self, _ := os.Hostname() // The header has a value for an unknown host.
	_, err := clientTLS(files)
	return syslog{address, self, files, messageSize}, err
}

// deliver uses a connection for each batch. Syslog has no acknowledgement, and a
// write to a dead peer succeeds, so the one receipt is that the peer reads to the end and closes.
func (s syslog) deliver(ctx context.Context, records []record) error {
	config, err := clientTLS(s.files)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, syslogTimeout)
	defer cancel()
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return fmt.Errorf("connecting to syslog at %s: %w", s.address, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	var frames []byte
	for _, r := range records {
		for _, message := range s.messages(r) {
			frames = fmt.Appendf(frames, "%d %s", len(message), message)
		}
	}
	if err := handOver(conn.(*tls.Conn), frames); err != nil {
		return fmt.Errorf("syslog at %s did not read to the end and close; see its log, and whether it accepts the client certificate: %w", s.address, err)
	}
	return nil
}

func handOver(conn *tls.Conn, frames []byte) error {
	tcp := conn.NetConn().(*net.TCPConn)
	if _, err := conn.Write(frames); err != nil {
		return err
	}
	// Some receivers act on close_notify, and others only on the end of the stream.
	if err := errors.Join(conn.CloseWrite(), tcp.CloseWrite()); err != nil {
		return err
	}
	// rsyslog answers with no close_notify of its own, so a plain end has to do.
	if _, err := io.Copy(io.Discard, conn); err != nil {
		return err
	}
	return checkReceived(tcp)
}

// messages cuts an event that is too long into parts, which PROCID numbers. A receiver would cut it silently.
func (s syslog) messages(r record) []string {
	if whole := s.header(r.event, "") + string(r.body); len(whole) <= s.messageSize {
		return []string{whole}
	}
	id := headerField(wire.Token(r.event.ID), 64)
	parts := split(string(r.body), s.messageSize-len(s.header(r.event, id+":99999/99999")))
	for i, part := range parts {
		parts[i] = s.header(r.event, fmt.Sprintf("%s:%d/%d", id, i+1, len(parts))) + part
	}
	return parts
}

func (s syslog) header(event audit.Event, part string) string {
	stamp := "-"
	if !event.Time.IsZero() {
		stamp = event.Time.UTC().Format("2006-01-02T15:04:05.000000Z")
	}
	severity, _ := severities(event.Data.Outcome)
	return fmt.Sprintf("<%d>1 %s %s pgpillar %s %s - ", auditFacility*8+severity, stamp,
		headerField(s.host, 255), headerField(part, 128), headerField(string(event.Type), 32))
}

// severities rates an outcome on the scales of both formats.
func severities(outcome audit.Outcome) (forSyslog, forCEF int) {
	switch outcome {
	case audit.Succeeded:
		return 6, 3
	case audit.Failed:
		return 3, 7
	}
	return 4, 5
}

// headerField is printable ASCII with no space, as the header demands.
func headerField(text string, limit int) string {
	text = strings.Map(func(c rune) rune {
		if c <= ' ' || c > '~' {
			return '_'
		}
		return c
	}, text)
	return cmp.Or(text[:min(len(text), limit)], "-")
}

// split cuts between characters.
func split(text string, size int) (parts []string) {
	for len(text) > size {
		end := size
		for end > size-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
	return append(parts, text)
}

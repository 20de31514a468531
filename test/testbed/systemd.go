package testbed

import (
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// NotifySocket is where a service of Type=notify reports to systemd.
type NotifySocket struct {
	// Path is for $NOTIFY_SOCKET.
	Path string

	t    testing.TB
	conn net.PacketConn
}

// NewNotifySocket listens until the test ends.
func NewNotifySocket(t testing.TB) *NotifySocket {
	t.Helper()
	path := filepath.Join(ShortDir(t), "notify")
	conn, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return &NotifySocket{path, t, conn}
}

// Await reads on to the next message that begins with start, and returns it.
func (s *NotifySocket) Await(start string) string {
	s.t.Helper()
	buffer := make([]byte, 4096)
	for err := s.conn.SetDeadline(time.Now().Add(time.Minute)); ; {
		var length int
		if err == nil {
			length, _, err = s.conn.ReadFrom(buffer)
		}
		if err != nil {
			s.t.Fatalf("waiting for %s: %v", start, err)
		}
		if message := string(buffer[:length]); strings.HasPrefix(message, start) {
			return message
		}
	}
}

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

	t        testing.TB
	messages chan string
}

// NewNotifySocket reads until the test ends, as systemd would, for a sender blocks once a few messages are unread.
func NewNotifySocket(t testing.TB) *NotifySocket {
	t.Helper()
	s := &NotifySocket{filepath.Join(ShortDir(t), "notify"), t, make(chan string, 1<<16)}
	conn, err := net.ListenPacket("unixgram", s.Path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	go func() {
		for buffer := make([]byte, 4096); ; {
			length, _, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			s.messages <- string(buffer[:length])
		}
	}()
	return s
}

// Await goes on to the next message that begins with start, and returns it.
func (s *NotifySocket) Await(start string) string {
	s.t.Helper()
	for limit := time.After(time.Minute); ; {
		select {
		case message := <-s.messages:
			if strings.HasPrefix(message, start) {
				return message
			}
		case <-limit:
			s.t.Fatalf("gave up waiting for %s", start)
		}
	}
}

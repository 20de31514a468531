package program

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// fake is a daemon and its configuration, since a real one cannot be made to hang.
type fake struct{ stuck error }

func (*fake) Check() error   { return nil }
func (f *fake) Alive() error { return f.stuck }
func (*fake) Close()         {}

func TestTheWatchdogIsFedOnlyWhileTheDaemonLives(t *testing.T) {
	socket := testbed.NewNotifySocket(t)
	t.Setenv("NOTIFY_SOCKET", socket.Path)
	running := &fake{errors.New("stuck")}
	s := supervisor[*fake, *fake]{running: running, current: loadedConfig[*fake]{log: slog.New(slog.DiscardHandler)}}
	s.feedWatchdog()
	Ready("two\nMAINPID=1")
	running.stuck = nil
	s.feedWatchdog()
	for _, want := range []string{"READY=1\nSTATUS=two MAINPID=1", "WATCHDOG=1"} {
		if got := socket.Await(""); got != want {
			t.Errorf("systemd heard %q, want %q", got, want)
		}
	}
}

func TestAReloadFailsWhenNoConfigurationStarts(t *testing.T) {
	s := supervisor[*fake, *fake]{running: &fake{}, current: loadedConfig[*fake]{log: slog.New(slog.DiscardHandler)}, Daemon: Daemon[*fake, *fake]{
		Load:  func(string, ...daemon.Setting) (*fake, error) { return &fake{}, nil },
		Log:   func(*fake) daemon.LogConfig { return daemon.LogConfig{} },
		Start: func(context.Context, *fake, *slog.Logger) (*fake, error) { return nil, errors.New("disk full") },
	}}
	if _, err := s.reload(t.Context()); err == nil || !strings.Contains(err.Error(), "no longer starts either: disk full") {
		t.Errorf("got %v", err)
	}
}

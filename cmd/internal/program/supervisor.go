package program

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/pgpillar/pgpillar/pkg/daemon"
)

// supervisor keeps one daemon running through reloads, and tells systemd how it is.
type supervisor[C Config, R Running] struct {
	Daemon[C, R]
	file     string
	settings []daemon.Setting

	current loadedConfig[C]
	// running is nil between a stop and a start.
	running Running
}

// loadedConfig is a configuration that has been checked, and the logger that it asks for.
type loadedConfig[C Config] struct {
	config C
	log    *slog.Logger
}

func (s *supervisor[C, R]) load() (next loadedConfig[C], err error) {
	if next.config, err = s.Load(s.file, s.settings...); err != nil {
		return next, err
	}
	if next.log, err = s.Log(next.config).Logger(os.Stderr); err == nil {
		err = next.config.Check()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", s.file, err)
	}
	return next, err
}

func (s *supervisor[C, R]) run(ctx context.Context) error {
	// This comes before the start. Otherwise a SIGHUP during the start would end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	first, err := s.load()
	if err == nil {
		err = s.start(ctx, first)
	}
	if err != nil {
		return err
	}
	requests := make(chan chan error)
	stopAnswering, err := answerReloads(ctx, s.Name, requests)
	if err != nil {
		s.stop()
		return fmt.Errorf("listening for reloads: %w", err)
	}
	defer stopAnswering()
	Ready("Running")
	for due := watchdog(); err == nil; {
		select {
		case <-hangups:
			_, err = s.reload(ctx)
		case result := <-requests:
			var refusal error
			refusal, err = s.reload(ctx)
			result <- refusal
		case <-due:
			s.feedWatchdog()
		case <-ctx.Done():
			notify(systemd.SdNotifyStopping, "Stopping")
			s.stop()
			s.current.log.Info(s.Name + " stopped")
			return nil
		}
	}
	return err
}

func (s *supervisor[C, R]) start(ctx context.Context, next loadedConfig[C]) error {
	running, err := s.Start(ctx, next.config, next.log)
	if err == nil {
		s.current, s.running = next, running
	}
	return err
}

func (s *supervisor[C, R]) stop() {
	if s.running != nil {
		s.running.Close()
	}
	s.running = nil
}

// reload says why the new configuration is refused. It is fatal only if the old one no longer starts either.
func (s *supervisor[C, R]) reload(ctx context.Context) (refusal, fatal error) {
	notify(systemd.SdNotifyReloading, "Reloading")
	next, refusal := s.load()
	if refusal == nil {
		s.stop()
		refusal = s.start(ctx, next)
	}
	if refusal == nil {
		s.current.log.Info("configuration reloaded", "file", s.file)
		Ready("Running")
		return nil, nil
	}
	s.current.log.Error("configuration not reloaded; the last good one is still used", "error", refusal)
	if s.running == nil {
		if err := s.start(ctx, s.current); err != nil && ctx.Err() == nil {
			return refusal, fmt.Errorf("the last good configuration no longer starts either: %w", err)
		}
	}
	Ready("Running on the last good configuration: " + refusal.Error())
	return refusal, nil
}

func (s *supervisor[C, R]) feedWatchdog() {
	if s.running == nil {
		return
	}
	if err := s.running.Alive(); err != nil {
		s.current.log.Error("the daemon is stuck; systemd's watchdog will restart it", "error", err)
		return
	}
	Feed()
}

// Ready tells systemd, if it listens, that the service is up.
func Ready(status string) { notify(systemd.SdNotifyReady, status) }

// watchdog ticks whenever Feed is due, and never if systemd has no watchdog on this process.
func watchdog() <-chan time.Time {
	limit, _ := systemd.SdWatchdogEnabled(false) // An unreadable limit means no watchdog.
	return time.Tick(limit / 4)
}

// Feed resets the timer of systemd's watchdog.
func Feed() { send(systemd.SdNotifyWatchdog) }

// notify keeps status on one line, because systemd reads each line as a command.
func notify(state, status string) {
	send(state + "\nSTATUS=" + strings.Join(strings.Fields(status), " "))
}

func send(message string) {
	_, _ = systemd.SdNotify(false, message) // If the message is lost, systemd times out and logs that.
}

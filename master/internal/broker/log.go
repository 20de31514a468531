package broker

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// serverLog passes the server's log to slog. It drops traces, which hold payloads.
type serverLog struct {
	log *slog.Logger
	// fatal is why the server could not start.
	fatal atomic.Pointer[error]
}

func (l *serverLog) Tracef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any) {}

func (l *serverLog) Noticef(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log.Warn(fmt.Sprintf(format, args...)) }
func (l *serverLog) Errorf(format string, args ...any)  { l.log.Warn(fmt.Sprintf(format, args...)) }

func (l *serverLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.fatal.CompareAndSwap(nil, &err)
	l.log.Error(err.Error())
}

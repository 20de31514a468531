package git

import (
	"context"
	"fmt"
	"io"
	"time"
)

// watchdog aborts a download whose server keeps it waiting. Only each single wait
// counts, so neither a slow transfer nor the work on what has arrived is a stall.
type watchdog struct {
	limit time.Duration
	abort context.CancelCauseFunc
}

// wait begins a wait for the server, which lasts until over is called.
func (w watchdog) wait() (over func()) {
	timer := time.AfterFunc(w.limit, func() {
		w.abort(fmt.Errorf("the server sent nothing for %s, so the request was given up; check the server and the network", w.limit))
	})
	return func() { timer.Stop() }
}

// reader makes each read of from a wait.
func (w watchdog) reader(from io.Reader) io.Reader { return watchedReader{from, w} }

type watchedReader struct {
	from io.Reader
	dog  watchdog
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer r.dog.wait()()
	return r.from.Read(p)
}

package screen

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	// quiet is the delay before the line appears, so that quick work does not flicker.
	quiet = 500 * time.Millisecond
	frame = 250 * time.Millisecond
	erase = "\r\x1b[K"
)

// Progress keeps one line on a terminal that says how long work has taken, until stop erases it.
// On anything else it writes nothing. If detail is not nil, its text is added to the line.
func Progress(ctx context.Context, terminal *os.File, doing string, detail func(context.Context) string) (stop func()) {
	width := Of(terminal).Width
	if width == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var drawing sync.WaitGroup
	started := time.Now()
	drawing.Go(func() {
		for n := 0; ; n++ {
			select {
			case <-time.After(max(frame, quiet-time.Since(started))):
			case <-ctx.Done():
				if n > 0 {
					fmt.Fprint(terminal, erase)
				}
				return
			}
			line := doing
			if detail != nil {
				line += detail(ctx)
			}
			// A line that wraps could not be erased.
			fmt.Fprintf(terminal, "%s%.*s", erase, width-1, fmt.Sprintf("%c %s (%s)", `|/-\`[n%4], line, time.Since(started).Truncate(time.Second)))
		}
	})
	return func() {
		cancel()
		drawing.Wait()
	}
}

package screen

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (outer, inner *os.File) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	outer, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	check(err)
	check(unix.IoctlSetPointerInt(int(outer.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(outer.Fd()), unix.TIOCGPTN)
	check(err)
	inner, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	check(err)
	t.Cleanup(func() { outer.Close() })
	return outer, inner
}

func TestProgressShowsOnATerminalAndNowhereElse(t *testing.T) {
	t.Setenv("TERM", "xterm")
	shown := func(outer, inner *os.File, work time.Duration) string {
		synctest.Test(t, func(t *testing.T) {
			defer Progress(t.Context(), inner, "plan", func(context.Context) string { return ": 1 of 2" })()
			time.Sleep(work)
		})
		fmt.Fprint(inner, "$")
		inner.Close()
		text, err := bufio.NewReader(outer).ReadString('$')
		if err != nil && err != io.EOF {
			t.Fatal(err)
		}
		return text
	}
	outer, inner := openTerminal(t)
	if text := shown(outer, inner, 2100*time.Millisecond); !strings.HasSuffix(text, " plan: 1 of 2 (2s)"+erase+"$") {
		t.Errorf("long work shows %q", text)
	}
	outer, inner = openTerminal(t)
	if text := shown(outer, inner, 400*time.Millisecond); text != "$" {
		t.Errorf("quick work shows %q", text)
	}
	outer, inner, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer outer.Close()
	if text := shown(outer, inner, time.Minute); text != "$" {
		t.Errorf("a pipe gets %q", text)
	}
}

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

// Daemon is a command that runs until it is stopped, at the latest when its test ends.
type Daemon struct {
	t   testing.TB
	cmd *exec.Cmd
	log string
}

// Start runs one of the binaries in the background.
func Start(t testing.TB, program string, args ...string) *Daemon {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	d := &Daemon{t, exec.Command(program, args...), log.Name()}
	d.cmd.Stdout, d.cmd.Stderr, d.cmd.SysProcAttr = log, log, testbed.EndsWithTests()
	if err := d.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		d.Stop()
		if t.Failed() {
			t.Logf("the log of %s %s:\n%s", program, args[0], d.Log())
		}
	})
	return d
}

// Stop sends SIGTERM, and fails the test unless the exit is clean. It may be called again.
func (d *Daemon) Stop() {
	if d.cmd.ProcessState != nil {
		return
	}
	_ = d.cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended already.
	if err := d.cmd.Wait(); err != nil {
		d.t.Errorf("%s did not stop cleanly: %v", d.cmd, err)
	}
}

// Kill ends the process with no warning.
func (d *Daemon) Kill() {
	_ = d.cmd.Process.Kill()
	_ = d.cmd.Wait()
}

// Log returns all that the process has printed.
func (d *Daemon) Log() string {
	text, err := os.ReadFile(d.log)
	if err != nil {
		d.t.Fatal(err)
	}
	return string(text)
}

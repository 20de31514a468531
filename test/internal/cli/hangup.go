package cli

import "syscall"

// Hangup sends SIGHUP.
func (d *Daemon) Hangup() {
	if err := d.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		d.t.Fatal(err)
	}
}

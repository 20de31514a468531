package cli

import "syscall"

// Pause freezes the process, at the longest until its test ends.
func (d *Daemon) Pause() {
	if err := d.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(d.Resume)
}

// Resume lets a paused process go on.
func (d *Daemon) Resume() {
	_ = d.cmd.Process.Signal(syscall.SIGCONT) // Fails only if it has ended already.
}

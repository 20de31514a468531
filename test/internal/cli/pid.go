package cli

// Pid is the process's id.
func (d *Daemon) Pid() int { return d.cmd.Process.Pid }

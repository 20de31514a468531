package testbed

import "syscall"

// killedWithTest keeps a test binary that is killed from leaving its server behind.
func killedWithTest() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

package cli

import "syscall"

// endWithTests keeps tests that crash from leaving a daemon behind.
func endWithTests() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }

package testbed

import "syscall"

// EndsWithTests keeps tests that crash or are killed from leaving a process behind.
func EndsWithTests() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }

//go:build !linux

package testbed

import "syscall"

// EndsWithTests does nothing: only Linux signals a child when its parent dies.
func EndsWithTests() *syscall.SysProcAttr { return nil }

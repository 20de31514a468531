//go:build !linux

package testbed

import "syscall"

func killedWithTest() *syscall.SysProcAttr { return nil }

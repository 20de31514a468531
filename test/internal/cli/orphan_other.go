//go:build !linux

package cli

import "syscall"

func endWithTests() *syscall.SysProcAttr { return nil }

package localpg

import "syscall"

// dieWithParent keeps a killed caller from leaving its server behind.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }

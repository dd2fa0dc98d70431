package harness

import (
	"os/exec"

	"golang.org/x/sys/unix"
)

// maxRSSUnit is that of Rusage.Maxrss, in bytes.
const maxRSSUnit = 1024

// diesWithParent also covers a stopped child, which cannot see its pipe close.
func diesWithParent() *unix.SysProcAttr {
	return &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
}

// Isolate makes cmd start in an empty network namespace.
func Isolate(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &unix.SysProcAttr{}
	}
	cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWNET
	return nil
}

package harness

import "golang.org/x/sys/unix"

// maxRSSUnit is that of Rusage.Maxrss, in bytes.
const maxRSSUnit = 1024

// diesWithParent also covers a stopped child, which cannot see its pipe close.
func diesWithParent() *unix.SysProcAttr {
	return &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
}

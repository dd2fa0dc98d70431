package harness

import (
	"errors"
	"os/exec"

	"golang.org/x/sys/unix"
)

// maxRSSUnit is that of Rusage.Maxrss, in bytes.
const maxRSSUnit = 1

// diesWithParent covers a stopped child, which cannot see its pipe close: the
// kernel sends SIGHUP to an orphaned process group that has a stopped member.
func diesWithParent() *unix.SysProcAttr {
	return &unix.SysProcAttr{Setpgid: true}
}

// watchExit leaves the wait for a child's exit to its caller.
func watchExit(int) (await func()) { return func() {} }

// Isolate would make a command start in an empty network namespace.
func Isolate(*exec.Cmd) error { return errors.New("only Linux has network namespaces") }

package harness

import (
	"errors"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// maxRSSUnit is that of Rusage.Maxrss, in bytes.
const maxRSSUnit = 1024

// diesWithParent also covers a stopped child, which cannot see its pipe close.
func diesWithParent() *unix.SysProcAttr {
	return &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
}

// watchExit returns a function that waits for a child's exit in the netpoller, or that
// leaves the wait to its caller if the kernel cannot.
//
// In Go 1.26 a goroutine that enters a blocking system call just as the world is being stopped
// holds up the stop until that call returns or a timer is due. A scene stops the world, to list
// its goroutines, right after it has started peers that cannot end without it.
func watchExit(pid int) (await func()) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return func() {}
	}
	file := os.NewFile(uintptr(fd), "pidfd")
	return func() {
		defer file.Close()
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Read(func(uintptr) bool { // on a failure too the caller waits
				for {
					n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
					if !errors.Is(err, unix.EINTR) {
						return n != 0
					}
				}
			})
		}
	}
}

// Isolate makes cmd start in an empty network namespace.
func Isolate(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &unix.SysProcAttr{}
	}
	cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWNET
	return nil
}

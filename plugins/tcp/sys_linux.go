package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/rawio"
)

// None of these calls can sleep, so they bypass the scheduler. The kernel uses
// the slices within their lengths and only during the call, and every pointer
// stays a pointer until it is RawSyscall's argument.

// forbidSIGPIPE has nothing to do, since each write says MSG_NOSIGNAL.
func forbidSIGPIPE(int) error { return nil }

func send(fd int, p []byte) (int, unix.Errno) { return rawio.Send(fd, p) }

func recv(fd int, p []byte) (int, unix.Errno) { return rawio.Recv(fd, p) }

func sendv(fd int, a, b, c []byte) (int, unix.Errno) {
	parts := [...]unix.Iovec{iovec(a), iovec(b), iovec(c)}
	return message(unix.SYS_SENDMSG, fd, parts[:], unix.MSG_NOSIGNAL)
}

func recvv(fd int, a, b []byte) (int, unix.Errno) {
	parts := [...]unix.Iovec{iovec(a), iovec(b)}
	return message(unix.SYS_RECVMSG, fd, parts[:], 0)
}

func iovec(p []byte) unix.Iovec {
	v := unix.Iovec{Base: unsafe.SliceData(p)}
	v.SetLen(len(p))
	return v
}

func message(call uintptr, fd int, parts []unix.Iovec, flags uintptr) (int, unix.Errno) {
	msg := unix.Msghdr{Iov: &parts[0]}
	msg.SetIovlen(len(parts))
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&msg)), flags)
	return int(n), errno
}

// writable is also true of a broken socket, so that a write finds out why.
func writable(fd int) bool {
	request := unix.PollFd{Fd: int32(fd), Events: unix.POLLOUT}
	var noWait unix.Timespec
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&request)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	// The call is interrupted only when it has found nothing.
	return n != 0 && errno != unix.EINTR
}

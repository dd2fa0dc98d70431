package tcp

import (
	"errors"

	"golang.org/x/sys/unix"
)

func forbidSIGPIPE(fd int) error {
	return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NOSIGPIPE, 1)
}

func send(fd int, p []byte) (int, unix.Errno) { return outcome(unix.Write(fd, p)) }
func recv(fd int, p []byte) (int, unix.Errno) { return outcome(unix.Read(fd, p)) }

func sendv(fd int, a, b, c []byte) (int, unix.Errno) {
	return outcome(unix.Writev(fd, [][]byte{a, b, c}))
}

func recvv(fd int, a, b []byte) (int, unix.Errno) {
	return outcome(unix.Readv(fd, [][]byte{a, b}))
}

func outcome(n int, err error) (int, unix.Errno) {
	if err == nil {
		return n, 0
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return 0, errno
	}
	return 0, unix.EIO
}

// writable is also true of a broken socket, so that a write finds out why.
func writable(fd int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0)
	return n != 0
}

package tcp

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/secure"
)

// duplicate returns a second, non-blocking descriptor for conn's socket, which
// Go's netpoller does not know and child processes do not inherit.
func duplicate(conn net.Conn) (int, error) {
	if encrypted, ok := conn.(*secure.Conn); ok {
		conn = encrypted.Socket()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return -1, fmt.Errorf("the handshake runs on a %T, not on a plain socket", conn)
	}
	fd := -1
	var dupErr error
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(original uintptr) { fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	}
	if err = errors.Join(err, dupErr); err != nil {
		return -1, fmt.Errorf("duplicate the handshake's socket: %w", err)
	}
	if err := prepare(fd); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// prepare sees to what a link cannot work without.
func prepare(fd int) error {
	kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil {
		return os.NewSyscallError("getsockopt", err)
	}
	if kind != unix.SOCK_STREAM {
		return errors.New("the handshake's socket is not a stream socket")
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	return os.NewSyscallError("setsockopt", forbidSIGPIPE(fd))
}

// tune sets the options that only affect speed. A Unix socket refuses them.
func tune(fd int) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes)
}

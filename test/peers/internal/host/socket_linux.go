package host

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls bypass the Go scheduler, which is safe because they never block.
// Each pointer becomes a uintptr within the call, so the buffer stays in place.

// SendNow writes to a socket what it takes at once. b is not empty.
func SendNow(fd int, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)),
		unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

// RecvNow reads from a socket what is there. b is not empty.
func RecvNow(fd int, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)),
		unix.MSG_DONTWAIT, 0, 0)
	return int(n), errno
}

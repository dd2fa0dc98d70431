package rawio

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Send is sendto, without SIGPIPE.
func Send(fd int, p []byte) (int, unix.Errno) {
	return call(unix.SYS_SENDTO, fd, p, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
}

// Recv is recvfrom.
func Recv(fd int, p []byte) (int, unix.Errno) {
	return call(unix.SYS_RECVFROM, fd, p, unix.MSG_DONTWAIT)
}

func call(number uintptr, fd int, p []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(number, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	return int(n), errno
}

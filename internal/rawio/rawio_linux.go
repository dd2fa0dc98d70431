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

// RecvWithFiles is recvmsg. It also returns the length of the control messages.
func RecvWithFiles(fd int, p, oob []byte) (n, oobLen int, errno unix.Errno) {
	piece := unix.Iovec{Base: unsafe.SliceData(p), Len: uint64(len(p))}
	header := unix.Msghdr{Iov: &piece, Iovlen: 1, Control: unsafe.SliceData(oob), Controllen: uint64(len(oob))}
	got, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&header)), unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	return int(got), int(header.Controllen), errno
}

func call(number uintptr, fd int, p []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(number, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	return int(n), errno
}

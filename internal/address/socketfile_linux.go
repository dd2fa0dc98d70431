package address

import (
	"hash/crc32"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// tryLock locks one byte of dir, picked by name. Unlike flock, that does not
// collide with a program's lock on its own data folder.
//
// A folder cannot be opened for writing, so it takes only shared locks. Each
// starter takes one and then looks for another's: of two at once, at least one
// sees the other and steps back.
func tryLock(dir *os.File, name string) (bool, error) {
	offset := int64(crc32.ChecksumIEEE([]byte(name)))
	fcntl := func(command int, kind int16) (int16, error) {
		lock := unix.Flock_t{Type: kind, Start: offset, Len: 1}
		err := unix.FcntlFlock(dir.Fd(), command, &lock)
		return lock.Type, err
	}
	if _, err := fcntl(unix.F_OFD_SETLK, unix.F_RDLCK); err != nil {
		return false, err
	}
	other, err := fcntl(unix.F_OFD_GETLK, unix.F_WRLCK)
	if err != nil || other == unix.F_UNLCK {
		return err == nil, err
	}
	_, err = fcntl(unix.F_OFD_SETLK, unix.F_UNLCK)
	return false, err
}

// chmodSocket follows no symbolic link.
func chmodSocket(path string, mode uint32) error {
	if unix.Fchmodat(unix.AT_FDCWD, path, mode, unix.AT_SYMLINK_NOFOLLOW) == nil {
		return nil
	}
	// That call came with Linux 6.6, and a container's filter may forbid it.
	return chmodThroughProc(path, mode)
}

func chmodThroughProc(path string, mode uint32) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	var file unix.Stat_t
	if err := unix.Fstat(fd, &file); err != nil {
		return err
	}
	if file.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return unix.ENOTSOCK
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

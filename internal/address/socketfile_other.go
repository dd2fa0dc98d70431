//go:build !linux

package address

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// tryLock locks the whole of dir.
func tryLock(dir *os.File, _ string) (bool, error) {
	err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// chmodSocket follows no symbolic link.
func chmodSocket(path string, mode uint32) error {
	return unix.Fchmodat(unix.AT_FDCWD, path, mode, unix.AT_SYMLINK_NOFOLLOW)
}

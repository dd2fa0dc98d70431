package tracefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Hold marks a new file as being written, until it is closed or its process dies. Where the
// file system has no locks, its node looks dead to readers until it closes.
func Hold(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// Held reports whether a file's writer lives. Ask only once the file has a start, which is
// written after Hold, or the question could get in that one's way.
func Held(f *os.File) bool {
	return errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

package address

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// lockPatience is only used up by a holder that is stopped.
	lockPatience = 5 * time.Second
	maxLockPause = 4 * time.Millisecond
	// keepGroup is chown's word for no change.
	keepGroup = -1
)

// Access says who may connect to a socket file. A zero field leaves the
// system's default.
type Access struct {
	Mode os.FileMode
	// Group is a name or a number.
	Group string
}

// fileListener listens on a socket file, and removes it on Close.
type fileListener struct {
	net.Listener
	path string
	file fs.FileInfo
}

// listenFile sets access between bind and listen, when nobody can connect yet.
func listenFile(path string, access Access) (net.Listener, error) {
	gid, err := lookupGroup(access.Group)
	if err != nil {
		return nil, fmt.Errorf("the socket's group (SPINDLE_SOCKET_GROUP): %w", err)
	}
	fd, err := newSocket(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	sock := os.NewFile(uintptr(fd), path)
	defer sock.Close()
	if access.Mode != 0 {
		// Linux gives the file this mode, so that it does not even look more
		// open meanwhile. Other systems refuse.
		_ = unix.Fchmod(fd, uint32(access.Mode&0o700))
	}
	if err := claim(fd, path); err != nil {
		return nil, err
	}
	l := &fileListener{path: path}
	if l.file, err = os.Lstat(path); err != nil {
		return nil, err
	}
	if err = grant(path, gid, access.Mode); err == nil {
		// The kernel lowers the backlog to its own limit.
		err = os.NewSyscallError("listen", unix.Listen(fd, math.MaxUint16))
	}
	if err == nil {
		l.Listener, err = net.FileListener(sock)
	}
	if err != nil {
		return nil, errors.Join(bare(err), l.remove())
	}
	return l, nil
}

// Close removes the file first: while the socket is open no starter takes the
// file for stale, and no other file can have its inode.
func (l *fileListener) Close() error {
	return errors.Join(l.remove(), l.Listener.Close())
}

func (l *fileListener) remove() error {
	now, err := os.Lstat(l.path)
	if err == nil && os.SameFile(now, l.file) {
		err = os.Remove(l.path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func lookupGroup(group string) (gid int, err error) {
	if group == "" {
		return keepGroup, nil
	}
	if !numeric(group) {
		found, err := user.LookupGroup(group)
		if err != nil {
			return 0, err
		}
		group = found.Gid
	}
	n, err := strconv.ParseUint(group, 10, 32)
	if err != nil || n == math.MaxUint32 {
		return 0, fmt.Errorf("no group has the number %s", group)
	}
	return int(n), nil
}

// grant follows no symbolic link, which another user of the folder could have
// put in the socket's place.
func grant(path string, gid int, mode os.FileMode) error {
	if gid != keepGroup {
		if err := unix.Lchown(path, -1, gid); err != nil {
			return fmt.Errorf("give the socket to group %d (SPINDLE_SOCKET_GROUP), which this process must be in: %w", gid, err)
		}
	}
	if mode != 0 {
		if err := chmodSocket(path, uint32(mode)); err != nil {
			return fmt.Errorf("set the socket's mode (SPINDLE_SOCKET_MODE): %w", err)
		}
	}
	return nil
}

// claim binds fd to path, in place of a stale socket if there is one. Starters
// take turns, or one could remove what another has just put there.
func claim(fd int, path string) error {
	bind := func() error { return os.NewSyscallError("bind", unix.Bind(fd, &unix.SockaddrUnix{Name: path})) }
	lock, lockErr := lockName(path)
	if lockErr == nil {
		defer lock.Close()
	}
	taken := bind()
	if !errors.Is(taken, unix.EADDRINUSE) {
		return taken
	}
	switch err := checkStale(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("%w: %w", taken, err)
	case lockErr != nil:
		return fmt.Errorf("%w: the socket is stale, but its folder cannot be locked (%w): remove it", taken, lockErr)
	default:
		if err := unix.Unlink(path); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("%w: the socket is stale, but cannot be removed: %w", taken, err)
		}
	}
	return bind()
}

// checkStale returns nil if path is a socket file that no process has open.
func checkStale(path string) error {
	file, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if file.Mode().Type() != fs.ModeSocket {
		return errors.New("the file is not a socket")
	}
	// A stream is also refused by an owner that does not listen yet. A datagram
	// socket is told that it has the wrong type, and leaves the owner in peace.
	for _, kind := range []int{unix.SOCK_DGRAM, unix.SOCK_STREAM} {
		switch err := knock(path, kind); {
		case errors.Is(err, unix.ECONNREFUSED):
		case err == nil, errors.Is(err, unix.EPROTOTYPE), errors.Is(err, unix.EAGAIN):
			return errors.New("a running process has the socket")
		default:
			return fmt.Errorf("cannot tell whether a process has the socket: %w", err)
		}
	}
	return nil
}

func knock(path string, kind int) error {
	fd, err := newSocket(kind)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.SetNonblock(fd, true); err != nil {
		return err
	}
	return unix.Connect(fd, &unix.SockaddrUnix{Name: path})
}

func newSocket(kind int) (int, error) {
	// Not every system has SOCK_CLOEXEC.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(unix.AF_UNIX, kind, 0)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	unix.CloseOnExec(fd)
	return fd, nil
}

// lockName holds off other starters at path until the result is closed. The
// lock is on the folder, so a crash leaves no lock file, and containers that
// share the folder share the lock.
func lockName(path string) (*os.File, error) {
	folder, name := filepath.Split(path)
	dir, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(rand.N(maxLockPause)) {
		locked, err := tryLock(dir, name)
		if locked {
			return dir, nil
		}
		if err == nil && time.Now().After(deadline) {
			err = errors.New("another process holds the lock")
		}
		if err != nil {
			dir.Close()
			return nil, err
		}
	}
}

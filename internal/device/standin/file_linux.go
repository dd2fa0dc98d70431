package standin

// An allocation is a memfd, which another process opens through /proc. Its name
// is random, so that a stale handle does not open what has its number now. Whoever
// maps it holds a shared lock, which tells the owner and ends with the process.

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	domain       = "standin"
	handleFormat = "%d %d %s" // pid, descriptor, name
)

func create(n int) (*region, error) {
	name := "standin-" + rand.Text()
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	return mapFile(file, fmt.Sprintf(handleFormat, os.Getpid(), fd, name), file.Truncate(int64(n)))
}

func attach(handle string) (*region, error) {
	var pid, fd int
	var name string
	if _, err := fmt.Sscanf(handle, handleFormat, &pid, &fd, &name); err != nil {
		return nil, errors.New("it is malformed")
	}
	if pid == os.Getpid() {
		return nil, errors.New("it is this process's own")
	}
	// Asking before spares a stranger's file from being opened, and asking after closes the race.
	stale := func(path string) error {
		if target, _ := os.Readlink(path); target != "/memfd:"+name+" (deleted)" {
			return errors.New("its allocation is gone")
		}
		return nil
	}
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
	if err := stale(path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if err = stale(fmt.Sprintf("/proc/self/fd/%d", file.Fd())); err == nil {
		err = unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	}
	return mapFile(file, handle, err)
}

// mapFile closes file if its preparation has failed, or the mapping does.
func mapFile(file *os.File, handle string, err error) (*region, error) {
	r := &region{file: file, handle: handle}
	var stat unix.Stat_t
	if err == nil {
		err = unix.Fstat(int(file.Fd()), &stat)
	}
	if err == nil {
		r.bytes, err = unix.Mmap(int(file.Fd()), 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

func (r *region) mappedElsewhere() bool {
	return unix.Flock(int(r.file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

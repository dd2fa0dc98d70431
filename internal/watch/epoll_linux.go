package watch

import (
	"errors"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// batch is the number of descriptors that one system call can report.
const batch = 128

// native is an epoll instance that is itself waited on through Go's netpoller,
// so waiting occupies no thread.
type native struct {
	file *os.File
	done chan struct{}

	// Serialised by the caller.
	known  map[int]bool // added to the instance; true while a watch of each arrival stands
	events [batch]unix.EpollEvent

	mu sync.Mutex // held across each use of fd, so that close cannot race with one
	fd int        // -1 once closed
}

func newNative(ready func()) (*native, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// os.NewFile hands only non-blocking descriptors to the netpoller.
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	file := os.NewFile(uintptr(fd), "epoll")
	raw, err := file.SyscallConn()
	// NewFile hides a refusal by the netpoller; setting a deadline reveals it.
	if err = errors.Join(err, file.SetReadDeadline(time.Time{})); err != nil {
		file.Close()
		return nil, err
	}
	s := &native{file: file, fd: fd, done: make(chan struct{}), known: map[int]bool{}}

	// The netpoller is edge-triggered, and Read discards a pending edge on
	// entry. So there is one Read for the set's whole life, and it has begun
	// before the first watch.
	begun := make(chan struct{})
	go func() {
		defer close(s.done)
		first := true
		_ = raw.Read(func(uintptr) bool { // fails when the file is closed
			if first {
				first = false
				close(begun)
			} else {
				ready()
			}
			return false
		})
	}()
	<-begun
	return s, nil
}

func (s *native) watch(fd int, write bool) error {
	if write {
		return s.set(fd, unix.EPOLLONESHOT|unix.EPOLLOUT)
	}
	return s.set(fd, unix.EPOLLONESHOT)
}

func (s *native) watchEach(fd int) error { return s.set(fd, unix.EPOLLET) }

func (s *native) standing(fd int) bool { return s.known[fd] }

func (s *native) set(fd int, flags uint32) error {
	op := unix.EPOLL_CTL_ADD
	if _, ok := s.known[fd]; ok {
		op = unix.EPOLL_CTL_MOD
	}
	err := s.control(op, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP | flags, Fd: int32(fd)})
	if err == nil {
		s.known[fd] = flags&unix.EPOLLET != 0
	}
	return err
}

func (s *native) forget(fd int) {
	if _, ok := s.known[fd]; ok {
		delete(s.known, fd)
		_ = s.control(unix.EPOLL_CTL_DEL, fd, nil) // fails only if either is closed
	}
}

func (s *native) control(op, fd int, event *unix.EpollEvent) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd < 0 {
		return os.ErrClosed
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(s.fd, op, fd, event))
}

func (s *native) harvest(fired func(fd int)) {
	// The bound matters if fired watches again. The kernel reports in order of
	// arrival, and what such a watch adds makes an edge of its own.
	for range len(s.known)/batch + 1 {
		events := s.collect()
		for i := range events {
			fd := int(events[i].Fd)
			if _, ok := s.known[fd]; ok {
				if events[i].Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
					s.known[fd] = false
				}
				fired(fd)
			}
		}
		if len(events) < batch {
			return
		}
	}
}

// collect takes up to one batch. With a timeout of zero the call neither sleeps
// nor is interrupted, so the scheduler need not hear of it. The kernel writes
// within s.events, and only during the call.
func (s *native) collect() []unix.EpollEvent {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd < 0 {
		return nil
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(s.fd), uintptr(unsafe.Pointer(&s.events)), batch, 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return s.events[:n]
}

func (s *native) close() {
	s.mu.Lock()
	s.fd = -1
	s.mu.Unlock()
	s.file.Close()
	<-s.done
}

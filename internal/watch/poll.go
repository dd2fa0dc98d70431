package watch

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// retryAfter is the pause after poll failed for want of memory.
const retryAfter = time.Millisecond

// pollSet is the portable set. Its goroutine sits in poll(2) on a copy of the
// waiting list, and a pipe tells it to take a new copy.
type pollSet struct {
	done      chan struct{}
	closeOnce sync.Once
	pipe      [2]int

	// polled is harvest's copy of waiting, serialised by the caller. It has
	// the capacity for all of it.
	polled []unix.PollFd

	mu      sync.Mutex
	waiting []unix.PollFd
	index   map[int]int // descriptor to its place in waiting
	kicked  bool        // the pipe holds a byte
	token   [1]byte     // that byte, here so that it is not allocated
	closed  bool
}

func newPollSet(ready func()) (*pollSet, error) {
	s := &pollSet{done: make(chan struct{}), index: map[int]int{}}
	// Not every system has pipe2, so keep forks out until the flags are set.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := unix.Pipe(s.pipe[:]); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	unix.CloseOnExec(s.pipe[0])
	unix.CloseOnExec(s.pipe[1])
	go s.run(ready)
	return s, nil
}

func (s *pollSet) run(ready func()) {
	defer close(s.done)
	var fds []unix.PollFd
	for {
		if fds = s.snapshot(fds[:0]); fds == nil {
			return
		}
		n, err := unix.Poll(fds, -1)
		switch {
		case err == unix.EINTR:
		case err != nil:
			ready()
			time.Sleep(retryAfter)
		case n > 1 || fds[0].Revents == 0:
			ready()
		}
	}
}

// snapshot appends the pipe and the waiting list to fds, or returns nil once
// the set is closed.
func (s *pollSet) snapshot(fds []unix.PollFd) []unix.PollFd {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	if s.kicked {
		_, _ = unix.Read(s.pipe[0], s.token[:])
		s.kicked = false
	}
	fds = append(fds, unix.PollFd{Fd: int32(s.pipe[0]), Events: unix.POLLIN})
	return append(fds, s.waiting...)
}

// kick needs mu. The pipe holds one byte at most, so neither end ever blocks.
func (s *pollSet) kick() {
	if !s.kicked && !s.closed {
		_, err := unix.Write(s.pipe[1], s.token[:])
		s.kicked = err == nil
	}
}

func (s *pollSet) watch(fd int, write bool) error {
	// poll would report a bad descriptor as ready, or ignore it.
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	entry := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	if write {
		entry.Events |= unix.POLLOUT
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return os.ErrClosed
	}
	if i, ok := s.index[fd]; ok {
		s.waiting[i] = entry
	} else {
		s.index[fd] = len(s.waiting)
		s.waiting = append(s.waiting, entry)
		s.polled = slices.Grow(s.polled[:0], len(s.waiting))
	}
	s.kick()
	return nil
}

// poll has no edges, so every watch ends with its first report.
func (s *pollSet) watchEach(fd int) error { return s.watch(fd, false) }
func (s *pollSet) standing(int) bool      { return false }

func (s *pollSet) forget(fd int) { s.remove(fd) }

// remove reports whether fd was waiting. It kicks because a poll in progress
// keeps a socket open, even after its descriptor is closed.
func (s *pollSet) remove(fd int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, ok := s.index[fd]
	if !ok {
		return false
	}
	last := len(s.waiting) - 1
	s.waiting[i] = s.waiting[last]
	s.index[int(s.waiting[i].Fd)] = i
	s.waiting = s.waiting[:last]
	delete(s.index, fd)
	s.kick()
	return true
}

func (s *pollSet) harvest(fired func(fd int)) {
	s.mu.Lock()
	s.polled = append(s.polled[:0], s.waiting...)
	fds := s.polled
	s.mu.Unlock()
	if len(fds) == 0 {
		return
	}
	_, err := unix.Poll(fds, 0)
	for err == unix.EINTR {
		_, err = unix.Poll(fds, 0)
	}
	for _, p := range fds {
		if p.Revents != 0 && s.remove(int(p.Fd)) {
			fired(int(p.Fd))
		}
	}
}

func (s *pollSet) close() {
	s.closeOnce.Do(func() {
		s.mu.Lock()
		s.kick()
		s.closed, s.waiting, s.index = true, nil, nil
		s.mu.Unlock()
		<-s.done
		_ = unix.Close(s.pipe[0])
		_ = unix.Close(s.pipe[1])
	})
}

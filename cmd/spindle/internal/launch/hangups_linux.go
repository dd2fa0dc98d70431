package launch

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
)

// hangUps tells in which order connections ended. The goroutines that read them
// wake in any order, but epoll queues its events as they happen.
type hangUps struct {
	epoll   int
	clients map[int32]*client // by descriptor
}

func newHangUps() (*hangUps, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &hangUps{epoll, make(map[int32]*client)}, os.NewSyscallError("epoll_create1", err)
}

func (h *hangUps) watch(c *client) error {
	return jobwire.WithFD(c.socket, func(fd int) error {
		h.clients[int32(fd)] = c
		event := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(fd)}
		return os.NewSyscallError("epoll_ctl", unix.EpollCtl(h.epoll, unix.EPOLL_CTL_ADD, fd, &event))
	})
}

// forget is called before c is closed, as its descriptor will be used again.
func (h *hangUps) forget(c *client) {
	_ = jobwire.WithFD(c.socket, func(fd int) error { // it may never have been watched
		delete(h.clients, int32(fd))
		return unix.EpollCtl(h.epoll, unix.EPOLL_CTL_DEL, fd, nil)
	})
}

// take returns the connections that have ended since the last call, earliest first.
func (h *hangUps) take() []*client {
	var ended []*client
	var events [64]unix.EpollEvent
	for {
		n, _ := unix.EpollWait(h.epoll, events[:], 0) // without a wait, nothing interrupts it
		if n <= 0 {
			return ended
		}
		for _, event := range events[:n] {
			ended = append(ended, h.clients[event.Fd])
		}
	}
}

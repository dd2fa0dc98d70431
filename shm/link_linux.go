package shm

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/ring"
	"github.com/spindle-go/spindle/plugins"
)

type link struct {
	ring.Duplex
	segment []byte
	socket  int // the doorbell; not in Go's netpoller
	waker   plugins.Waker
	rings   [64]byte // where rings of the doorbell are read to
}

// newLink takes over segment and socket.
func newLink(segment []byte, socket int, dialer bool) *link {
	l := &link{segment: segment, socket: socket}
	l.Init(segment, !dialer, l.ring)
	return l
}

func (l *link) Start(w plugins.Waker) { l.waker = w }

var oneRing = []byte{1}

// ring needs no result: a full socket has been rung already, and a closed one
// is found by Arm. The peer may share the socket's flags, so every call on it
// says itself that it must not block.
func (l *link) ring() {
	_ = unix.Send(l.socket, oneRing, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
}

func (l *link) Arm(room bool) bool {
	if !l.waker.Watching() {
		if err := l.silence(); err != nil {
			l.Fail(err)
		} else if err := l.waker.Watch(l.socket, false); err != nil {
			l.Fail(fmt.Errorf("watch the doorbell: %w", err))
		}
	}
	return l.Duplex.Arm(room)
}

// silence takes past rings off the doorbell. One that it leaves only causes
// another wake-up.
func (l *link) silence() error {
	n, _, err := unix.Recvfrom(l.socket, l.rings[:], unix.MSG_DONTWAIT)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return nil
	case errors.Is(err, unix.ECONNRESET), err == nil && n == 0:
		return io.EOF
	}
	return err
}

// Trim gives the pages of the outgoing rings back to the kernel.
func (l *link) Trim() {
	if spare := l.Spare(); spare != nil {
		_ = unix.Madvise(spare, unix.MADV_REMOVE) // on failure they merely stay
	}
}

func (l *link) Close() error {
	return errors.Join(unix.Close(l.socket), unix.Munmap(l.segment))
}

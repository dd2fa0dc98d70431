package shm

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/rawio"
	"github.com/spindle-go/spindle/internal/ring"
	"github.com/spindle-go/spindle/plugins"
)

// armsPerSilence keeps the doorbell's socket far from full: each Arm brings two
// rings at most.
const armsPerSilence = 16

type link struct {
	ring.Duplex
	segment []byte
	socket  int // the doorbell; not in Go's netpoller
	waker   plugins.Waker
	arms    uint
	rings   [64]byte // where rings of the doorbell are read to
	oob     [24]byte // with room for a file
	files   files
	// sameUser is known after a meeting only. What the kernel says of any other doorbell
	// is about whoever made it.
	sameUser bool
}

// newLink takes over segment and socket.
func newLink(segment []byte, socket int, dialer bool) *link {
	l := &link{segment: segment, socket: socket}
	l.Init(segment, !dialer, l.ring)
	return l
}

// SameUser implements plugins.UserChecker.
func (l *link) SameUser() bool { return l.sameUser }

func (l *link) Start(w plugins.Waker) { l.waker = w }

var oneRing = []byte{1}

// ring needs no result: a full socket has been rung already, and a closed one
// is found by Arm.
func (l *link) ring() { _, _ = rawio.Send(l.socket, oneRing) }

func (l *link) Arm(room bool) bool {
	if l.arms++; l.arms%armsPerSilence == 0 || !l.waker.Watching() {
		if err := l.silence(); err != nil {
			l.Fail(err)
		} else if err := l.waker.WatchEach(l.socket); err != nil {
			l.Fail(fmt.Errorf("watch the doorbell: %w", err))
		}
	}
	return l.Duplex.Arm(room)
}

// silence takes past rings off the doorbell, and finds out whether the peer has
// hung up.
func (l *link) silence() error {
	switch n, errno := l.readSocket(); {
	case errno == 0 && n > 0, errno == unix.EAGAIN, errno == unix.EINTR:
		return nil
	case errno == 0, errno == unix.ECONNRESET:
		return io.EOF
	default:
		return fmt.Errorf("read the doorbell: %w", errno)
	}
}

// Trim gives the pages of the outgoing rings back to the kernel.
func (l *link) Trim() {
	if spare := l.Spare(); spare != nil {
		_ = unix.Madvise(spare, unix.MADV_REMOVE) // on failure they merely stay
	}
}

func (l *link) Close() error {
	for _, f := range l.files.kept {
		f.Close()
	}
	return errors.Join(unix.Close(l.socket), unix.Munmap(l.segment))
}

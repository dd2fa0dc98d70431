package memory

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// socketBuffer is how many unread bytes a socket holds before its peer's Write waits.
const socketBuffer = 64 << 10

// socket is one end of a buffered pipe.
type socket struct {
	local   addr
	peer    *socket
	changed *sync.Cond // one for the pair; its lock guards the fields below of both ends

	unread          bytes.Buffer
	readBy, writeBy time.Time
	writing         bool // a Write waits for room, and no other may cut in
	closed          bool
}

func newSockets(dialler, listener addr) (a, b *socket) {
	changed := sync.NewCond(&sync.Mutex{})
	a, b = &socket{local: dialler, changed: changed}, &socket{local: listener, changed: changed}
	a.peer, b.peer = b, a
	return a, b
}

func (s *socket) LocalAddr() net.Addr  { return s.local }
func (s *socket) RemoteAddr() net.Addr { return s.peer.local }

// await waits until ready holds. The deadline may change meanwhile.
func (s *socket) await(deadline *time.Time, ready func() bool) error {
	for {
		switch {
		case s.closed:
			return net.ErrClosed
		case !deadline.IsZero() && time.Until(*deadline) <= 0:
			return os.ErrDeadlineExceeded
		case ready():
			return nil
		case deadline.IsZero():
			s.changed.Wait()
		default:
			timer := time.AfterFunc(time.Until(*deadline), func() { broadcast(s.changed) })
			s.changed.Wait()
			timer.Stop()
		}
	}
}

func (s *socket) Read(b []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	err := s.await(&s.readBy, func() bool { return len(b) == 0 || s.unread.Len() > 0 || s.peer.closed })
	if err != nil {
		return 0, opError("read", s.peer.local, err)
	}
	if len(b) > 0 && s.unread.Len() == 0 {
		return 0, io.EOF
	}
	s.changed.Broadcast()
	return s.unread.Read(b)
}

func (s *socket) Write(b []byte) (n int, err error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	if err := s.await(&s.writeBy, func() bool { return !s.writing }); err != nil {
		return 0, opError("write", s.peer.local, err)
	}
	s.writing = true
	defer func() { s.writing = false }()
	defer s.changed.Broadcast()
	to := &s.peer.unread
	for n < len(b) {
		err := s.await(&s.writeBy, func() bool { return to.Len() < socketBuffer })
		if err == nil && s.peer.closed {
			err = unix.EPIPE
		}
		if err != nil {
			return n, opError("write", s.peer.local, err)
		}
		part := min(len(b)-n, socketBuffer-to.Len())
		to.Write(b[n:][:part])
		n += part
		s.changed.Broadcast()
	}
	return n, nil
}

// change applies f to a socket that is open, and lets every waiter look again.
func (s *socket) change(op string, f func()) error {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	if s.closed {
		return opError(op, s.peer.local, net.ErrClosed)
	}
	f()
	s.changed.Broadcast()
	return nil
}

func (s *socket) Close() error {
	return s.change("close", func() { s.closed, s.unread = true, bytes.Buffer{} })
}

func (s *socket) SetDeadline(t time.Time) error {
	return s.change("set", func() { s.readBy, s.writeBy = t, t })
}

func (s *socket) SetReadDeadline(t time.Time) error {
	return s.change("set", func() { s.readBy = t })
}

func (s *socket) SetWriteDeadline(t time.Time) error {
	return s.change("set", func() { s.writeBy = t })
}

package tcp

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/secure"
	"github.com/spindle-go/spindle/plugins"
)

type link struct {
	fd        int      // -1 once closed
	handshake net.Conn // the same socket as fd; nil from Start on
	sealed    *sealed  // nil unless the handshake's socket had TLS on it
	waker     plugins.Waker

	// sendErrno is why a write failed. The sending half sets it once, and Recv
	// reports it.
	sendErrno atomic.Uint32
	// heard is set by the receiving half when bytes arrive, and cleared by the
	// sending half. It is only a hint, for telling a dialogue from a burst.
	heard atomic.Bool

	_   cpu.CacheLinePad
	out sendHalf
	_   cpu.CacheLinePad
	in  recvHalf
}

var (
	_ plugins.Filler         = (*link)(nil)
	_ plugins.Trimmer        = (*link)(nil)
	_ plugins.SocketReturner = (*link)(nil)
)

func newLink(fd int, handshake net.Conn) *link {
	l := &link{fd: fd, handshake: handshake}
	l.out.turn = maxTurnBytes
	l.in.buf.mem = l.in.home[:]
	return l
}

func (l *link) Start(w plugins.Waker) {
	l.waker = w
	if conn, ok := l.handshake.(*secure.Conn); ok {
		l.sealed = seal(l.fd, conn)
	}
	// This takes the socket out of the netpoller, and fd keeps it open.
	l.handshake.Close()
	l.handshake = nil
	tune(l.fd)
}

func (l *link) Arm(room bool) bool {
	// Watching the socket would miss what waits to be decrypted.
	for l.sealed != nil && l.sealed.pending() && !l.in.ready() {
		l.read(l.in.missing())
	}
	if l.in.ready() || l.sendErrno.Load() != 0 || room && l.out.takeRoom() {
		return false
	}
	if err := l.waker.Watch(l.fd, room); err != nil {
		l.in.err = fmt.Errorf("tcp: %w", err)
		return false
	}
	return true
}

// Disarm leaves the watch in place: it fires once at most, which costs less
// than withdrawing it and asking again.
func (l *link) Disarm() {}

func (l *link) Trim() {
	l.out.held.shrink(nil)
	l.in.buf.shrink(l.in.home[:])
	l.in.frame.Data, l.in.wide = nil, false
}

func (l *link) Close() error {
	l.out.held.release()
	l.in.buf.release()
	l.in.frame.Data, l.in.err = nil, net.ErrClosed
	if l.sealed != nil {
		l.sealed.release()
	}
	if l.fd < 0 {
		return nil
	}
	err := unix.Close(l.fd)
	l.fd = -1
	return os.NewSyscallError("tcp: close", err)
}

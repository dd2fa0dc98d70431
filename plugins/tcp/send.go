package tcp

import (
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

type sendHalf struct {
	held    buffer // accepted bytes that the socket has yet to take
	blocked bool   // the socket refused them, or the link is broken
	refused bool   // Send has answered Full
	burst   burst
	turn    int // bytes that the next SendBulk takes at most
	scratch [headerBytes + inlineBytes]byte
}

func (l *link) Send(h plugins.Header, data []byte) plugins.Result {
	o, head := &l.out, newHeader(h, len(data), false)
	if o.blocked {
		return l.sendBlocked(head, data)
	}
	if o.burst.hold(l.heard.Load(), monotonic) && o.held.len()+head.size()+len(data) < coalesceBytes {
		o.hold(head, data)
		return plugins.Held
	}
	if l.write(head, data); o.blocked {
		return plugins.Held
	}
	return plugins.Sent
}

// sendBlocked is Send while the socket is full.
func (l *link) sendBlocked(head header, data []byte) plugins.Result {
	o := &l.out
	if o.held.len() >= holdBytes {
		l.Flush()
	}
	if o.held.len() >= holdBytes || l.sendErrno.Load() != 0 {
		o.refused = true
		return plugins.Full
	}
	o.hold(head, data)
	o.blocked = true
	return plugins.Held
}

// SendBulk commits to a frame's length before the socket says how much it
// takes, and must copy the rest. To keep that rare it writes only to a socket
// that calls itself writable, and shortens its turns when they do not fit.
func (l *link) SendBulk(h plugins.Header, data []byte) int {
	o := &l.out
	if o.blocked {
		l.Flush()
	}
	n := min(len(data), o.turn)
	if o.blocked || n >= minTurnBytes && !writable(l.fd) {
		o.refused = false
		return 0
	}
	l.write(newHeader(h, n, true), data[:n])
	if o.blocked {
		o.turn = max(o.turn/2, minTurnBytes)
	} else if n == o.turn {
		o.turn = min(o.turn+o.turn/64, maxTurnBytes)
	}
	return n
}

func (l *link) Flush() bool {
	o := &l.out
	if o.held.len() == 0 {
		return true
	}
	publish()
	if l.sealed == nil {
		o.held.take(l.written(send(l.fd, o.held.bytes())))
	} else {
		o.held.take(l.written(l.sealed.send([3][]byte{o.held.bytes()})))
	}
	l.settle()
	o.burst.flushed(monotonic())
	return o.held.len() == 0
}

func (o *sendHalf) hold(head header, data []byte) {
	b := o.held.extend(head.size() + len(data))
	head.put(b)
	copy(b[head.size():], data)
}

// write offers the socket what is held and then one frame, in one system call,
// and holds what it does not take.
func (l *link) write(head header, data []byte) {
	o := &l.out
	front := o.scratch[:head.size()]
	head.put(front)
	publish()
	var n int
	switch {
	case l.sealed != nil:
		n = l.written(l.sealed.send([3][]byte{o.held.bytes(), front, data}))
	case o.held.len() == 0 && len(data) <= inlineBytes:
		n = l.written(send(l.fd, append(front, data...)))
	default:
		n = l.written(sendv(l.fd, o.held.bytes(), front, data))
	}
	n -= len(o.held.take(min(n, o.held.len())))
	if n < head.size()+len(data) {
		front, data = front[min(n, head.size()):], data[max(n-head.size(), 0):]
		rest := o.held.extend(len(front) + len(data))
		copy(rest[copy(rest, front):], data)
	}
	l.settle()
	o.burst.wrote(monotonic())
}

// written returns the count of a write, and breaks the link if it failed.
func (l *link) written(n int, errno unix.Errno) int {
	if errno == 0 {
		return n
	}
	if !passing(errno) {
		l.sendErrno.Store(uint32(errno))
		l.waker.Wake()
	}
	return 0
}

// passing reports whether a write that failed so may be tried again.
func passing(errno unix.Errno) bool {
	return errno == unix.EAGAIN || errno == unix.EINTR || errno == unix.ENOBUFS
}

// settle follows every write.
func (l *link) settle() {
	o := &l.out
	o.blocked = o.held.len() > 0
	if l.sendErrno.Load() != 0 {
		o.held.release()
		o.blocked = true
	}
	if l.heard.Load() {
		l.heard.Store(false)
	}
}

// takeRoom reports, once, that a Flush has made room for the Send that was
// refused. The socket need not be writable for that.
func (o *sendHalf) takeRoom() bool {
	if !o.refused || o.held.len() >= holdBytes {
		return false
	}
	o.refused = false
	return true
}

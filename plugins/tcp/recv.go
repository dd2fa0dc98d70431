package tcp

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

// errHungUp is not io.EOF, which tells a user that the peer closed in order.
var errHungUp = errors.New("tcp: the peer closed the socket")

type recvHalf struct {
	buf      buffer
	frame    plugins.Frame // the last one returned
	bulk     bool          // frame is a piece of a bulk frame
	bulkLeft int           // bytes of that frame still to be returned
	// wide says that the last read got all it asked for, so the next should ask
	// for more; lean, that Fill has been called since, and should get the bytes.
	wide, lean bool
	err        error // final; reported once buf has nothing more to give
	home       [idleBytes]byte
}

func (l *link) Recv() (*plugins.Frame, error) {
	in := &l.in
	// It reads again only if its own buffer cut the last read short.
	for reads := 0; ; reads++ {
		missing := in.missing()
		switch {
		case missing == 0:
			return in.next()
		case in.err != nil:
			return nil, in.err
		case reads > 0 && !in.wide:
			return nil, nil
		}
		if !l.read(missing) && in.err == nil {
			return nil, nil
		}
	}
}

// missing is how many more bytes it takes, at least, for next to have an answer.
func (in *recvHalf) missing() int {
	have := in.buf.len()
	if in.bulkLeft > 0 {
		return max(1-have, 0)
	}
	if have < headerBytes {
		return headerBytes - have
	}
	switch h := parseHeader(in.buf.bytes()); {
	case !h.valid():
		if h == endMarker && have == headerBytes {
			return 1 // it is left for ReturnSocket, unless a byte follows
		}
		return 0
	case h.bulk:
		return max(h.size()+1-have, 0)
	default:
		return max(h.size()+h.length-have, 0)
	}
}

func (in *recvHalf) ready() bool { return in.err != nil || in.missing() == 0 }

// next takes a frame, or a piece of a bulk frame, from a buffer that has one.
func (in *recvHalf) next() (*plugins.Frame, error) {
	if in.bulkLeft == 0 {
		h := parseHeader(in.buf.bytes())
		if !h.valid() {
			// The header stays at the front, so nothing behind it is returned.
			return nil, h.violation()
		}
		in.buf.take(h.size())
		in.frame.Header, in.bulk = h.Header, h.bulk
		if !h.bulk {
			in.frame.Data = in.buf.take(h.length)
			return &in.frame, nil
		}
		in.bulkLeft = h.length
	}
	in.frame.Data = in.takeBulk(in.bulkLeft)
	return &in.frame, nil
}

// takeBulk takes up to limit buffered bytes of the current bulk frame.
func (in *recvHalf) takeBulk(limit int) []byte {
	n := min(limit, in.bulkLeft, in.buf.len())
	in.bulkLeft -= n
	return in.buf.take(n)
}

// read reads once, with space for the missing bytes at least, and
// reports whether any came.
func (l *link) read(missing int) bool {
	in := &l.in
	if in.wide && !in.lean {
		in.buf.resize(mediumBytes)
	} else if in.buf.head > 0 {
		in.buf.resize(0)
	}
	in.buf.reserve(missing)
	ahead := mediumBytes
	if in.lean {
		ahead = tailBytes
	}
	space := in.buf.space()
	space = space[:min(len(space), missing+ahead)]
	sendErrno := l.sendErrno.Load()
	var n int
	if l.sealed == nil {
		var errno unix.Errno
		n, errno = recv(l.fd, space)
		n = l.received(n, errno, unix.Errno(sendErrno))
	} else {
		n = l.decrypt(space, nil, unix.Errno(sendErrno))
	}
	in.buf.tail += n
	in.wide = n == len(space)
	in.lean = in.lean && n == 0
	return n > 0
}

// received returns the count of a read, and notes a failure. sendErrno is from
// before the read, so that an empty socket proves that every frame which
// arrived before the failed write has been read.
func (l *link) received(n int, errno, sendErrno unix.Errno) int {
	switch {
	case errno == 0 && n > 0:
		observe()
		if !l.heard.Load() {
			l.heard.Store(true)
		}
		return n
	case errno == unix.EINTR:
	case errno != 0 && errno != unix.EAGAIN:
		l.in.err = os.NewSyscallError("tcp: receive", errno)
	case sendErrno != 0:
		l.in.err = os.NewSyscallError("tcp: send", sendErrno)
	case errno == 0:
		l.in.err = errHungUp
	}
	return 0
}

// decrypt is a read and received, under TLS.
func (l *link) decrypt(a, b []byte, sendErrno unix.Errno) int {
	n, errno, failure := l.sealed.recv(a, b)
	if failure != nil {
		l.in.err = failure
		return 0
	}
	return l.received(n, errno, sendErrno)
}

// Fill reads once at most.
func (l *link) Fill(dst []byte) int {
	in := &l.in
	if !in.bulk {
		return 0
	}
	in.lean = true
	n := 0
	for n < len(dst) && in.continues() {
		if in.buf.len() == 0 {
			return n + l.readInto(dst[n:])
		}
		n += copy(dst[n:], in.takeBulk(len(dst)-n))
	}
	return n
}

// continues reports whether the next bytes belong to the last frame's header.
// It steps over the start of a further bulk frame that has the same.
func (in *recvHalf) continues() bool {
	if in.bulkLeft == 0 && in.buf.len() >= headerBytes {
		if h := parseHeader(in.buf.bytes()); h.bulk && h.valid() && h.Header == in.frame.Header && in.buf.len() >= h.size() {
			in.buf.take(h.size())
			in.bulkLeft = h.length
		}
	}
	return in.bulkLeft > 0
}

// readInto reads bytes of the current bulk frame into dst, and a little of what
// follows the frame into the buffer, which is empty.
func (l *link) readInto(dst []byte) int {
	in := &l.in
	if in.err != nil {
		return 0
	}
	var tail []byte
	if len(dst) >= in.bulkLeft {
		dst, tail = dst[:in.bulkLeft], in.buf.space()[:tailBytes]
	}
	sendErrno := l.sendErrno.Load()
	var n int
	if l.sealed == nil {
		var errno unix.Errno
		n, errno = recvv(l.fd, dst, tail)
		n = l.received(n, errno, unix.Errno(sendErrno))
	} else {
		n = l.decrypt(dst, tail, unix.Errno(sendErrno))
	}
	filled := min(n, len(dst))
	in.bulkLeft -= filled
	in.buf.tail += n - filled
	return filled
}

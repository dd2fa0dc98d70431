package sockpair

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

const (
	// A record is the payload's length, the header's Op and Arg, and the payload.
	prefix    = 4 + 4 + 8
	maxRecord = prefix + plugins.MaxFrame
	bulkTurn  = 64 << 10
)

// link needs no lock: its halves share only the socket.
type link struct {
	socket *os.File
	fd     int
	waker  plugins.Waker

	// The sending half. held is what the socket has yet to take of the record in out.
	out, held []byte

	// The receiving half. unread is the part of in that Recv has not returned.
	in, unread []byte
	frame      plugins.Frame
	err        error
}

// newLink owns socket from now on, also if it fails.
func newLink(socket *os.File) (plugins.Link, error) {
	fd := int(socket.Fd())
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return nil, errors.Join(errors.New("the peer's file is no stream socket"), socket.Close())
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(os.NewSyscallError("fcntl", err), socket.Close())
	}
	return &link{socket: socket, fd: fd, out: make([]byte, 0, maxRecord), in: make([]byte, maxRecord)}, nil
}

func (l *link) Start(w plugins.Waker) { l.waker = w }

func (l *link) Send(h plugins.Header, data []byte) plugins.Result {
	if !l.Flush() {
		return plugins.Full
	}
	record := binary.LittleEndian.AppendUint32(l.out, uint32(len(data)))
	record = binary.LittleEndian.AppendUint32(record, h.Op)
	record = binary.LittleEndian.AppendUint64(record, h.Arg)
	record = append(record, data...)
	if l.held = record; !l.Flush() {
		return plugins.Held
	}
	return plugins.Sent
}

func (l *link) SendBulk(h plugins.Header, data []byte) int {
	n := min(len(data), bulkTurn)
	if l.Send(h, data[:n]) == plugins.Full {
		return 0
	}
	return n
}

func (l *link) Flush() bool {
	for len(l.held) > 0 {
		switch n, err := unix.Write(l.fd, l.held); {
		case err == nil:
			l.held = l.held[n:]
		case errors.Is(err, unix.EAGAIN):
			return false
		default:
			// Only Recv may report this. It will, after what had arrived.
			_ = unix.Shutdown(l.fd, unix.SHUT_RDWR)
			l.held = nil
		}
	}
	return true
}

func (l *link) Recv() (*plugins.Frame, error) {
	if l.next() == nil && l.err == nil {
		l.read()
	}
	record := l.next()
	if record == nil {
		return nil, l.err
	}
	l.unread = l.unread[len(record):]
	l.frame.Op = binary.LittleEndian.Uint32(record[4:])
	l.frame.Arg = binary.LittleEndian.Uint64(record[8:])
	l.frame.Data = record[prefix:]
	return &l.frame, nil
}

// next returns the first unread record, or nil if it is not whole.
func (l *link) next() []byte {
	if len(l.unread) < prefix {
		return nil
	}
	size := binary.LittleEndian.Uint32(l.unread)
	if size > plugins.MaxFrame {
		l.unread, l.err = nil, fmt.Errorf("sockpair: the peer sent a frame of %d bytes", size)
		return nil
	}
	if end := prefix + int(size); end <= len(l.unread) {
		return l.unread[:end]
	}
	return nil
}

// read first moves the partial record to the front, where the largest one fits.
func (l *link) read() {
	kept := copy(l.in, l.unread)
	n, err := unix.Read(l.fd, l.in[kept:])
	l.unread = l.in[:kept+max(n, 0)]
	if n == 0 {
		l.err = io.EOF
	} else if err != nil && !errors.Is(err, unix.EAGAIN) {
		l.err = os.NewSyscallError("read", err)
	}
}

func (l *link) Arm(room bool) bool {
	// The descriptor does not show what has been read already.
	if l.next() != nil || l.err != nil {
		return false
	}
	l.err = l.waker.Watch(l.fd, room)
	return l.err == nil
}

// Disarm leaves the watch in place: a wake-up too many is harmless.
func (*link) Disarm() {}

func (l *link) Close() error { return l.socket.Close() }

package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/spindle-go/spindle"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// spinning is a TCP socket with no framing and no waiting: both sides know
// each message's size, and retry the system call until it is done.
type spinning struct{ fd int }

func (w *worker) spinOn(conn net.Conn) (channel, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil, fmt.Errorf("cannot spin on a %T", conn)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	// Only a duplicate is kept, so that no arrival wakes the runtime's poller.
	var s spinning
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.Dup(int(fd)) })
	w.cleanUp = append(w.cleanUp, func() error { return unix.Close(s.fd) })
	return &s, errors.Join(err, dupErr, conn.Close())
}

func (s *spinning) Send(_ context.Context, _ spindle.Tag, data []byte) error {
	return s.retry("sendto", host.SendNow, data)
}

func (s *spinning) Recv(_ context.Context, m spindle.Match, buf []byte) (spindle.Status, error) {
	return spindle.Status{Tag: m.Tag, N: len(buf), Len: len(buf)}, s.retry("recvfrom", host.RecvNow, buf)
}

func (s *spinning) retry(name string, call func(int, []byte) (int, unix.Errno), b []byte) error {
	for len(b) > 0 {
		switch n, errno := call(s.fd, b); {
		case errno == unix.EAGAIN || errno == unix.EINTR:
		case errno != 0:
			return os.NewSyscallError(name, errno)
		case n == 0:
			return io.ErrUnexpectedEOF
		default:
			b = b[n:]
		}
	}
	return nil
}

// copyFloor counts one copy as one message.
func copyFloor(w *worker) (job.Tally, error) {
	from, to := newPayload(w.Size), newPayload(w.Size)
	fill(from.data, 0)
	copy(to.data, from.data)
	if err := errors.Join(verify(to.data, w.Size, 0), w.ready()); err != nil {
		return nil, err
	}
	var seq uint64
	batch := max(1, (4<<20)/(w.Size+64))
	start := time.Now()
	for time.Since(start) < w.Duration {
		for range batch {
			seq++
			from.stamp(seq)
			if n := copy(to.data, from.data); !to.holds(n, seq) {
				return nil, wrong(seq, spindle.Status{N: n}, nil)
			}
		}
	}
	return job.Tally{job.Messages: float64(seq), job.Elapsed: float64(time.Since(start))}, nil
}

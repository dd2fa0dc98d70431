package worker

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// socketEndpoint makes the channels that need nothing but package net.
type socketEndpoint struct {
	w        *worker
	listener net.Listener
}

func (e *socketEndpoint) listen() (addr string, err error) {
	if e.listener, err = net.Listen(e.w.socketAddr()); err != nil {
		return "", err
	}
	e.w.cleanUp = append(e.w.cleanUp, e.listener.Close)
	return e.listener.Addr().String(), nil
}

func (e *socketEndpoint) accept() (channel, error) { return e.wrap(e.listener.Accept()) }

func (e *socketEndpoint) dial(addr string) (channel, error) {
	network, _ := e.w.socketAddr()
	return e.wrap(net.Dial(network, addr))
}

func (e *socketEndpoint) wrap(conn net.Conn, err error) (channel, error) {
	if err != nil {
		return nil, err
	}
	if e.w.Link == job.SpinningTCP {
		return e.w.spinOn(conn)
	}
	e.w.cleanUp = append(e.w.cleanUp, conn.Close)
	if e.w.Goroutines > 0 {
		return newMux(newFramed(conn), e.w.Goroutines, e.w.Size), nil
	}
	return newFramed(conn), nil
}

const (
	// headerSize holds a tag and a length.
	headerSize = 8 + 4
	// copyLimit is the size up to which a copy is cheaper than a second vector.
	copyLimit = 4 << 10
)

// framed is tagged messages on a socket, as one would write them in plain Go:
// one system call per send, and buffered reads. Messages are received in the
// order they were sent. One goroutine may send while another receives.
type framed struct {
	conn   net.Conn
	reader *bufio.Reader
	out    []byte
	header [headerSize]byte
}

func newFramed(conn net.Conn) *framed {
	return &framed{conn: conn, reader: bufio.NewReaderSize(conn, 16<<10)}
}

func (f *framed) Send(_ context.Context, tag spindle.Tag, data []byte) error {
	f.out = le.AppendUint32(le.AppendUint64(f.out[:0], uint64(tag)), uint32(len(data)))
	if len(data) > copyLimit {
		_, err := (&net.Buffers{f.out, data}).WriteTo(f.conn)
		return err
	}
	f.out = append(f.out, data...)
	_, err := f.conn.Write(f.out)
	return err
}

func (f *framed) Recv(_ context.Context, m spindle.Match, buf []byte) (spindle.Status, error) {
	st, err := f.next(buf)
	if err == nil && st.Tag != m.Tag {
		err = fmt.Errorf("got tag %d while waiting for %d", st.Tag, m.Tag)
	}
	return st, err
}

func (f *framed) next(buf []byte) (spindle.Status, error) {
	if _, err := io.ReadFull(f.reader, f.header[:]); err != nil {
		return spindle.Status{}, err
	}
	tag, n := spindle.Tag(le.Uint64(f.header[:])), int(le.Uint32(f.header[8:]))
	if n > len(buf) {
		return spindle.Status{}, fmt.Errorf("got %d bytes for a buffer of %d", n, len(buf))
	}
	_, err := io.ReadFull(f.reader, buf[:n])
	return spindle.Status{Tag: tag, N: n, Len: n}, err
}

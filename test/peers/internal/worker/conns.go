package worker

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/spindle-go/spindle"
)

// socketBuffer is what a tuned socket asks for. The kernel may grant less.
const socketBuffer = 4 << 20

// connEndpoint makes net.Conns, of Spindle's or of the kernel's.
type connEndpoint struct {
	w         *worker
	netListen func() (net.Listener, error)
	netDial   func(addr string) (net.Conn, error)
	listener  net.Listener
}

func (w *worker) openConns() (*connEndpoint, error) {
	if w.onSpindle() {
		return w.openStreams()
	}
	network, listenAt := w.socketAddr()
	return &connEndpoint{
		w:         w,
		netListen: func() (net.Listener, error) { return net.Listen(network, listenAt) },
		netDial:   func(addr string) (net.Conn, error) { return net.Dial(network, addr) },
	}, nil
}

func (e *connEndpoint) listen() (addr string, err error) {
	if e.listener, err = e.netListen(); err != nil {
		return "", err
	}
	e.w.cleanUp = append(e.w.cleanUp, e.listener.Close)
	return e.listener.Addr().String(), nil
}

func (e *connEndpoint) accept() (channel, error) { return e.wrap(e.listener.Accept()) }

func (e *connEndpoint) dial(addr string) (channel, error) { return e.wrap(e.netDial(addr)) }

func (e *connEndpoint) wrap(conn net.Conn, err error) (channel, error) {
	if err != nil {
		return nil, err
	}
	e.w.cleanUp = append(e.w.cleanUp, conn.Close)
	if socket, ok := conn.(buffered); ok && e.w.Tuned {
		err = errors.Join(socket.SetReadBuffer(socketBuffer), socket.SetWriteBuffer(socketBuffer))
	}
	return bare{conn}, err
}

type buffered interface {
	SetReadBuffer(bytes int) error
	SetWriteBuffer(bytes int) error
}

// bare is a channel without framing, for loops in which the receiver knows
// what comes next and how long it is.
type bare struct{ conn net.Conn }

func (b bare) Send(_ context.Context, _ spindle.Tag, data []byte) error {
	_, err := b.conn.Write(data)
	return err
}

func (b bare) Recv(_ context.Context, m spindle.Match, buf []byte) (spindle.Status, error) {
	n, err := io.ReadFull(b.conn, buf)
	return spindle.Status{Tag: m.Tag, N: n, Len: n}, err
}

// connCalls gives each caller a net.Conn, with a goroutine at its other end.
func connCalls(w *worker) (call, error) {
	e, err := w.openConns()
	if err != nil {
		return nil, err
	}
	channels, err := w.connect(e, 1, w.Goroutines)
	if err != nil {
		return nil, err
	}
	if w.rank == 1 {
		for _, ch := range channels {
			go func() { w.fail(w.echoOn(ch)) }()
		}
		return nil, nil
	}
	return func(caller int, request, room []byte) ([]byte, error) {
		if err := channels[caller].Send(w.ctx, tagData, request); err != nil {
			return nil, err
		}
		_, err := channels[caller].Recv(w.ctx, spindle.Match{Tag: tagData}, room)
		return room, err
	}, nil
}

// echoOn returns what ended the channel.
func (w *worker) echoOn(ch channel) (err error) {
	for data := newPayload(w.Size).data; err == nil; {
		if _, err = ch.Recv(w.ctx, spindle.Match{Tag: tagData}, data); err == nil {
			err = ch.Send(w.ctx, tagData, data)
		}
	}
	return err
}

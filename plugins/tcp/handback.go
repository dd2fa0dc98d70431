package tcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// ReturnSocket sends an end marker behind what is held, and reads up to the
// peer's. From here on nothing is read ahead. What Recv has read ahead cannot
// pass the peer's marker, because the peer writes no more until it has ours.
func (l *link) ReturnSocket(ctx context.Context) (net.Conn, error) {
	defer func() { _ = l.Close() }() // the socket has another descriptor by then, or is lost anyway
	sock, err := l.reopen()
	if err != nil {
		return nil, fmt.Errorf("tcp: return the socket: %w", err)
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = sock.SetDeadline(time.Unix(1, 0)) // fails only on a closed socket
		close(interrupted)
	})
	err = l.exchangeMarkers(sock)
	if !stop() {
		<-interrupted
		if _ = sock.SetDeadline(time.Time{}); err != nil {
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		sock.Close()
		return nil, fmt.Errorf("tcp: return the socket: %w", err)
	}
	return sock, nil
}

// reopen puts the socket back into Go's netpoller, and under TLS if it had that.
func (l *link) reopen() (net.Conn, error) {
	if l.in.err != nil {
		return nil, l.in.err
	}
	if l.sendErrno.Load() != 0 {
		return nil, errHungUp
	}
	file := os.NewFile(uintptr(l.fd), "the link's socket")
	l.fd = -1
	defer file.Close()
	sock, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if tcp, ok := sock.(*net.TCPConn); ok {
		_ = tcp.SetKeepAlive(false) // FileConn has turned it on, and only PeerTimeout judges silence
	}
	s := l.sealed
	if s == nil {
		return sock, nil
	}
	if s.owed {
		l.out.held.take(1)
	}
	return s.session.Attach(sock, bytes.Clone(s.unread.bytes()), bytes.Clone(s.unsent.bytes())), nil
}

// exchangeMarkers reads and writes at once, since both sockets may be full. It
// returns the first failure, which also ends the other direction.
func (l *link) exchangeMarkers(sock net.Conn) error {
	l.out.hold(endMarker, nil)
	results := make(chan error, 2)
	report := func(err error) {
		if results <- err; err != nil {
			sock.Close()
		}
	}
	go func() {
		_, err := sock.Write(l.out.held.bytes())
		report(err)
	}()
	report(l.in.discardToMarker(sock))
	first, second := <-results, <-results
	if first == nil {
		first = second
	}
	if errors.Is(first, io.EOF) || errors.Is(first, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	return first
}

func (in *recvHalf) discardToMarker(sock net.Conn) error {
	buffered := bytes.NewReader(in.buf.bytes())
	stream := io.MultiReader(buffered, sock)
	raw := make([]byte, headerBytes)
	for rest := in.bulkLeft; ; {
		if _, err := io.CopyN(io.Discard, stream, int64(rest)); err != nil {
			return err
		}
		if _, err := io.ReadFull(stream, raw); err != nil {
			return err
		}
		switch h := parseHeader(raw); {
		case h == endMarker && buffered.Len() == 0:
			return nil
		case !h.valid():
			return h.violation()
		default:
			rest = h.size() - headerBytes + h.length
		}
	}
}

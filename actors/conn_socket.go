package actors

import (
	"errors"
	"io"
	"net"
	"time"
)

// These are all that is written on the handshake's socket outside a handshake.
const (
	// resumeByte is sent once by each side to end a suspension.
	resumeByte = 'R'
	// abortByte tells a peer with Reconnect not to wait.
	abortByte = 'A'
)

var errAbortedThere = errors.New("it has aborted the connection")

// writeByte does not wait, since the socket is empty. A failure is the reader's
// to find.
func (a *connActor) writeByte(b byte) {
	_ = a.sock.SetWriteDeadline(time.Now().Add(a.node.opts.Settings.HandshakeTimeout))
	_, _ = a.sock.Write([]byte{b})
	_ = a.sock.SetWriteDeadline(time.Time{})
}

// socketReader waits for such a byte on a socket that carries no frames. That is
// also how a connection whose link has no socket learns that the peer died.
type socketReader struct {
	done chan struct{}
	err  error // written before done is closed; nil if resumeByte came
}

func (a *connActor) readSocket() {
	r := &socketReader{done: make(chan struct{})}
	a.reader = r
	go func(sock net.Conn) {
		defer a.conn.mailbox.tell(socketSpoke{r})
		defer close(r.done)
		var b [1]byte
		switch _, r.err = io.ReadFull(sock, b[:]); {
		case errors.Is(r.err, io.EOF):
			r.err = errors.New("it has exited or aborted the connection")
		case r.err == nil && b[0] == abortByte:
			r.err = errAbortedThere
		case r.err == nil && b[0] != resumeByte:
			r.err = errors.New("it wrote to the handshake's socket after the handshake")
		}
	}(a.sock)
}

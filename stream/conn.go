package stream

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

// Conn is one stream. [Dial], [DialOn] and a listener's Accept return it as a
// [net.Conn]. Its methods are safe from many goroutines, and their errors, other
// than io.EOF, are of type [*net.OpError]. Those of a nil or zero Conn fail.
type Conn struct {
	session *session
	id      streamID
	chunk   int
	closed  atomic.Bool
	in      reader
	out     writer
}

var _ net.Conn = (*Conn)(nil)

func newConn(s *session, id streamID, chunk int) *Conn {
	c := &Conn{session: s, id: id, chunk: chunk}
	c.in.window, c.in.allowed = firstWindowBytes, firstWindowBytes
	c.out.credit.Store(firstWindowBytes)
	return c
}

func (c *Conn) unset() bool { return c == nil || c.session == nil }

// Close ends the stream, and fails blocked and later calls with [net.ErrClosed].
// It does not wait for the peer. What was written still arrives, followed by
// io.EOF, even if the node is closed next. What was not read is discarded, and the
// peer's writes fail.
func (c *Conn) Close() error {
	if c.unset() {
		return errNoStream
	}
	return c.opError("close", c.close(kindClose, nil))
}

// close ends the stream with the given last message, unless one has gone.
func (c *Conn) close(last kind, body []byte) error {
	if c.closed.Swap(true) {
		return net.ErrClosed
	}
	c.in.gate.shut(net.ErrClosed)
	c.out.gate.shut(net.ErrClosed)
	c.session.tell(c.id.tag(kindStop), nil)
	ended := c.endWrites(last, body)
	go func() {
		<-ended
		c.session.release()
		c.drain()
		c.session.remove(c)
	}()
	awaitBriefly(ended)
	return nil
}

// CloseWrite ends this side's writing: the peer reads what was written and then
// io.EOF, and can still write. Blocked and later writes fail.
func (c *Conn) CloseWrite() error {
	if c.unset() {
		return errNoStream
	}
	if c.closed.Load() {
		return c.opError("close", net.ErrClosed)
	}
	c.out.gate.shut(errWriteClosed)
	awaitBriefly(c.endWrites(kindEnd, nil))
	return nil
}

// awaitBriefly waits for an interrupted Write to leave. That is at once, unless a
// silent peer has part of its message.
func awaitBriefly(ended <-chan struct{}) {
	const patience = 250 * time.Millisecond
	select {
	case <-ended:
	case <-time.After(patience):
	}
}

// SetDeadline sets both the read and the write deadline.
func (c *Conn) SetDeadline(t time.Time) error {
	if c.unset() {
		return errNoStream
	}
	c.in.gate.setDeadline(t)
	return c.SetWriteDeadline(t)
}

// SetReadDeadline sets the time from which reads, a blocked one too, fail with
// [os.ErrDeadlineExceeded]. The zero time means never.
func (c *Conn) SetReadDeadline(t time.Time) error {
	if c.unset() {
		return errNoStream
	}
	return c.setDeadline(&c.in.gate, t)
}

// SetWriteDeadline is SetReadDeadline for writes. The stream stays usable after a
// timeout.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	if c.unset() {
		return errNoStream
	}
	return c.setDeadline(&c.out.gate, t)
}

func (c *Conn) setDeadline(g *gate, t time.Time) error {
	if c.closed.Load() {
		return c.opError("set", net.ErrClosed)
	}
	g.setDeadline(t)
	return nil
}

// LocalAddr is [spindle.Conn.LocalAddr] of the connection that carries the stream.
func (c *Conn) LocalAddr() net.Addr {
	if c.unset() {
		return nil
	}
	return address(c.session.lane.LocalAddr())
}

// RemoteAddr is [spindle.Conn.RemoteAddr] of that connection, so its streams all
// have the same.
func (c *Conn) RemoteAddr() net.Addr {
	if c.unset() {
		return nil
	}
	return address(c.session.lane.RemoteAddr())
}

// PeerIdentity says what is proven about the other end.
func (c *Conn) PeerIdentity() spindle.Identity {
	if c.unset() {
		return spindle.Identity{UID: -1, GID: -1, PID: -1}
	}
	return c.session.lane.PeerIdentity()
}

// Carrier returns the connection that carries the stream, in the default space.
// Other streams may share it. One that [Dial] has made is closed soon after its
// last stream.
func (c *Conn) Carrier() *spindle.Conn {
	if c.unset() {
		return nil
	}
	return c.session.hub.node.Space("").On(c.session.lane)
}

func (c *Conn) opError(op string, err error) error {
	if err == nil {
		return nil
	}
	if c.closed.Load() {
		err = net.ErrClosed
	}
	return &net.OpError{Op: op, Net: network, Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

const network = "spindle"

// address is a Spindle address as a net.Addr.
type address string

func (address) Network() string  { return network }
func (a address) String() string { return string(a) }

package secure

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
)

// Conn is a socket with TLS on it. It reads no record ahead of the one that it
// is asked for. It has no SyscallConn, so a plugin that knows nothing of it
// cannot write past the encryption by mistake.
//
// Close sends no alert, and so never waits. Nothing is lost by that: only a
// frame can end a connection in order.
type Conn struct {
	socket
	tls      *tls.Conn
	carrier  *carrier
	detached atomic.Bool
}

// socket lends Conn its addresses, deadlines and Close.
type socket interface{ net.Conn }

// Rejection is a handshake that failed on what a side said, not on the socket.
// Its text may hold the peer's.
type Rejection struct {
	// Err is what crypto/tls reported.
	Err error
	// ByPeer says that the peer turned us away.
	ByPeer bool
}

func (r *Rejection) Error() string { return r.Err.Error() }

// accepted is the listener's first byte under TLS. Without it a dialler would
// not know yet whether its certificate has passed.
const accepted = 1

// Handshake authenticates both ends of sock, and honours its deadlines. host is
// the name that a dialler expects, if Config.TLS has none. Both sides must give
// the same protocol, which TLS then vouches for.
func (c *Config) Handshake(sock net.Conn, dialer bool, host, protocol string) (*Conn, error) {
	conn := &Conn{socket: sock, carrier: &carrier{Conn: sock, records: sock}}
	switch {
	case dialer:
		conn.tls = tls.Client(conn.carrier, c.forDial(host, protocol))
	case c.cannotListen != nil:
		// The dialler gets an alert, not a silent end.
		conn.tls = tls.Server(conn.carrier, &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, c.cannotListen },
		})
	default:
		conn.tls = tls.Server(conn.carrier, c.forAccept(protocol))
	}
	err := conn.confirm(dialer, protocol)
	if err == nil {
		return conn, nil
	}
	op, isOp := errors.AsType[*net.OpError](err)
	byPeer := isOp && op.Op == "remote error"
	if failure := conn.carrier.readErr; failure != nil && !byPeer {
		return nil, failure
	}
	if failure := conn.carrier.writeErr; failure != nil && errors.Is(err, failure) {
		return nil, failure
	}
	return nil, &Rejection{Err: err, ByPeer: byPeer}
}

func (c *Conn) confirm(dialer bool, protocol string) error {
	if err := c.tls.Handshake(); err != nil {
		return err
	}
	if c.tls.ConnectionState().NegotiatedProtocol != protocol {
		return errors.New("the peer speaks another protocol under TLS")
	}
	word := []byte{accepted}
	if !dialer {
		_, err := c.Write(word)
		return err
	}
	_, err := io.ReadFull(c, word)
	if err == nil && word[0] != accepted {
		err = errors.New("the peer did not confirm the TLS handshake")
	}
	return err
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.detached.Load() {
		return 0, net.ErrClosed
	}
	return c.tls.Read(p)
}

func (c *Conn) Write(p []byte) (int, error) {
	if c.detached.Load() {
		return 0, net.ErrClosed
	}
	return c.tls.Write(p)
}

// Socket returns what lies under the encryption.
func (c *Conn) Socket() net.Conn { return c.socket }

// Route makes the records go through via, which must lead to the same socket,
// until undo is called. Nobody may be reading or writing at either moment.
func (c *Conn) Route(via io.ReadWriter) (undo func()) {
	before := c.carrier.records
	c.carrier.records = via
	return func() { c.carrier.records = before }
}

// Detach ends the use of c, but for Close, and returns its TLS session. The
// session's records go through via, which never blocks: with nothing to read it
// returns a net.Error that is Temporary, and it takes each write whole.
func (c *Conn) Detach(via io.ReadWriter) *Session {
	c.detached.Store(true)
	c.carrier.records, c.carrier.eager = via, true
	return &Session{c.tls, c.carrier}
}

// Session is TLS without a socket. One goroutine may read while another writes.
type Session struct {
	tls     *tls.Conn
	carrier *carrier
}

// Read decrypts one record at most. If it leaves room in p, it keeps no
// decrypted byte back.
func (s *Session) Read(p []byte) (int, error) { return s.tls.Read(p) }

// Write encrypts p.
func (s *Session) Write(p []byte) (int, error) { return s.tls.Write(p) }

// Attach ends the use of s, and continues it on sock. unread are bytes that have
// left sock but not reached s, and unsent ones that have left s but not reached
// sock: they go with the next write. Both are kept.
func (s *Session) Attach(sock net.Conn, unread, unsent []byte) *Conn {
	k := s.carrier
	k.Conn, k.records, k.eager, k.unread, k.unsent = sock, sock, false, unread, unsent
	return &Conn{socket: sock, tls: s.tls, carrier: k}
}

package spindle

import (
	"context"

	"github.com/spindle-go/spindle/actors"
)

// Listener takes connections at one address. Its methods are safe from many
// goroutines.
type Listener struct{ control *actors.Listener }

// Listen takes connections at addr: host:port (port 0 picks one), unix:/path,
// unix:@name on Linux, or NAME://place for a plugin that has places of its own.
// An address that other hosts could reach, ":0" included, fails with
// ErrUnauthorized unless Config.Key, TLS or Insecure is set.
//
// A socket file that no process has open, as a crash leaves it, is replaced.
// Any other file at the path is left alone, and Listen fails with EADDRINUSE.
func (n *Node) Listen(addr string) (*Listener, error) {
	l, err := n.control.Listen(addr)
	if err != nil {
		return nil, err
	}
	return &Listener{l}, nil
}

// Prepare is for code that sets up [Node.System] in ways that are safe only while
// it has no actor, such as giving it an address. It calls f at a time when the
// node has spawned none, and fails with ErrStarted after the node's first
// Listen, Dial or Declare. f must not call those, nor close the node.
//
// Unless addr is empty, Prepare is also that first Listen: f is given the
// listener's Addr before a connection is taken. With an empty addr, f is given ""
// and the listener is nil. An error from f is returned, and leaves no listener.
func (n *Node) Prepare(addr string, f func(addr string) error) (*Listener, error) {
	l, err := n.control.Prepare(addr, f)
	if l == nil {
		return nil, err
	}
	return &Listener{l}, nil
}

// Took reports whether c came to this listener, accepted or not. That stays so
// after either is closed.
func (l *Listener) Took(c *Conn) bool { return l.control.Took(c.control()) }

// Accept returns the oldest connection not yet accepted that is open or has
// unread messages. It is optional: without it, connections deliver to the node's
// receives and handlers, and free themselves once ended and drained. Once the
// listener is closed it fails with ErrClosed.
func (l *Listener) Accept(ctx context.Context) (*Conn, error) {
	return wrapConn(l.control.Accept(ctx))
}

// Addr is what a peer passes to Dial. For a listener on 0.0.0.0 or [::] it holds
// one of this host's addresses, chosen when Listen was called: see
// Config.Networks and Config.Advertise.
func (l *Listener) Addr() string { return l.control.Addr() }

// LocalAddr is what the listener is bound to. It differs from Addr for a
// wildcard or an advertised address.
func (l *Listener) LocalAddr() string { return l.control.LocalAddr() }

// Pause stops taking connections, but keeps the address. A dial made meanwhile
// waits for Resume, as long as its context and HandshakeTimeout allow; so does
// the healing of a broken link. Handshakes under way finish, and connections
// and Accept go on. It is idempotent, and fails with ErrClosed after Close.
func (l *Listener) Pause() error { return l.control.Pause() }

// Resume takes connections again, first those that have waited. It is
// idempotent, and fails with ErrClosed after Close.
func (l *Listener) Resume() error { return l.control.Resume() }

// Close gives up the address, removes a unix:/path file and ends unfinished
// handshakes. Connections live on, accepted or not. It is idempotent.
func (l *Listener) Close() error { return l.control.Close() }

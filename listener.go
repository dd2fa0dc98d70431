package spindle

import (
	"context"

	"github.com/spindle-go/spindle/actors"
)

// Listener takes connections at one address. Its methods are safe from many
// goroutines.
type Listener struct{ control *actors.Listener }

// Listen takes connections at addr: host:port (port 0 picks one), unix:/path or,
// on Linux, unix:@name. An address that other hosts could reach, ":0" included,
// fails with ErrUnauthorized unless Config.Insecure is set.
func (n *Node) Listen(addr string) (*Listener, error) {
	l, err := n.control.Listen(addr)
	if err != nil {
		return nil, err
	}
	return &Listener{l}, nil
}

// Accept returns the oldest connection not yet accepted that is open or has
// unread messages. It is optional: without it, connections deliver to the node's
// receives and handlers, and free themselves once ended and drained. Once the
// listener is closed it fails with ErrClosed.
func (l *Listener) Accept(ctx context.Context) (*Conn, error) {
	return wrapConn(l.control.Accept(ctx))
}

// Addr is what a peer passes to Dial.
func (l *Listener) Addr() string { return l.control.Addr() }

// Close gives up the address, removes a unix:/path file and ends unfinished
// handshakes. Connections live on, accepted or not. It is idempotent.
func (l *Listener) Close() error { return l.control.Close() }

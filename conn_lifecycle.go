package spindle

import (
	"context"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle/actors"
	"github.com/spindle-go/spindle/internal/engine"
)

func wrapConn(c *actors.Conn, err error) (*Conn, error) {
	if err != nil {
		return nil, err
	}
	return (*Conn)(c.Engine().Lane()), nil
}

func (c *Conn) control() *actors.Conn { return (*engine.Lane)(c).Conn().Owner().(*actors.Conn) }

// Close ends the connection, in all spaces, and loses nothing that Send has
// accepted: nil says that all of it reached the peer. Posted receives, and sends
// that have not begun, fail with ErrClosed, and unread messages are discarded.
// The peer receives what is queued, then io.EOF.
//
// Close returns ErrPeerLost if the peer was lost, or if Config.CloseTimeout
// passes without payload progress. It returns nil if the peer has closed, and is
// idempotent. It blocks, so a handler must not call it.
func (c *Conn) Close() error { return c.Shutdown(context.Background()) }

// Shutdown is Close, but when ctx ends it aborts the connection and returns
// ctx's error.
func (c *Conn) Shutdown(ctx context.Context) error { return c.control().Shutdown(ctx) }

// Abort ends the connection at once, whatever is on its way. Calls on it return
// ErrClosed from then on, and the peer's return ErrPeerLost.
func (c *Conn) Abort() { c.control().Abort() }

// Done returns a channel that is closed when the connection has ended, in
// whichever way. Messages may still wait to be received.
func (c *Conn) Done() <-chan struct{} { return c.control().Done() }

// Plugin names the plugin that carries the connection: "shm", "tcp", ... It is
// empty while a connection that is declared, suspended or healing has no link.
func (c *Conn) Plugin() string { return c.control().Info().Plugin }

// Reconnects counts the times that a broken link has healed under Config.Reconnect.
func (c *Conn) Reconnects() int { return c.control().Reconnects() }

// String names the peer, the plugin and the space, for logs.
func (c *Conn) String() string {
	text := fmt.Sprintf("connection to %q", c.PeerName())
	if plugin := c.Plugin(); plugin != "" {
		text += " over " + plugin
	}
	if space := c.lane().Space().Name(); space != "" {
		text += fmt.Sprintf(" in space %q", space)
	}
	return text
}

// PID is the connection's actor in [Node.System]. It stops when the connection
// ends, so watching it gives actor.Terminated. Stopping it aborts the connection.
func (c *Conn) PID() *actor.PID { return c.control().PID() }

// PeerName is what the other node calls itself: up to 255 bytes of its choosing,
// so quote it where it is shown.
func (c *Conn) PeerName() string { return c.control().Info().PeerName }

// LocalAddr is this end of the socket where the nodes met, whichever plugin
// carries the messages. The dialler's end of a Unix socket is just "unix:".
func (c *Conn) LocalAddr() string { return c.control().Info().LocalAddr }

// RemoteAddr is the other end of the socket that LocalAddr describes.
func (c *Conn) RemoteAddr() string { return c.control().Info().RemoteAddr }

// PassedOver says why a connection did not get a plugin.
type PassedOver struct{ Plugin, Reason string }

// PassedOver lists each known plugin that this node ranks above the
// connection's, best first, with those that it does not allow placed by priority.
func (c *Conn) PassedOver() []PassedOver {
	var list []PassedOver
	for _, p := range c.control().Info().PassedOver {
		list = append(list, PassedOver(p))
	}
	return list
}

package actors

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle/internal/address"
	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/handshake"
)

// Conn is the handle on a connection's actor, and the engine's Owner of the
// connection. It outlives the actor.
type Conn struct {
	node    *Node
	mailbox mailbox
	// place is its entry in a listener's backlog; nil if it was dialled.
	place *place
	// failure is the panic that the actor is being stopped for.
	failure atomic.Pointer[error]

	// The actor writes these before anyone else is given the connection.
	engine *engine.Conn
	info   Info

	// Ended writes cause, then closes ended.
	cause error
	ended chan struct{}
	// released is closed when link and socket are.
	released chan struct{}
}

// Info is what the handshake settled.
type Info struct {
	Plugin, PeerName      string
	LocalAddr, RemoteAddr string
	PassedOver            []handshake.PassedOver
}

func newConn(n *Node) *Conn {
	return &Conn{node: n, ended: make(chan struct{}), released: make(chan struct{})}
}

// Dial connects to addr.
func (n *Node) Dial(ctx context.Context, addr string) (*Conn, error) {
	return n.dial(ctx, addr, nil)
}

// DialPeer connects to addr if the node there has the given name.
func (n *Node) DialPeer(ctx context.Context, addr, name string) (*Conn, error) {
	return n.dial(ctx, addr, &name)
}

func (n *Node) dial(ctx context.Context, addr string, name *string) (*Conn, error) {
	target, err := address.Parse(addr)
	if err != nil {
		return nil, fmt.Errorf("spindle: dial: %w", err)
	}
	fail := func(err error) (*Conn, error) { return nil, fmt.Errorf("spindle: dial %s: %w", addr, err) }
	if err := ctx.Err(); err != nil {
		return fail(err)
	}
	d := &dialing{target: target, done: make(chan error, 1)}
	if name != nil {
		if d.want = *name; d.want == "" {
			return fail(errNoName)
		}
	}
	a := newConnActor(n.life, n, d)
	if !n.spawn(a.conn, a) {
		return fail(errNodeClosed)
	}
	// The actor always answers, and has released everything if that is an error.
	defer context.AfterFunc(ctx, func() { a.interrupt(ctx.Err()) })()
	if err := <-d.done; err != nil {
		return fail(err)
	}
	return a.conn, nil
}

func (c *Conn) box() *mailbox { return &c.mailbox }
func (c *Conn) name() string  { return "conn" }

// Engine returns the connection's data plane.
func (c *Conn) Engine() *engine.Conn { return c.engine }

// Info returns what the handshake settled. Its slice is shared.
func (c *Conn) Info() Info { return c.info }

// PID is the connection's actor, which stops when the connection ends.
func (c *Conn) PID() *actor.PID { return c.mailbox.pid }

// Shutdown closes the connection in order. When ctx ends first, it aborts the
// connection and returns ctx's error.
func (c *Conn) Shutdown(ctx context.Context) error {
	c.engine.BeginClose()
	c.mailbox.tell(closeOrderly{})
	select {
	case <-c.released:
	case <-ctx.Done():
		if !isClosed(c.ended) {
			c.Abort()
			awaitBriefly(c.released)
			return ctx.Err()
		}
		awaitBriefly(c.released)
	}
	return c.engine.Result()
}

// Abort ends the connection before it returns. The actor then closes the link.
func (c *Conn) Abort() { c.engine.Abort(errAborted) }

// Ended implements engine.Owner.
func (c *Conn) Ended(cause error) {
	c.cause = cause
	close(c.ended)
	c.mailbox.tell(engineLetGo{})
}

// Drained implements engine.Owner.
// An ended connection counts against MaxConns until then, since its unread
// messages may lie in reserves that no budget limits.
func (c *Conn) Drained() {
	c.place.leave()
	c.node.conns.Add(-1)
}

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
	// listener is the one that it came to; nil if it was dialled.
	listener *Listener
	// failure is the panic that the actor is being stopped for.
	failure atomic.Pointer[error]

	// The actor writes engine, then closes usable.
	engine *engine.Conn
	usable chan struct{}

	// The actor writes these.
	info       atomic.Pointer[Info]
	suspended  atomic.Bool
	reconnects atomic.Int64

	entry entry
	door  door
	// unlinked holds the cause that the engine last gave up a link for, until the
	// actor has acted on it.
	unlinked atomic.Pointer[error]

	// Ended writes cause, then closes ended.
	cause error
	ended chan struct{}
	// released is closed when link and socket are.
	released chan struct{}
}

// Info is what the handshake settled.
type Info struct {
	Plugin, PeerName, PeerID string
	LocalAddr, RemoteAddr    string
	PassedOver               []handshake.PassedOver
	Identity                 handshake.Identity
}

func newConn(n *Node) *Conn {
	c := &Conn{node: n, usable: make(chan struct{}), ended: make(chan struct{}), released: make(chan struct{})}
	c.info.Store(&Info{})
	return c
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
	d, r := &dialing{done: make(chan error, 1)}, &route{target: target}
	if name != nil {
		if r.want.name = *name; *name == "" {
			return fail(errNoName)
		}
	}
	n.opts.Engine.FinishEnding()
	a := newConnActor(n.life, n, d)
	a.route = r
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
func (c *Conn) Info() Info { return *c.info.Load() }

// PID is the connection's actor, which stops when the connection ends.
func (c *Conn) PID() *actor.PID { return c.mailbox.pid }

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.ended }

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
	c.node.registry.remove(c)
	close(c.ended)
	c.mailbox.tell(engineLetGo{})
}

// Drained implements engine.Owner.
// An ended connection counts against MaxConns until then, since its unread
// messages may lie in reserves that no budget limits.
func (c *Conn) Drained() {
	c.node.registry.forget(c)
	c.place.leave()
	c.node.conns.Add(-1)
}

// Wanted implements engine.Owner.
func (c *Conn) Wanted() { c.mailbox.tell(linkWanted{}) }

// Unlinked implements engine.Owner.
func (c *Conn) Unlinked(cause error) {
	c.unlinked.Store(&cause)
	c.mailbox.tell(unlinked{})
}

// Reconnects counts the times that a broken link has healed.
func (c *Conn) Reconnects() int { return int(c.reconnects.Load()) }

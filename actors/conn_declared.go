package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle/internal/address"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/handshake"
)

// Declare returns the node's on-demand connection to the node of that name.
func (n *Node) Declare(name, addr string) (*Conn, error) {
	if name == "" {
		return nil, fmt.Errorf("spindle: declare %q: %w", name, errNoName)
	}
	return n.declare(peerKey{name: name}, name, addr)
}

// DeclareID is Declare for the node with that id. name only stands for it in errors.
func (n *Node) DeclareID(id, name, addr string) (*Conn, error) {
	if id == "" {
		return nil, fmt.Errorf("spindle: declare %q: the contact has no ID", name)
	}
	return n.declare(peerKey{id: id}, name, addr)
}

// ID is what the node's hellos call this run of it.
func (n *Node) ID() string { return n.id }

func (n *Node) declare(key peerKey, name, addr string) (*Conn, error) {
	fail := func(err error) (*Conn, error) { return nil, fmt.Errorf("spindle: declare %q: %w", name, err) }
	var r *route
	if addr != "" {
		target, err := address.Parse(addr)
		if err != nil {
			return fail(err)
		}
		r = &route{target: target, want: key}
	}
	n.opts.Engine.FinishEnding()
	for n.life.Err() == nil {
		c := n.registry.declare(key, nil)
		if c == nil {
			if err := n.takeSlot(); err != nil {
				return fail(err)
			}
			a := newConnActor(n.life, n, nil)
			a.counted = true
			a.conn.info.Store(&Info{PeerName: name, PeerID: key.id, RemoteAddr: addr})
			a.Become(a.declared)
			if !n.spawn(a.conn, a) {
				n.conns.Add(-1)
				break
			}
			if c = n.registry.declare(key, a.conn); c != a.conn {
				a.conn.mailbox.stop()
			}
		}
		// One that the peer is making may yet fail.
		select {
		case <-c.usable:
			if known := n.registry.address(c, addr); known != addr && addr != "" && key.id == "" {
				return fail(fmt.Errorf("it is declared at %s already: close that connection first", known))
			}
			if r != nil {
				c.mailbox.tell(routed{r})
			}
			return c, nil
		case <-c.released:
		}
	}
	return fail(errNodeClosed)
}

// declared is the state before the first link, while nobody has needed one.
func (a *connActor) declared(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case *actor.Started:
		a.newEngine()
	case routed:
		a.route = msg.route
	case linkWanted:
		a.wanted = true
	case suspend:
		a.conn.suspended.Store(true)
		a.suspendWanted = true
		msg.reply <- a.conn.engine.Pause()
	case resume:
		a.conn.suspended.Store(false)
		a.suspendWanted = false
		a.conn.engine.Unpause()
		msg.reply <- nil
	default:
		a.always(ctx)
		return
	}
	if a.wanted && !a.suspendWanted && a.route != nil {
		a.Become(a.making)
		a.startJob(a.node.opts.Settings.HandshakeTimeout, a.make)
	}
}

// making is the state of a declared connection that dials. The peer's dial may
// come first, and then stops ours.
func (a *connActor) making(ctx actor.Context) {
	a.awaitJob(ctx, a.establish, a.conn.engine.Lose)
}

// closeGrace is how long a closing node waits for a contact's handshake to end.
const closeGrace = time.Second

// putOffClose reports whether a close waits for a handshake. The peer may have the
// connection already, and would take one that is broken off now for a death.
func (a *connActor) putOffClose() bool {
	if a.made || a.closeWanted || !a.node.registry.stopShaking(a.conn) {
		return false
	}
	a.closeWanted = true
	a.grace = time.AfterFunc(closeGrace, func() { a.conn.mailbox.tell(closeOrderly{}) })
	return true
}

var errPeersDial = errors.New("the peer's own dial came first")

// errGone ends the dialling of a node that is known to have listened.
var errGone = errors.New("it has gone")

// make keeps dialling, since a peer that is known by name may start later than we do.
func (a *connActor) make(ctx context.Context) outcome {
	n, c := a.node, a.conn
	o := retry(ctx, n.opts.Settings.HandshakeTimeout, func(ctx context.Context) outcome {
		o := a.dialAndShake(ctx, handshake.Terms{Declared: true}, func() error {
			if !n.registry.beginShake(c) {
				return errPeersDial
			}
			return nil
		})
		if n.registry.endShake(c, o) {
			return o
		}
		o.close(n)
		c.mailbox.tell(joined{}) // the peer's link may have waited for this
		// If its own dial has been admitted, that link is on its way to us.
		if a.route.want.id != "" && nobodyListens(o.err) && !n.registry.made(c) {
			o.err = fmt.Errorf("%w: nobody listens at %s", errGone, n.registry.address(c, ""))
		}
		return outcome{err: cmp.Or(o.err, errPeersDial)}
	})
	switch {
	case o.err == nil, errors.Is(o.err, errGone):
	case a.route.want.id != "" && errors.Is(o.err, errs.ErrUnauthorized):
		o.err = fmt.Errorf("it could not be reached at %s: %s", n.registry.address(c, ""), o.err.Error())
	default:
		o.err = fmt.Errorf("it could not be reached at %s within %v (SPINDLE_HANDSHAKE_TIMEOUT): %s",
			n.registry.address(c, ""), n.opts.Settings.HandshakeTimeout, o.err.Error())
	}
	return o
}

func nobodyListens(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist)
}

package actors

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle/internal/address"
	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/plugins"
)

// connActor owns one connection's socket, link and timer. Its states are
// handshaking, open, closing and ended. Each leads to ended when the actor is
// stopped, which is also how an abort by the node and a panic arrive.
type connActor struct {
	actor.Behavior
	node   *Node
	conn   *Conn
	origin origin

	handshake context.Context
	interrupt context.CancelCauseFunc // ends the handshake, unless it has succeeded
	shaker    sync.WaitGroup
	// closeWanted remembers a close that came while handshaking.
	closeWanted bool

	// These are the handshake goroutine's until shaker is done.
	outcome outcome
	sock    net.Conn
	counted bool // against MaxConns

	link       plugins.Link
	linkOwns   bool // the socket
	announced  bool
	sockReader sync.WaitGroup
	watchdog   watchdog
	timer      *time.Timer
}

func newConnActor(parent context.Context, n *Node, o origin) *connActor {
	a := &connActor{node: n, conn: newConn(n), origin: o}
	a.handshake, a.interrupt = context.WithCancelCause(parent)
	a.Become(a.handshaking)
	return a
}

func (a *connActor) handshaking(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		a.shaker.Go(a.shakeHands)
	case closeOrderly:
		// If the handshake succeeds all the same, the peer may have sent already.
		a.closeWanted = true
	case handshakeDone:
		a.shaker.Wait()
		o := a.outcome
		if o.err != nil {
			a.abandon(o.err)
			return
		}
		a.establish(o)
		if a.closeWanted {
			a.beginClose()
		}
	case *actor.Stopping:
		a.interrupt(errAborted)
		a.shaker.Wait()
		o := a.outcome
		a.link = o.Link
		if o.err == nil {
			o.err = errAborted
		}
		a.abandon(o.err)
	}
}

func (a *connActor) open(ctx actor.Context) {
	if _, ok := ctx.Message().(closeOrderly); ok {
		a.beginClose()
	} else {
		a.live(ctx)
	}
}

// closing differs from open in its timer, which now serves CloseTimeout too.
func (a *connActor) closing(ctx actor.Context) { a.live(ctx) }

// live is what open and closing have in common.
func (a *connActor) live(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case tick:
		if a.watchdog.beats {
			a.conn.engine.Heartbeat()
		}
		a.look()
	case socketEnded:
		a.conn.engine.Lose(msg.cause)
	case engineLetGo:
		a.end()
	case *actor.Stopping:
		a.cutOff()
		a.end()
	}
}

func (a *connActor) ended(actor.Context) {}

func (a *connActor) establish(o outcome) {
	n, c := a.node, a.conn
	a.interrupt(nil)
	a.link = o.Link
	c.info = Info{
		Plugin: o.Plugin, PeerName: o.Peer.Name, PassedOver: o.PassedOver,
		LocalAddr: address.Format(a.sock.LocalAddr()), RemoteAddr: address.Format(a.sock.RemoteAddr()),
	}
	c.engine = n.opts.Engine.NewConn(engine.ConnOptions{Owner: c, Peer: o.Peer.Name, EagerLimit: n.eagerLimit(o.Plugin)})
	a.Become(a.open)

	// Deferred, so that a link that panics in Start is a connection that was
	// made and lost, as it is to the peer.
	defer func() {
		n.log.Debug().Str("peer", o.Peer.Name).Str("addr", c.info.RemoteAddr).Str("plugin", o.Plugin).Msg("connected")
		a.announced = n.events.announce(c)
		a.origin.established(a)
	}()
	c.engine.Start(a.link)
	if a.linkOwns = o.TookSocket; !a.linkOwns {
		a.sockReader.Go(a.awaitSocketEnd)
	}
	a.watchdog = newWatchdog(n.opts.Settings, o.Peer.PeerTimeout)
	a.timer = time.AfterFunc(a.watchdog.schedule(time.Now()), func() { c.mailbox.tell(tick{}) })
}

// awaitSocketEnd is how a link that has no socket learns that the peer died. A
// peer that closes in order has sent its last frame before, and Lose sees that.
func (a *connActor) awaitSocketEnd() {
	_, err := a.sock.Read(make([]byte, 1))
	switch {
	case err == nil:
		err = errors.New("it wrote to the handshake's socket after the handshake")
	case errors.Is(err, io.EOF):
		err = errors.New("it has exited or aborted the connection")
	}
	a.conn.mailbox.tell(socketEnded{err})
}

func (a *connActor) beginClose() {
	a.Become(a.closing)
	a.conn.engine.BeginClose()
	a.look()
}

// look shows the watchdog the connection's vitals, and sets the timer.
func (a *connActor) look() {
	if err := a.watchdog.judge(time.Now(), a.conn.engine.Vitals()); err != nil {
		a.conn.engine.Lose(err)
		return
	}
	a.timer.Reset(a.watchdog.schedule(time.Now()))
}

// cutOff takes the link from the engine when the actor is stopped early. A panic
// is a loss, which keeps what has arrived; anything else is an abort.
func (a *connActor) cutOff() {
	c := a.conn
	if failure := c.failure.Load(); failure != nil {
		// Lose reads the link, which may be what panicked.
		if guard(a.node.log, "plugin "+c.info.Plugin, func() error { c.engine.Lose(*failure); return nil }) != nil {
			c.engine.Abort(*failure)
		}
	} else if !isClosed(c.ended) {
		c.Abort()
	}
	<-c.ended
}

// abandon ends a connection that never was.
func (a *connActor) abandon(err error) {
	a.release()
	a.origin.failed(a, err)
}

// end follows the engine's Ended.
func (a *connActor) end() {
	c := a.conn
	event := Event{Kind: Closed, Conn: c}
	if c.cause != nil && !errors.Is(c.cause, errAborted) {
		event.Kind, event.Err = Lost, c.cause
		a.node.log.Info().Err(c.cause).Str("peer", c.info.PeerName).Str("addr", c.info.RemoteAddr).Msg("connection lost")
	}
	a.release()
	if a.announced {
		a.node.events.publish(event)
	}
}

// release gives up all that the actor holds, and stops it.
func (a *connActor) release() {
	a.Become(a.ended)
	a.interrupt(nil)
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.link != nil {
		if err := guard(a.node.log, "a link's Close", a.link.Close); err != nil {
			a.node.log.Debug().Err(err).Msg("cannot close a link")
			a.linkOwns = false
		}
	}
	if a.sock != nil && !a.linkOwns {
		a.sock.Close()
	}
	a.sockReader.Wait()
	// The handle keeps the actor reachable through its mailbox.
	a.link, a.sock, a.outcome = nil, nil, outcome{}
	if a.counted && a.conn.engine == nil {
		a.node.conns.Add(-1)
	}
	close(a.conn.released)
	a.conn.mailbox.stop()
}

package actors

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle/internal/address"
	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/handshake"
	"github.com/spindle-go/spindle/internal/relink"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// connActor owns one connection's socket, link and timer. Its states are its
// behaviours:
//
//	handshaking ──────────┐       ┌─ releasing ─ suspended ─ resuming ─┐
//	declared ─ making ────┴─ open ┼────────────── healing ─────────────┴─ open
//	                              └─ closing ─ ended
//
// Each leads to ended when the actor is stopped, which is also how an abort by
// the node and a panic arrive. A connection that closes can still heal or resume.
type connActor struct {
	actor.Behavior
	node   *Node
	conn   *Conn
	origin origin // nil if it was declared
	// route is where this side dials, and session what it calls the connection.
	route   *route
	session string

	// The first handshake of a connection that was dialled or accepted.
	handshake context.Context
	interrupt context.CancelCauseFunc // ends it, unless it has succeeded
	shaker    sync.WaitGroup
	// These are its goroutine's until shaker is done.
	outcome outcome
	counted bool  // against MaxConns
	joins   *Conn // the existing connection that it turned out to be for

	dialer bool
	peer   handshake.Hello
	sock   net.Conn
	link   plugins.Link
	// linkOwns says that sock is the link's to close.
	linkOwns bool
	relink   *relink.Link // nil without Reconnect
	futility futility
	reader   *socketReader
	job      *job

	wanted, made, announced, closeWanted bool
	suspension
	serial   uint64 // among the node's connections
	watchdog watchdog
	timer    *time.Timer
	grace    *time.Timer // of putOffClose
}

func newConnActor(parent context.Context, n *Node, o origin) *connActor {
	a := &connActor{node: n, conn: newConn(n), origin: o, session: rand.Text(), serial: n.serials.Add(1)}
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
		a.outcome, a.sock = outcome{}, nil
		switch {
		case o.err != nil:
			a.abandon(o.err)
		case a.joins != nil:
			a.joins.hand(o)
			a.abandon(nil)
		default:
			a.establish(o)
			a.onJoined() // a link may have broken and been redialled by now
		}
	case *actor.Stopping:
		a.interrupt(errAborted)
		a.shaker.Wait()
		a.outcome.close(a.node)
		if a.outcome.err == nil {
			a.outcome.err = errAborted
		}
		a.abandon(a.outcome.err)
	}
}

func (a *connActor) open(ctx actor.Context) {
	if _, ok := ctx.Message().(closeOrderly); ok {
		a.Become(a.closing)
	}
	a.linked(ctx)
}

// closing differs from open in its timer, which now serves CloseTimeout too.
func (a *connActor) closing(ctx actor.Context) { a.linked(ctx) }

// linked is what open and closing have in common.
func (a *connActor) linked(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case tick:
		a.onTick()
	case unlinked:
		if cause := a.conn.unlinked.Swap(nil); cause != nil && *cause == nil {
			a.releaseLink()
		} else if cause != nil {
			a.broken(*cause)
		}
	case socketSpoke:
		switch {
		case msg.reader != a.reader || msg.reader.err == nil || errors.Is(msg.reader.err, errAbortedThere):
			a.always(ctx)
		case a.conn.engine.SaidFarewell():
			// The peer may have ended in order, and its last frame be slower than
			// the socket. The link's own end, or the timer, settles it.
		default:
			a.failLink(msg.reader.err)
		}
	default:
		a.always(ctx)
	}
}

// always is what every state does once the engine has the connection.
func (a *connActor) always(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case closeOrderly:
		if a.putOffClose() {
			return
		}
		a.closeWanted = true
		a.conn.engine.BeginClose()
		a.look()
	case tick:
		a.look()
	case socketSpoke:
		switch err := msg.reader.err; {
		case msg.reader != a.reader:
		case err == nil:
			a.resumeSeen = true
		case errors.Is(err, errAbortedThere):
			a.conn.engine.Lose(err)
		default:
			a.broken(err)
		}
	case joined:
		a.onJoined()
	case suspend:
		a.onSuspend(msg.reply)
	case resume:
		a.onResume(msg.reply)
	case giveUp:
		a.onGiveUp(msg)
	case engineLetGo:
		a.end()
	case *actor.Stopping:
		a.cutOff()
		a.end()
	}
}

func (a *connActor) ended(actor.Context) {}

func (a *connActor) newEngine() {
	c := a.conn
	c.engine = a.node.opts.Engine.NewConn(engine.ConnOptions{Owner: c, Peer: c.Info().PeerName, PeerID: c.Info().PeerID})
	close(c.usable)
}

// establish takes the connection's first link.
func (a *connActor) establish(o outcome) {
	n, c := a.node, a.conn
	a.interrupt(nil)
	a.made, a.dialer, a.peer = true, o.dialer, o.Peer
	c.info.Store(&Info{PeerName: o.Peer.Name, PeerID: o.Peer.ID, Identity: o.Identity})
	if c.engine == nil {
		a.newEngine()
	}
	c.engine.SetPeer(event.Peer{Name: o.Peer.Name, ID: o.Peer.ID, Conn: a.sharedID(o)})
	if slices.Contains(o.Peer.Features, wire.Feature) {
		c.engine.Extend()
	}
	if slices.Contains(o.Peer.Features, wire.RetireFeature) {
		c.engine.AllowRetiring()
	}
	if slices.Contains(o.Peer.Features, wire.DeviceFeature) {
		c.engine.AllowDevices(o.Identity.OurUser())
	}
	a.watchdog = newWatchdog(n.opts.Settings, o.Peer.PeerTimeout)
	if n.healTime(o.Peer) > 0 {
		a.relink = relink.New()
	}
	// Deferred, so that a link that panics in Start is a connection that was
	// made and lost, as it is to the peer.
	defer func() {
		n.log.Debug().Str("peer", c.Info().PeerName).Str("addr", c.Info().RemoteAddr).Str("plugin", o.Plugin).Msg("connected")
		a.announced = n.events.announce(c)
		if a.origin != nil {
			a.origin.established(a)
		}
	}()
	a.useLink(o)
	if a.closeWanted {
		c.engine.BeginClose()
		a.look()
	}
}

// sharedID is what both ends call the connection.
func (a *connActor) sharedID(o outcome) string {
	switch {
	case o.dialer:
		return fmt.Sprintf("%s/%d", a.node.id, a.serial)
	case o.Peer.Serial != 0:
		return fmt.Sprintf("%s/%d", o.Peer.ID, o.Peer.Serial)
	}
	return ""
}

// useLink gives the engine, which has none, a link.
func (a *connActor) useLink(o outcome) {
	n, c := a.node, a.conn
	a.sock, a.link, a.reader = o.sock, o.Link, nil
	info := c.Info()
	info.Plugin, info.PassedOver = o.Plugin, o.PassedOver
	info.LocalAddr, info.RemoteAddr = address.Format(a.sock.LocalAddr()), address.Format(a.sock.RemoteAddr())
	c.info.Store(&info)
	if a.Become(a.open); a.closeWanted {
		a.Become(a.closing)
	}

	link := a.link
	if a.relink != nil {
		a.relink.Use(link)
		link = a.relink
	}
	if a.suspendWanted && len(a.suspenders) == 0 {
		c.engine.RenewPause()
	}
	c.engine.Start(link, n.eagerLimit(o.Plugin))
	if a.linkOwns = o.TookSocket; !a.linkOwns {
		a.readSocket()
	}
	a.watchdog.silent, a.watchdog.stalled = 0, 0 // a close's time runs on
	a.setTimer()

	c.suspended.Store(false)
	a.resumeSent, a.resumeSeen = false, false
	if a.suspendWanted {
		if err := c.engine.Pause(); err != nil {
			answer(&a.suspenders, err)
		}
	}
	// A pause may have outlived the link that broke under it.
	if a.resumeWanted = a.resumeWanted && !a.suspendWanted && !c.engine.Flowing(); !a.resumeWanted {
		answer(&a.resumers, nil)
	}
}

// onJoined takes a link that the peer has dialled: the first of a declared
// connection, or one that replaces ours, which we may not yet know to be broken.
func (a *connActor) onJoined() {
	if !a.made && a.node.registry.shaking(a.conn) {
		// Our own dial is left to be refused. Broken off, it could reach the peer
		// after this connection has ended, and pass for another.
		return
	}
	o := a.conn.door.take(false)
	switch {
	case o == nil:
	case !a.made:
		a.stopJob()
		a.establish(*o)
	default:
		a.conn.engine.Break(errors.New("the peer has dialled again"))
		a.conn.unlinked.Store(nil)
		a.closeTransport()
		a.healed(*o)
	}
}

// failLink is for a failure of the link that the engine has not seen. A peer that
// closes in order has sent its last frame before, and the engine takes that first.
func (a *connActor) failLink(cause error) {
	if a.relink == nil {
		a.conn.engine.Lose(cause)
		return
	}
	a.conn.engine.Break(cause)
	if a.conn.unlinked.Store(nil); !isClosed(a.conn.ended) {
		a.broken(cause)
	}
}

func (a *connActor) onTick() {
	if a.look(); a.watchdog.beats {
		// This comes second: a link with an unread heartbeat cannot be trimmed.
		a.node.inTurn(a.conn.engine.Heartbeat)
	}
}

// look shows the watchdog the connection's vitals, and sets the timer. Without a
// link only a close is timed.
func (a *connActor) look() {
	if !a.made {
		return
	}
	var v engine.Vitals
	a.node.inTurn(func() { v = a.conn.engine.Vitals() })
	if a.link == nil {
		if !v.Closing {
			return
		}
		v.Frames, v.Transferring = a.watchdog.last.Frames+1, false
	}
	switch err := a.watchdog.judge(time.Now(), v); {
	case err == nil:
		a.setTimer()
	case a.watchdog.lingering >= a.watchdog.closeTimeout:
		a.conn.engine.Lose(err)
	default:
		a.failLink(err)
	}
}

func (a *connActor) setTimer() {
	sleep := a.watchdog.schedule(time.Now())
	if a.timer == nil {
		a.timer = time.AfterFunc(sleep, func() { a.conn.mailbox.tell(tick{}) })
	} else {
		a.timer.Reset(sleep)
	}
}

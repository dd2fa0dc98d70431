package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle/internal/handshake"
	"github.com/spindle-go/spindle/plugins"
)

// A suspension passes through these states: the engine drains the link while the
// connection is still open; releasing gives the link up; suspended holds only the
// socket; resuming negotiates a new link on it.

// suspension is the actor's state for that.
type suspension struct {
	// suspendWanted lasts from Suspend to the resume, so that a link which comes
	// meanwhile is given up again.
	suspendWanted bool
	// resumeWanted ends the suspension as soon as it is complete.
	resumeWanted bool
	// resumeAsked says that a resume was asked for here since the last Suspend. If
	// the peer renews that suspension after a heal, it has not heard.
	resumeAsked bool
	// The resume byte has been sent, and has come.
	resumeSent, resumeSeen bool
	// The replies that calls wait for. Each has room for its one error.
	suspenders, resumers []chan error
}

// Suspend drains the connection and releases its link.
func (c *Conn) Suspend(ctx context.Context) error {
	return c.ask(ctx, func(reply chan error) message { return suspend{reply} })
}

// Resume gives a suspended connection a link again.
func (c *Conn) Resume(ctx context.Context) error {
	return c.ask(ctx, func(reply chan error) message { return resume{reply} })
}

// Suspended reports whether the connection is suspended.
func (c *Conn) Suspended() bool { return c.suspended.Load() }

func (c *Conn) ask(ctx context.Context, request func(chan error) message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	reply := make(chan error, 1)
	c.mailbox.tell(request(reply))
	for done := ctx.Done(); ; {
		select {
		case err := <-reply:
			return err
		case <-c.released:
			return c.engine.SendErr()
		case <-done:
			// The actor answers, so that the error says what has really happened.
			c.mailbox.tell(giveUp{reply, ctx.Err()})
			done = nil
		}
	}
}

// Suspend suspends every connection at once.
func (n *Node) Suspend(ctx context.Context) error { return n.forAll(ctx, (*Conn).Suspend) }

// Resume resumes every connection at once.
func (n *Node) Resume(ctx context.Context) error { return n.forAll(ctx, (*Conn).Resume) }

// forAll leaves out the errors of connections that have ended or are closing.
func (n *Node) forAll(ctx context.Context, f func(*Conn, context.Context) error) error {
	if n.life.Err() != nil {
		return fmt.Errorf("spindle: %w", errNodeClosed)
	}
	var all sync.WaitGroup
	var first sync.Once
	var result error
	for _, owner := range n.opts.Engine.Owners() {
		c := owner.(*Conn)
		all.Go(func() {
			<-c.usable
			if err := f(c, ctx); err != nil && c.engine.Err() == nil {
				first.Do(func() { result = err })
			}
		})
	}
	all.Wait()
	return result
}

func answer(replies *[]chan error, err error) {
	for _, reply := range *replies {
		reply <- err
	}
	*replies = nil
}

// onSuspend serves Suspend in any state but suspended. Without a link the engine
// does nothing, and useLink asks again.
func (a *connActor) onSuspend(reply chan error) {
	if err := a.conn.engine.Pause(); err != nil {
		reply <- err
		return
	}
	a.suspendWanted, a.suspenders = true, append(a.suspenders, reply)
	a.resumeWanted = len(a.resumers) != 0
}

func (a *connActor) onResume(reply chan error) {
	a.resumeAsked = true
	if len(a.suspenders) == 0 {
		a.suspendWanted = false
		if a.conn.engine.Flowing() {
			reply <- nil
			return
		}
	}
	a.resumeWanted, a.resumers = true, append(a.resumers, reply)
}

// onGiveUp takes a suspension back when nobody waits for it any more. A resume
// cannot be taken back, since the peer may have heard of it.
func (a *connActor) onGiveUp(msg giveUp) {
	for _, replies := range []*[]chan error{&a.suspenders, &a.resumers} {
		i := slices.Index(*replies, msg.reply)
		if i < 0 {
			continue
		}
		*replies = slices.Delete(*replies, i, i+1)
		if replies == &a.suspenders && len(a.suspenders) == 0 {
			a.suspendWanted = false
			if a.resumeWanted = !a.conn.engine.Unpause(); !a.resumeWanted {
				answer(&a.resumers, nil)
			}
		}
		msg.reply <- msg.err
	}
}

// releaseLink follows the engine's pause.
func (a *connActor) releaseLink() {
	a.resumeAsked = a.resumeAsked && a.conn.engine.PauseWasRenewed()
	a.resumeWanted = a.resumeWanted || a.resumeAsked
	link, owns := a.link, a.linkOwns
	if !owns {
		a.closeLink()
		a.becomeSuspended()
		return
	}
	a.link, a.sock, a.linkOwns = nil, nil, false
	a.Become(a.releasing)
	a.startJob(a.node.opts.Settings.HandshakeTimeout, func(ctx context.Context) (o outcome) {
		if returner, ok := link.(plugins.SocketReturner); ok {
			o.sock, o.err = returner.ReturnSocket(ctx)
		} else {
			o.err = errors.Join(errors.New("its plugin cannot give the socket back"), link.Close())
		}
		return o
	})
}

func (a *connActor) releasing(ctx actor.Context) {
	a.awaitJob(ctx, a.socketReturned, func(err error) {
		a.broken(fmt.Errorf("the link failed while it was suspended: %s", err.Error()))
	})
}

func (a *connActor) socketReturned(o outcome) {
	a.sock = o.sock
	a.readSocket()
	a.becomeSuspended()
}

func (a *connActor) becomeSuspended() {
	a.setPlugin("", nil)
	a.conn.suspended.Store(true)
	a.Become(a.suspended)
	answer(&a.suspenders, nil)
	a.look()
	a.resumeIfWanted()
}

func (a *connActor) suspended(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case suspend:
		if !a.resumeSent {
			a.suspendWanted, a.resumeAsked = true, false
			msg.reply <- nil
			return
		}
	case jobDone:
		if _, ok := a.finishJob(msg); ok {
			a.broken(errors.New("it did not answer the request to resume"))
		}
		return
	}
	// Anything else may be a reason to resume, unless it has led to another state.
	sock := a.sock
	if a.always(ctx); a.sock == sock && a.conn.suspended.Load() {
		a.resumeIfWanted()
	}
}

// resumeIfWanted asks or answers the peer, and negotiates when both have spoken.
func (a *connActor) resumeIfWanted() {
	limit := a.node.opts.Settings.HandshakeTimeout
	if !a.resumeSent && (a.resumeWanted || a.resumeSeen || a.conn.engine.SendErr() != nil) {
		a.resumeSent, a.resumeAsked, a.suspendWanted = true, true, false
		a.writeByte(resumeByte)
		// A peer may stay stopped as long as it likes, but with Reconnect the
		// silence is more likely a socket that a change of network has killed.
		if a.relink != nil {
			a.startJob(limit, func(ctx context.Context) outcome { <-ctx.Done(); return outcome{} })
		}
	}
	if !a.resumeSent || !a.resumeSeen {
		return
	}
	sock, dialer, peer := a.sock, a.dialer, a.peer
	a.sock = nil
	a.Become(a.resuming)
	a.startJob(limit, func(ctx context.Context) outcome {
		o := outcome{sock: sock}
		var local handshake.Local
		if local, o.err = a.node.local(ctx); o.err == nil {
			o.Result, o.err = handshake.Negotiate(ctx, sock, dialer, local, peer)
		}
		return o.settled(a.node)
	})
}

func (a *connActor) resuming(ctx actor.Context) {
	a.awaitJob(ctx, a.useLink, func(err error) {
		a.broken(fmt.Errorf("it could not be resumed: %s", err.Error()))
	})
}

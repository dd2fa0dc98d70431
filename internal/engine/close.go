package engine

import (
	"errors"
	"fmt"
	"io"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/rendezvous"
)

// closure is how far a connection has come towards its end.
//
// The side that closes sends Closing at once, and Fin behind the last message
// that it had accepted. The other side stops sending and answers with its own
// Fin. Each acknowledges the other's, and sends nothing after the later of its
// Fin and its FinAck. So each has read to the end when it lets go of the link.
type closure struct {
	closing, peerClosing bool
	finSent, ackSent     bool // queued, at least
	finSeen, ackSeen     bool
	// settled says that the peer has closed, and each side has all of the other's
	// messages. Only the courtesies are left, so no failure is a loss any more.
	settled        bool
	ended, drained bool

	sendErr error // why sends fail
	recvErr error // why a receive fails that finds nothing
	reason  error // the first cause
	result  error // of Close
	dropped int   // accepted messages that never left
}

// BeginClose starts an orderly close, and discards unread messages.
func (c *Conn) BeginClose() {
	e := c.e
	e.lock()
	defer e.unlock()
	if c.closing {
		return
	}
	c.control(control{op: wire.Op(wire.Closing, 0, 0)})
	c.closeLocally()
	for _, l := range c.lanes {
		l.failUnbegun(c.sendErr)
	}
	for _, r := range c.outbound {
		c.failUnbegun(r, c.sendErr)
	}
	c.failOperations()
	c.transmit()
	if !c.started {
		c.end(nil)
	}
	e.heat(c)
	e.rouse()
}

func (l *Lane) failUnbegun(err error) {
	for n := l.queue.head; n != nil; {
		r := n.value
		n = n.next
		l.conn.failUnbegun(r, err)
	}
}

func (c *Conn) failUnbegun(r *Request, err error) {
	if r.kind != kindSendCopy && c.withdraw(r) {
		r.complete(err)
	}
}

// closeLocally makes every call on the connection fail from now on.
func (c *Conn) closeLocally() {
	err := fmt.Errorf("%w: the connection to %q was closed here", errs.ErrClosed, c.peer)
	c.closing = true
	c.stopSending(err, err)
	c.stopReceiving(err)
	c.discardUnread()
}

func (c *Conn) discardUnread() {
	for _, l := range c.lanes {
		if l.unread != 0 {
			for _, m := range l.space.unexpected.OfSource(c.source) {
				m.discard()
			}
		}
	}
}

func (c *Conn) stopSending(err, reason error) {
	c.sendErr = err
	c.dropRoutes()
	if c.reason == nil {
		c.reason = reason
	}
	c.tx.Lock()
	c.clear = false
	c.tx.Unlock()
}

// stopReceiving fails whatever waits for more to arrive. Whole messages stay.
func (c *Conn) stopReceiving(err error) {
	c.recvErr = err
	for _, l := range c.lanes {
		l.closeLoan()
		l.space.failReceives(c.source, err)
	}
	for _, t := range c.inbound {
		if r := t.drop(t.State() != rendezvous.Announced); r != nil {
			r.complete(err)
		}
	}
	c.e.feedHungry()
}

// failSends ends every send that is not complete, whether it has begun or not,
// unless the peer may be reading it.
func (c *Conn) failSends() {
	for _, l := range c.lanes {
		l.readyNode.remove()
		completeAll(&l.queue, c.sendErr)
	}
	for _, r := range c.outbound {
		if r.node.remove(); r.offered == 0 {
			c.failTransfer(r)
		}
	}
	c.failOperations()
}

func (c *Conn) failTransfer(r *Request) {
	delete(c.outbound, r.id)
	r.complete(c.sendErr)
}

func (c *Conn) acceptFarewell(kind wire.Kind, arg uint64) error {
	switch {
	case kind == wire.Closing && !c.peerClosing:
		c.peerClosing = true
		if !c.closing {
			c.stopSending(fmt.Errorf("%w: %q has closed the connection", errs.ErrClosed, c.peer), io.EOF)
		}
		c.failSends()
	case kind == wire.Fin && !c.finSeen && (c.closing || c.peerClosing) && len(c.inbound) == 0:
		c.tx.Lock()
		c.finSeen, c.settled = true, c.peerClosing && arg == c.sent.messages
		c.tx.Unlock()
		if !c.closing {
			c.stopReceiving(io.EOF)
		}
		c.control(control{op: wire.Op(wire.FinAck, 0, 0)})
		c.ackSent = true
	case kind == wire.FinAck && c.finSent && !c.ackSeen:
		c.ackSeen = true
	default:
		return errors.New("a step of closing out of turn")
	}
	c.transmit()
	c.letGoIfDone()
	return nil
}

// finIfDue sends Fin once the last accepted message has left.
func (c *Conn) finIfDue() {
	if c.sendErr != nil && !c.finSent && c.copies.len == 0 && len(c.outbound) == 0 && !c.access.underWay() {
		c.control(control{op: wire.Op(wire.Fin, 0, 0), arg: c.received.messages})
		c.finSent = true
	}
}

// farewellDue reports that the peer has said everything, so that the connection
// ends once our last frames have left.
func (c *Conn) farewellDue() bool { return c.finSeen && c.ackSeen }

// letGoIfDone lets go of the link once a close or a pause needs it no more.
func (c *Conn) letGoIfDone() {
	switch {
	case c.stalled || c.link == nil:
	case c.farewellDue():
		c.end(nil)
	case c.pauseSent && c.pauseSeen:
		c.unlink(nil)
	}
}

// SaidFarewell reports whether this side has sent its last frame, after which the
// peer may end the connection in order.
func (c *Conn) SaidFarewell() bool {
	c.e.lock()
	defer c.e.mu.Unlock()
	return c.finSent && c.ackSent
}

// Settled reports whether the peer has closed and no message can be lost any more.
func (c *Conn) Settled() bool {
	c.e.lock()
	defer c.e.mu.Unlock()
	return c.settled
}

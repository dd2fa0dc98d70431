package engine

import (
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// sendBatch is how many messages one lane may send in its turn.
const sendBatch = 64

// transmit gives the link what waits for it, and reports whether any of it went.
func (c *Conn) transmit() bool {
	c.tx.Lock()
	defer c.tx.Unlock()
	return c.transmitLocked()
}

// transmitLocked sends control frames first, and then a turn of all else.
func (c *Conn) transmitLocked() bool {
	if c.link == nil {
		c.outgoing = false
		return false
	}
	before := c.progress
	c.stalled = false
	raceSend()
	if c.sendErr != nil && !c.pauseSent && !c.pauseSeen {
		c.pausing = false // the close needs the link
	}
	if c.card.working() {
		c.reap()
	}
	if c.pauseSent {
		c.putAnswers()
	} else if c.putControls() {
		if c.access == nil && c.answers.queue.len() == 0 {
			c.putMessages()
		} else {
			c.putInTurn()
		}
		c.pingIfDue()
		c.finIfDue()
		if c.putControls() {
			c.pauseIfDue()
		}
	}
	if c.held && c.link.Flush() {
		c.held = false
	}
	c.stalled = c.stalled || c.held
	c.clear = c.controls.len() == 0 && c.sendErr == nil && !c.pausing && c.fences.len == 0 && !c.e.observed
	c.outgoing = c.stalled || c.ready.len != 0 && !c.pausing || c.streams.len != 0 && !c.pauseSent || c.farewellDue() || c.pauseSent && c.pauseSeen ||
		c.access != nil && c.access.more
	if c.onlyReaping = !c.outgoing && c.card.working(); c.onlyReaping {
		c.outgoing = true
	}
	if c.outgoing {
		c.e.heat(c)
	}
	return c.progress != before
}

// putMessages sends messages, then one piece of one transfer. So a small message
// never waits for more than a piece of another.
func (c *Conn) putMessages() {
	for n := c.ready.len; n > 0 && !c.stalled && !c.pausing; n-- {
		c.ready.pop().putQueued()
	}
	if c.streams.len != 0 && !c.stalled {
		c.putPiece()
	}
}

// putInTurn shares a link that keeps filling up among the peer's operations, ours
// and messages: the first that got nothing is the first to be served next.
func (c *Conn) putInTurn() {
	const stages = 3
	for range stages {
		before := c.progress
		switch {
		case c.stage == 0:
			c.putAnswers()
		case c.stage == 1:
			c.putMessages()
		case c.access != nil:
			c.putOperations()
		}
		if !c.stalled || c.progress != before {
			c.stage = (c.stage + 1) % stages
		}
		if c.stalled {
			return
		}
	}
}

// put gives one frame to the link, and reports whether that took it.
func (c *Conn) put(op uint32, arg uint64, data []byte) bool {
	switch c.link.Send(plugins.Header{Op: op, Arg: arg}, data) {
	case plugins.Full:
		c.stalled = true
		return false
	case plugins.Held:
		c.held = true
	}
	return true
}

func (l *Lane) putEager(tag uint64, data []byte) bool {
	raceSend()
	if !l.conn.put(l.op, tag, data) {
		return false
	}
	l.credit -= len(data) + wire.MessageCharge
	l.conn.sent.add(len(data))
	l.conn.progress++
	return true
}

// putQueued sends from the lane's queue, in order. A lane that stops for credit
// leaves the ready list until a grant comes.
func (l *Lane) putQueued() {
	c := l.conn
	for range sendBatch {
		r := l.queue.first()
		if r == nil {
			if l.clear = l.named && !l.space.closed; !l.clear {
				l.retireIfDue()
			}
			return
		}
		if !l.named {
			l.awaitNumber()
			return
		}
		if f := c.fences.first(); f != nil && f.fence <= r.fence {
			c.blocked.push(&l.readyNode, l)
			return
		}
		cost := r.status.Len + wire.MessageCharge
		small := r.status.Len <= c.eagerLimit() && r.kind != kindSendSync && r.parts == nil
		switch {
		case r.loan != nil:
			if !l.putQueuedLoan(r) {
				return
			}
		case r.dev != nil && (small || r.dev.busy()):
			l.fetchSmall()
			return
		case small && l.credit >= cost:
			if l.putEager(r.status.Tag, r.buf) {
				r.node.remove()
				r.note(event.Left)
				r.sent()
			}
		case small && !l.refused:
			l.ask(cost)
			return
		case l.envelopes == 0:
			return
		default:
			l.putAnnouncement(r)
		}
		if c.stalled {
			break
		}
	}
	c.ready.push(&l.readyNode, l)
}

// unblock gives the lanes that wait for a fence or a buffer another look.
func (c *Conn) unblock() {
	for l := c.blocked.pop(); l != nil; l = c.blocked.pop() {
		c.ready.push(&l.readyNode, l)
	}
	c.wantTurn()
}

// wantTurn has the driver transmit.
func (c *Conn) wantTurn() {
	c.outgoing, c.onlyReaping = true, false
	c.e.heat(c)
}

package engine

import (
	"time"

	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// trimAfter is how long a connection carries no message before it gives back
// memory and credit.
const trimAfter = int64(5 * time.Second)

// activity is what was last seen of a connection's traffic, and when.
type activity struct {
	heard   uint64 // for cooling
	heardAt int64
	moved   uint64 // for trimming
	movedAt int64

	sentWhenArmed uint64
}

// Vitals is what the control plane's timers need to know.
type Vitals struct {
	// Frames counts what has been received, heartbeats included.
	Frames uint64
	// Payload changes whenever what the connection waits for makes progress.
	Payload uint64
	// Transferring says that a transfer has been pulled and is unfinished.
	Transferring bool
	// Closing says that either side has begun to close.
	Closing bool
}

func (c *Conn) heard() uint64 { return c.frames + c.received.messages }

// Vitals serves the link first, so that a driver which is stuck in a handler is
// not taken for a silent peer.
func (c *Conn) Vitals() Vitals {
	e := c.e
	e.lock()
	defer e.unlock()
	if c.takeIn() {
		e.heat(c) // the link may have read more than it has returned
	}
	if c.outgoing {
		c.transmit()
		c.letGoIfDone()
	}
	if c.link != nil {
		c.trimIfIdle()
	}
	if e.freed != 0 {
		e.feedHungry()
	}
	owed := c.pulling != 0 && !c.pauseSeen
	v := Vitals{Frames: c.heard(), Payload: c.progress, Transferring: !c.pauseSent && (owed || c.streams.len != 0 || c.gpu.sending() || c.card.offering() || c.access.underWay()), Closing: c.closing || c.peerClosing}
	switch {
	case owed:
		v.Payload = c.pieces // our own sends must not hide a peer that owes us data
	case c.peerClosing:
		v.Payload += c.received.messages
	}
	return v
}

func (c *Conn) trimIfIdle() {
	c.tx.Lock()
	defer c.tx.Unlock()
	a, now := &c.activity, c.e.now()
	if moved := c.progress + c.sent.messages + c.received.messages; moved != a.moved {
		a.moved, a.movedAt = moved, now
	}
	if now-a.movedAt < trimAfter {
		return
	}
	if t, ok := c.link.(plugins.Trimmer); ok {
		t.Trim()
	}
	for _, l := range c.outLanes {
		if l != nil {
			l.refund()
		}
	}
	c.lender.collect(c.lender.away.len)
	c.forgetFree(func() bool { return !c.pausing })
	c.transmitLocked()
}

// Heartbeat sends one, unless the link is full: then the peer has
// something to read.
func (c *Conn) Heartbeat() {
	e := c.e
	e.lock()
	defer e.unlock()
	c.tx.Lock()
	defer c.tx.Unlock()
	if c.link != nil && (!c.finSent || !c.ackSent) {
		c.put(wire.Op(wire.Heartbeat, 0, 0), 0, nil)
	}
	c.transmitLocked()
}

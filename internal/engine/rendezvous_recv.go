package engine

import (
	"errors"
	"sync"
	"time"

	"github.com/spindle-go/spindle/internal/cpu"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/rendezvous"
)

// pullDelay is how long an announced message waits for a receive before it is
// pulled into the budget, at the price of a second copy.
const pullDelay = int64(100 * time.Microsecond)

// inbound is an announced message that is not whole yet. Either msg or req is set.
type inbound struct {
	rendezvous.Receiver
	id   uint64
	lane *Lane
	msg  *message // while it is unmatched
	req  *Request
	dst  []byte // may be shorter than what was pulled
	sync bool   // a pull tells the sender that it has been matched
	due  int64
	// offered counts the bytes that the hardware is reading into dst.
	offered    int
	unreadable bool // an offer has been refused, so all later ones are
	share      shareState
	node       node[inbound]
}

var inbounds = sync.Pool{New: func() any { return new(inbound) }}

func (l *Lane) acceptAnnouncement(tag uint64, flags wire.Flags, body []byte) error {
	c := l.conn
	id, length, err := wire.ParseAnnounce(body)
	pushed := flags&wire.Pushed != 0
	switch {
	case err != nil:
		return err
	case c.finSeen:
		return errAfterFin
	case l.loan.envelopes == 0, pushed && l.loan.bytes < chargeFor(length):
		return errors.New("an announcement without credit")
	case c.inbound[id] != nil:
		return errors.New("two transfers with one id")
	}
	l.loan.envelopes--
	c.e.idle.sawLarge()
	t := inbounds.Get().(*inbound)
	t.id, t.lane, t.sync = id, l, flags&wire.Sync != 0
	t.Announce(length)
	c.inbound[id] = t
	if pushed {
		l.loan.bytes -= chargeFor(length)
		t.begin(length)
	}

	if r := l.claim(tag, length, false); r != nil {
		t.req = r
		t.pull(r.buf)
		if !t.sync {
			l.invite(length)
		}
	} else {
		t.msg = l.enqueue(tag, length)
		t.msg.transfer = t
		l.loan.heldEnvelopes++
		if pushed {
			t.pullIntoBudget()
		} else if !t.sync && length <= c.e.opts.ConnBudget {
			t.due = c.e.now() + pullDelay
			c.e.announced.push(&t.node, t)
		}
	}
	if l.loan.envelopes < wire.ReserveEnvelopes/2 || l.loan.bytes < l.loan.low {
		l.replenish()
	}
	return nil
}

// pull directs the payload to dst, and asks for it unless that has been done.
func (t *inbound) pull(dst []byte) {
	t.node.remove()
	t.dst = dst
	c, d, room := t.lane.conn, t.device(), len(dst)
	if d != nil {
		room = d.Len()
	}
	if n, first := t.begin(room); first {
		var flags wire.Flags
		if t.req == nil || c.card == nil || d != nil && c.card.device == nil {
			flags = wire.Refused // spares the sender an offer
		}
		if d != nil && n >= minShareBytes && c.mayShare() {
			flags, t.share = flags|wire.ToDevice, shareWanted
		}
		c.control(control{op: wire.Op(wire.Pull, flags, 0), arg: t.id, length: n})
	}
}

// begin starts to expect up to room bytes, unless the transfer does already.
func (t *inbound) begin(room int) (n int, first bool) {
	if n, first = t.Pull(room); first {
		c := t.lane.conn
		if c.pulling++; c.pulling == 1 {
			c.pieces++
		}
		c.progress++
	}
	return n, first
}

// pullIntoBudget asks for an unmatched message.
func (t *inbound) pullIntoBudget() {
	t.pull(t.msg.allocate())
	t.lane.settle()
}

// pullDue pulls the messages that have waited long enough, or leaves them to
// wait for budget.
func (e *Engine) pullDue(now int64) {
	for t := e.announced.first(); t != nil && t.due <= now; t = e.announced.first() {
		t.node.remove()
		if l := t.lane; chargeFor(t.Len()) <= l.room() {
			t.pullIntoBudget()
		} else {
			l.unpulled.push(&t.node, t)
			e.hungry.push(&l.hungryNode, l)
			l.conn.recall()
		}
	}
}

// redirect matches an unmatched transfer to r: what has come is copied, and the
// rest goes straight to r's buffer.
func (t *inbound) redirect(r *Request) {
	if t.Moved() != 0 {
		r.inherit(t.msg, t.Moved())
	}
	t.req = r
	t.pull(r.buf)
	t.msg.discard()
	t.lane.conn.transmit()
}

// unhold parts the transfer from its place in the unexpected queue.
func (t *inbound) unhold() {
	t.node.remove()
	t.lane.loan.heldEnvelopes--
	t.msg.transfer, t.msg = nil, nil
}

func (c *Conn) acceptData(id uint64, data []byte) error {
	t := c.current
	if t == nil || t.id != id {
		if t = c.inbound[id]; t == nil {
			return c.unknownTransfer()
		}
		c.current = t
	}
	if t.offered != 0 || t.share >= shareCopying {
		return errors.New("data came for a transfer that is being fetched")
	}
	offset, err := t.Piece(len(data))
	if err != nil {
		return err
	}
	if offset < len(t.dst) {
		t.store(offset, data)
	} else if d := t.device(); d != nil {
		t.storeOnDevice(d, offset, data)
	}
	if len(data) == 0 && t.State() != rendezvous.Complete {
		return errors.New("an empty piece of a transfer")
	}
	if t.req != nil {
		t.req.note(event.TransferBegin)
	}
	c.pieces++
	c.progress++
	t.fill()
	return nil
}

// hugeBytes is the length from which a message would push its own beginning out
// of the caches, so that fetching its destination into them is wasted.
const hugeBytes = 16 << 20

func (t *inbound) store(offset int, data []byte) {
	if len(t.dst) >= hugeBytes && t.Len() >= hugeBytes {
		cpu.CopyPast(t.dst[offset:], data)
	} else {
		copy(t.dst[offset:], data)
	}
}

// fill lets the link read on straight into the destination, for one turn, and
// completes the transfer if that was all.
func (t *inbound) fill() {
	const maxBytes = 1 << 20
	c := t.lane.conn
	if from := t.Moved(); c.filler != nil && t.Left() > 0 && from < len(t.dst) {
		end := min(len(t.dst), from+min(t.Left(), maxBytes))
		for n := -1; n != 0 && t.Moved() < end; {
			if n = c.filler.Fill(t.dst[t.Moved():end]); n > 0 {
				_, _ = t.Piece(n) // within Left, by the bound above
			}
		}
	}
	t.finishIfWhole()
}

func (t *inbound) finishIfWhole() {
	if t.State() != rendezvous.Complete {
		return
	}
	l, r := t.lane, t.req
	l.conn.received.add(t.Len())
	if r == nil {
		t.unhold()
		l.release(envelopeCharge)
		if l.backlog {
			l.offerBacklog()
		}
	}
	t.forget(true)
	if r != nil {
		r.received()
	}
}

func (c *Conn) unknownTransfer() error {
	if c.closing {
		return nil // we have dropped them all
	}
	return errors.New("a frame for a transfer that is not in progress")
}

func (c *Conn) acceptWithdrawal(id uint64) error {
	t := c.inbound[id]
	if t == nil {
		return c.unknownTransfer()
	}
	pulled := t.State() != rendezvous.Announced
	if err := t.Withdraw(); err != nil {
		return err
	}
	if r := t.drop(pulled); r != nil {
		r.repost()
	}
	return nil
}

// drop gives up a transfer, and returns the receive that was matched to it.
func (t *inbound) drop(pulled bool) *Request {
	if t.offered != 0 {
		t.orphan()
	}
	r := t.req
	if t.msg != nil {
		t.msg.discard()
	}
	t.forget(pulled)
	return r
}

func (t *inbound) forget(pulled bool) {
	c := t.lane.conn
	delete(c.inbound, t.id)
	if c.current == t {
		c.current = nil
	}
	if pulled {
		c.pulling--
	}
	*t = inbound{}
	inbounds.Put(t)
}

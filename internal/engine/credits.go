package engine

import (
	"errors"

	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// A receiver lends a lane two kinds of credit: bytes for eager messages, and
// envelopes for announcements. What is on loan and what is held in the
// unexpected queue count alike against the budgets of the connection and of the
// node, except for the lane's reserve, which is always there so that no lane can
// stall another.

const (
	// envelopeCharge stands for the memory of an announced message.
	envelopeCharge = 256
	// A grant is put off until it is worth a frame.
	minGrantBytes     = wire.ReserveBytes / 4
	minGrantEnvelopes = wire.ReserveEnvelopes / 4
	// A lane is lent up to eagerWindowBytes ahead of need for small messages,
	// and pushAhead times their length for those up to maxPushBytes.
	eagerWindowBytes = 1 << 20
	maxPushBytes     = 2 << 20
	pushAhead        = 4
	// Hungry lanes are looked at whenever this much has been freed.
	feedBytes = 64 << 10
	// maxCredit stops a peer from making a count overflow.
	maxCredit = 1 << 40
)

func chargeFor(length int) int { return length + wire.MessageCharge }

// budget is what a connection or a node has left.
type budget struct {
	bytes     int // for payloads
	envelopes int
	// windows is for the growth of loans. They may lie unused, so they get only
	// a part of bytes.
	windows int
}

func newBudget(total int) budget {
	return budget{bytes: total - total/8 - wire.ReserveBytes, envelopes: total/8/envelopeCharge - wire.ReserveEnvelopes, windows: total / 4}
}

// loan is a lane's account with its receiver.
type loan struct {
	bytes, envelopes          int // the peer may still use these
	low                       int // bytes is replenished when it falls below this
	window                    int // and up to this
	held, heldEnvelopes       int // by unexpected messages
	charged, chargedEnvelopes int // bytes and envelopes taken from the budgets at the last settle
	invited                   bool
	need                      int // what the peer has asked for and not been lent
}

func newLoan() loan {
	return loan{bytes: wire.ReserveBytes, envelopes: wire.ReserveEnvelopes, low: wire.ReserveBytes / 2, window: wire.ReserveBytes}
}

// settle brings the budgets up to date with the lane. A message that is received
// at once does not settle, which errs on the safe side.
func (l *Lane) settle() {
	c, a := l.conn, &l.loan
	bytes := max(0, a.bytes+a.held-wire.ReserveBytes)
	envelopes := max(0, a.envelopes+a.heldEnvelopes-wire.ReserveEnvelopes)
	for _, b := range [...]*budget{&c.budget, &c.e.budget} {
		b.bytes -= bytes - a.charged
		b.envelopes -= envelopes - a.chargedEnvelopes
	}
	a.charged, a.chargedEnvelopes = bytes, envelopes
}

// room returns how many more bytes the lane may lend or hold.
func (l *Lane) room() int {
	l.settle()
	c, a := l.conn, &l.loan
	return max(0, wire.ReserveBytes-a.bytes-a.held) + max(0, min(c.budget.bytes, c.e.budget.bytes))
}

func (l *Lane) envelopeRoom() int {
	c, a := l.conn, &l.loan
	return max(0, wire.ReserveEnvelopes-a.envelopes-a.heldEnvelopes) + max(0, min(c.budget.envelopes, c.e.budget.envelopes))
}

// widenWindow doubles the window for small messages, or makes it size if that is more.
func (l *Lane) widenWindow(size int) {
	limit := min(eagerWindowBytes, l.conn.e.opts.ConnBudget/16)
	l.resizeWindow(max(l.loan.window, min(max(2*l.loan.window, size), limit)))
}

// invite lends enough for messages of this length to be pushed, since one has
// found its receive waiting. That spares the next ones a round trip.
func (l *Lane) invite(length int) {
	if length > maxPushBytes {
		return
	}
	before := l.loan.window
	if l.resizeWindow(max(before, pushAhead*chargeFor(length))); l.loan.window != before || !l.loan.invited {
		l.loan.invited = true
		l.grant(wire.Invite)
	}
}

// recall asks for the credit that lies with the peer, because a message waits for
// the budget that it takes up.
func (c *Conn) recall() {
	for _, l := range c.inLanes {
		if l != nil && l.loan.window > wire.ReserveBytes {
			l.resizeWindow(0)
			l.loan.low = min(l.loan.low, l.loan.window/2)
			c.control(control{op: wire.Op(wire.Credit, wire.Recall, l.inNumber())})
		}
	}
}

// resizeWindow moves the window towards size, as far as the budgets allow.
func (l *Lane) resizeWindow(size int) {
	c := l.conn
	size = max(wire.ReserveBytes, size)
	growth := min(size-l.loan.window, c.budget.windows, c.e.budget.windows)
	l.loan.window += growth
	c.budget.windows -= growth
	c.e.budget.windows -= growth
}

// replenish tops up a lane that has used half of its loan.
func (l *Lane) replenish() {
	if l.loan.bytes < l.loan.low {
		l.widenWindow(0)
	}
	l.grant(0)
}

// grant lends what the lane lacks and the budgets allow. If flags has Answer,
// the peer waits to hear whether its need is met.
func (l *Lane) grant(flags wire.Flags) {
	c, a := l.conn, &l.loan
	need := a.need
	if c.recvErr != nil {
		return
	}
	if l.peerRetired || l.inOp == noOp {
		if l.unpulled.len != 0 {
			c.e.hungry.push(&l.hungryNode, l)
		}
		return
	}
	bytes := min(max(a.window, need)-a.bytes, l.room())
	short := a.bytes < need
	if bytes <= 0 || short && a.bytes+bytes < need || !short && bytes < minGrantBytes {
		bytes = 0
	}
	envelopes := min(wire.ReserveEnvelopes-a.envelopes, l.envelopeRoom())
	if envelopes < minGrantEnvelopes && a.envelopes > 0 {
		envelopes = 0
	}
	a.bytes += bytes
	a.envelopes += envelopes
	l.settle()

	if a.bytes >= need {
		a.need = 0
	} else if flags&wire.Answer != 0 {
		flags |= wire.Refused
	}
	a.low = a.window / 2
	if a.bytes < a.low {
		a.low = 0 // there is no point in trying again until memory is freed
	}
	if a.low == 0 || a.need != 0 || a.envelopes < wire.ReserveEnvelopes/2 || l.unpulled.len != 0 {
		c.e.hungry.push(&l.hungryNode, l)
	} else {
		l.hungryNode.remove()
	}
	if bytes > 0 || envelopes > 0 || flags != 0 {
		c.control(control{op: wire.Op(wire.Credit, flags, l.inNumber()), arg: wire.Grant(bytes, envelopes)})
	}
}

func (l *Lane) inNumber() uint16 {
	_, _, number := wire.ParseOp(l.inOp)
	return number
}

// release is called when the lane holds n bytes fewer.
func (l *Lane) release(n int) {
	e := l.conn.e
	if e.hungry.len == 0 {
		if l.unread == 0 || l.conn.ended || n >= feedBytes || l.loan.charged-l.loan.bytes-l.loan.held > feedBytes {
			l.settle()
		}
		return
	}
	l.settle()
	if e.freed += n; e.freed >= feedBytes {
		e.feedHungry()
	} else if l.hungryNode.listed() && (l.loan.held == 0 || l.loan.envelopes == 0) {
		l.feed()
	}
}

// feedHungry gives each hungry lane a turn at the budget, the longest waiting
// first.
func (e *Engine) feedHungry() {
	e.freed = 0
	for n := e.hungry.len; n > 0; n-- {
		e.hungry.pop().feed()
	}
}

// feed pulls the messages that wait for budget and fit now, then lends credit.
// The sender may be blocked on either, so the frames should not wait for a tick.
func (l *Lane) feed() {
	const maxMisses = 64
	if l.conn.recvErr != nil {
		return
	}
	for n, misses := l.unpulled.head, 0; n != nil && misses < maxMisses; {
		t := n.value
		n = n.next
		if chargeFor(t.Len()) <= l.room() {
			t.pullIntoBudget()
		} else {
			misses++
		}
	}
	l.grant(0)
	if l.conn.outgoing {
		l.conn.transmit()
	}
}

// closeLoan takes back what the peer can no longer use.
func (l *Lane) closeLoan() {
	l.loan.bytes, l.loan.envelopes, l.loan.low = 0, 0, 0
	l.hungryNode.remove()
	l.resizeWindow(0)
	l.settle()
}

func (l *Lane) acceptNeed(need uint64) error {
	if need > uint64(chargeFor(plugins.MaxFrame)) {
		return errors.New("a request for more credit than any frame costs")
	}
	l.widenWindow(8 * int(need))
	l.loan.need = int(need)
	l.grant(wire.Answer)
	return nil
}

func (l *Lane) acceptRefund(n uint64) error {
	if n > uint64(l.loan.bytes) {
		return errors.New("a refund of credit that was never lent")
	}
	l.loan.bytes -= int(n)
	l.loan.invited = false
	l.resizeWindow(0)
	l.loan.low = min(l.loan.low, l.loan.window/2)
	l.release(int(n))
	return nil
}

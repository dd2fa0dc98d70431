package engine

import (
	"errors"

	"github.com/spindle-go/spindle/internal/wire"
)

// This is the sender's side of credits.go. Callers hold tx, except for acceptCredit.

// ask requests credit for a message, unless the answer is known or on its way.
func (l *Lane) ask(cost int) {
	if !l.asked && !l.refused && !l.conn.finSent {
		l.asked = true
		l.conn.control(control{op: wire.Op(wire.Need, 0, l.number), arg: uint64(cost)})
	}
}

func (l *Lane) acceptCredit(arg uint64, flags wire.Flags) error {
	c := l.conn
	bytes, envelopes := wire.ParseGrant(arg)
	c.tx.Lock()
	defer c.tx.Unlock()
	if l.credit+bytes > maxCredit || l.envelopes+envelopes > maxCredit {
		return errors.New("a grant of absurd credit")
	}
	l.credit += bytes
	l.envelopes += envelopes
	l.asked = l.asked && flags&wire.Answer == 0
	l.refused = flags&wire.Refused != 0 || l.refused && bytes == 0
	l.invited = l.invited || flags&wire.Invite != 0
	if flags&wire.Recall != 0 {
		l.refund()
	}
	if l.queue.len != 0 {
		c.ready.push(&l.readyNode, l)
		c.wantTurn()
	}
	return nil
}

// refund gives back credit beyond the reserve: on request, and when the lane is
// idle and would keep it from others for ever.
func (l *Lane) refund() {
	if n := l.credit - wire.ReserveBytes; n > 0 && !l.conn.finSent && !l.retired {
		l.credit, l.invited = wire.ReserveBytes, false
		l.conn.control(control{op: wire.Op(wire.Refund, 0, l.number), arg: uint64(n)})
	}
}

package engine

import (
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/wire"
)

// Each side numbers the spaces that it sends in. The number of a closed space is
// retired behind its last message, and is free once the receiver has answered.
// That waits until no message of the lane is unread, so a peer never holds more
// than wire.MaxSpaces reserves.

// numbers is the state of a connection's own.
type numbers struct {
	mayRetire bool // the peer knows the frames
	retiring  int  // lanes of closed spaces whose number will be free
	free      []uint16
}

// AllowRetiring says, before the first Start, that the peer has offered
// wire.RetireFeature.
func (c *Conn) AllowRetiring() {
	c.e.lock()
	defer c.e.mu.Unlock()
	c.numbers.mayRetire = true
	for _, l := range c.outLanes {
		if l.space.closed {
			c.numbers.retiring++
			c.ready.push(&l.readyNode, l)
		}
	}
}

func laneAt(lanes []*Lane, number uint16) *Lane {
	if int(number) < len(lanes) {
		return lanes[number]
	}
	return nil
}

// name gives the lane a number if one is left. The caller holds tx.
func (l *Lane) name() bool {
	c, n := l.conn, &l.conn.numbers
	switch last := len(n.free) - 1; {
	case last >= 0:
		l.number, n.free = n.free[last], n.free[:last]
		c.outLanes[l.number] = l
	case len(c.outLanes) < wire.MaxSpaces:
		l.number = uint16(len(c.outLanes))
		c.outLanes = append(c.outLanes, l)
	default:
		return false
	}
	if l.space.closed && n.mayRetire {
		n.retiring++
	}
	l.named, l.op = true, wire.Op(wire.Eager, 0, l.number)
	c.control(control{op: wire.Op(wire.Space, 0, l.number)})
	return true
}

func (l *Lane) outOfNumbers() error {
	return fmt.Errorf("spindle: send to %q in space %q: the connection has its limit of %d spaces in use", l.conn.peer, l.space.name, wire.MaxSpaces)
}

// awaitNumber is the turn of a lane that has sends and no number. Its messages
// wait for another turn, so that the name goes first.
func (l *Lane) awaitNumber() {
	switch c := l.conn; {
	case l.name():
		c.ready.push(&l.readyNode, l)
	case c.numbers.retiring != 0:
		c.blocked.push(&l.readyNode, l)
	default:
		completeAll(&l.queue, l.outOfNumbers())
	}
}

// retireIfDue is called, under tx, when the lane has no send queued.
func (l *Lane) retireIfDue() {
	if c := l.conn; l.space.closed && l.named && !l.retired && c.numbers.mayRetire && c.sendErr == nil {
		l.retired = true
		c.control(control{op: wire.Op(wire.Retire, 0, l.number)})
	}
}

func (l *Lane) acceptRetired() error {
	c := l.conn
	if !l.retired {
		return errors.New("an answer for a space that was not retired")
	}
	c.tx.Lock()
	l.named = false
	c.tx.Unlock()
	c.outLanes[l.number] = nil
	c.numbers.retiring--
	c.numbers.free = append(c.numbers.free, l.number)
	l.dropIfSpent()
	c.unblock()
	return nil
}

func (c *Conn) acceptSpace(number uint16, name []byte) error {
	if int(number) > len(c.inLanes) || laneAt(c.inLanes, number) != nil || number >= wire.MaxSpaces || len(name) > wire.MaxSpaceName {
		return fmt.Errorf("space number %d with a name of %d bytes, after %d spaces", number, len(name), len(c.inLanes))
	}
	l := c.lane(c.e.space(string(name)))
	if l.inOp != noOp {
		return fmt.Errorf("space %q was named twice", l.space.name)
	}
	l.inOp, l.loan = wire.Op(wire.Eager, 0, number), newLoan()
	if int(number) == len(c.inLanes) {
		c.inLanes = append(c.inLanes, nil)
	}
	c.inLanes[number] = l
	return nil
}

func (l *Lane) acceptRetire() error {
	if l == l.conn.main {
		return errors.New("the default space was retired")
	}
	lent := l.loan.bytes
	l.peerRetired = true
	l.closeLoan()
	l.loan.need = 0
	l.release(lent) // it may stand for the Refund that another lane waits for
	if l.unread == 0 {
		l.answerRetire()
	} else {
		l.grant(0) // announced messages may still wait for budget
	}
	return nil
}

func (l *Lane) answerRetire() {
	c, number := l.conn, l.inNumber()
	l.closeLoan()
	l.peerRetired, l.inOp, c.inLanes[number] = false, noOp, nil
	if c.recvErr == nil {
		c.control(control{op: wire.Op(wire.Retired, 0, number)})
	}
	l.dropIfSpent()
}

// dropIfSpent forgets a lane that neither side can use any more.
func (l *Lane) dropIfSpent() {
	c, s := l.conn, l.space
	if (s.closed || !s.opened) && !l.named && l.inOp == noOp && l.queue.len == 0 && c.lanes[s] == l && !c.drained {
		l.readyNode.remove()
		l.deliveringNode.remove()
		delete(c.lanes, s)
		s.forget(l)
	}
}

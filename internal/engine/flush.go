package engine

import (
	"context"
	"errors"

	"github.com/spindle-go/spindle/internal/wire"
)

// flushes are the Flush calls of a connection. Each waits for the copies that
// were accepted before it to leave, and then for the answer to a later ping.
// One ping is in flight at a time, and serves all that are ready for it.
type flushes struct {
	waiting, pinged list[Request]
	pings, pongs    uint64
}

// Flush waits until every completed send on the connection has reached the peer.
func (c *Conn) Flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := newRequest(kindFlush, c.main.space, c.main, nil)
	c.e.lock()
	c.e.calls++
	r.activate(Match{})
	switch {
	case c.closing:
		r.complete(c.sendErr)
	case c.ended:
		r.complete(c.result)
	default:
		c.want()
		r.copyNo = c.lastCopy
		c.flushes.waiting.push(&r.node, r)
		c.transmit()
	}
	_, err := r.result(ctx)
	return err
}

// pingIfDue does nothing once either side closes: the end answers all flushes.
func (c *Conn) pingIfDue() {
	f := &c.flushes
	if f.waiting.len == 0 || f.pings != f.pongs || c.sendErr != nil {
		return
	}
	oldest := c.copies.first()
	for r := f.waiting.first(); r != nil && (oldest == nil || oldest.copyNo > r.copyNo); r = f.waiting.first() {
		r.node.remove()
		f.pinged.push(&r.node, r)
	}
	if f.pinged.len != 0 {
		f.pings++
		c.control(control{op: wire.Op(wire.Ping, 0, 0), arg: f.pings})
	}
}

func (c *Conn) acceptPong(n uint64) error {
	f := &c.flushes
	if n != f.pings || n == f.pongs {
		return errors.New("an answer to a ping that was not sent")
	}
	f.pongs = n
	completeAll(&f.pinged, nil)
	if f.waiting.len != 0 {
		c.transmit()
	}
	return nil
}

func completeAll(l *list[Request], err error) {
	for r := l.pop(); r != nil; r = l.pop() {
		r.complete(err)
	}
}

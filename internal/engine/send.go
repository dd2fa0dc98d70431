package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/rendezvous"
)

// PostSend starts a send.
func (l *Lane) PostSend(tag uint64, data []byte) *Request {
	return l.post(l.newSend(kindSend, tag, data))
}

// SendParts sends several slices as one message.
func (l *Lane) SendParts(ctx context.Context, tag uint64, parts [][]byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := l.newSendParts(tag, parts)
	if r.sendEager() {
		r.Release()
		return nil
	}
	return l.sendAndWait(ctx, r)
}

// PostSendParts starts a SendParts.
func (l *Lane) PostSendParts(tag uint64, parts [][]byte) *Request {
	return l.post(l.newSendParts(tag, parts))
}

// SendSync sends a message and waits until it has been matched.
func (l *Lane) SendSync(ctx context.Context, tag uint64, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.sendAndWait(ctx, l.newSend(kindSendSync, tag, data))
}

// PostSendSync starts a SendSync.
func (l *Lane) PostSendSync(tag uint64, data []byte) *Request {
	return l.post(l.newSend(kindSendSync, tag, data))
}

func (l *Lane) newSend(kind requestKind, tag uint64, data []byte) *Request {
	r := newRequest(kind, l.space, l, data)
	r.status = Status{Lane: l.conn.main, Tag: tag, Len: len(data)}
	return r
}

func (l *Lane) newSendParts(tag uint64, parts [][]byte) *Request {
	r := l.newSend(kindSend, tag, nil)
	for _, p := range parts {
		r.status.Len += len(p)
	}
	if r.status.Len > l.conn.eagerLimit() {
		r.parts = slices.Clone(parts)
		return r
	}
	r.owned = newBuffer(r.status.Len)
	r.buf = r.owned.bytes[:0]
	for _, p := range parts {
		r.buf = append(r.buf, p...)
	}
	return r
}

// sendEager tries the fast path for a send that nobody else knows of yet, so
// completing it needs no lock.
func (r *Request) sendEager() bool {
	if r.kind == kindSendSync || r.parts != nil || !r.lane.sendEager(r.status.Tag, r.buf) {
		return false
	}
	r.sent()
	return true
}

// sent completes a send whose bytes have all gone to the link.
func (r *Request) sent() {
	r.status.N = r.status.Len
	r.complete(nil)
}

func (l *Lane) post(r *Request) *Request {
	if !r.sendEager() {
		e := l.conn.e
		e.lock()
		l.submit(r)
		e.unlock()
	}
	return r
}

func (l *Lane) sendAndWait(ctx context.Context, r *Request) error {
	e := l.conn.e
	e.lock()
	e.calls++
	// A sender that never waits still comes here for credit. The beat keeps the
	// poller from arming the link meanwhile, which would cost a wake-up for
	// every grant.
	if e.polls += beatPolls / 4; e.polls >= beatPolls {
		e.beat(l)
	}
	l.submit(r)
	r.finish(ctx)
	e.unlock()
	err := r.err
	r.Release()
	return err
}

// submit queues a send, and moves it as far as it can go now.
func (l *Lane) submit(r *Request) {
	r.activate(Match{})
	l.collectCredit(r.status.Len)
	if err := l.admit(r.status.Len); err != nil {
		r.complete(err)
		return
	}
	l.queueSend(r)
}

// queueSend is the rest of submit, for a send that has been admitted.
func (l *Lane) queueSend(r *Request) {
	c := l.conn
	r.fence = c.lastFence
	l.queue.push(&r.node, r)
	c.ready.push(&l.readyNode, l)
	c.tx.Lock()
	l.clear = false
	c.transmitLocked()
	c.tx.Unlock()
}

// collectCredit looks for a grant on the link if a message of n bytes needs one.
func (l *Lane) collectCredit(n int) {
	c := l.conn
	if n > c.eagerLimit() && (!l.invited || n > maxPushBytes) {
		return
	}
	c.tx.Lock()
	short := l.credit < n+wire.MessageCharge
	c.tx.Unlock()
	if short {
		c.e.heat(c)
		c.receive(false)
	}
}

// admit returns why a message of n bytes cannot be sent, or else makes sure that
// the lane has a number, or may wait for one.
func (l *Lane) admit(n int) error {
	c := l.conn
	c.want()
	switch {
	case c.sendErr != nil:
		return c.sendErr
	case n > wire.MaxMessage:
		return fmt.Errorf("%w: %d bytes to %q; the limit is 16 GiB", errs.ErrTooLarge, n, c.peer)
	case l.space.invalid != nil:
		return l.space.invalid
	case l.named:
		return nil
	}
	c.tx.Lock()
	defer c.tx.Unlock()
	if !l.name() && c.numbers.retiring == 0 {
		return l.outOfNumbers()
	}
	return nil
}

// withdraw takes back a send of which no byte has left, and reports whether it
// could. The caller completes r and then transmits.
func (c *Conn) withdraw(r *Request) bool {
	if r.sender.State() == rendezvous.Idle {
		r.node.remove()
		c.ready.push(&r.lane.readyNode, r.lane) // the next may be able to go
		c.unblock()
		return true
	}
	if !r.sender.Withdraw() {
		return false
	}
	r.node.remove()
	delete(c.outbound, r.id)
	c.control(control{op: wire.Op(wire.Withdraw, 0, 0), arg: r.id})
	return true
}

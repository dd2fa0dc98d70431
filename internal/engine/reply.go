package engine

import (
	"fmt"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/wire"
)

// Sends that may not wait leave a copy in the lane's reply queue. Handlers pause
// while that is half full, and it takes one more message of any size until it is
// full, so one reply per message always has room.

// copyCharge stands for the request that carries a copy.
const copyCharge = 384

// TrySend sends a message or, if that would wait, returns ErrWouldBlock.
func (l *Lane) TrySend(tag uint64, data []byte) error {
	if l.sendEager(tag, data) {
		return nil
	}
	c, n := l.conn, len(data)
	e := c.e
	e.lock()
	defer e.unlock()
	l.collectCredit(n)
	if err := l.admit(n); err != nil {
		return err
	}
	if n > max(c.eagerLimit(), e.opts.ReplyQueue) && c.started {
		return fmt.Errorf("%w: %w for TrySend: %d bytes, and ReplyQueue is %d: use Send or PostSend", errs.ErrWouldBlock, errs.ErrTooLarge, n, e.opts.ReplyQueue)
	}
	c.ready.push(&l.readyNode, l)
	c.transmit()
	if !l.named || l.queue.len != 0 || c.stalled || c.link == nil || c.pausing || c.fences.len != 0 {
		return errs.ErrWouldBlock
	}
	if n <= c.eagerLimit() {
		return l.retryEager(tag, data)
	}
	if l.envelopes == 0 || l.copied != 0 && l.copied+n > e.opts.ReplyQueue/2 {
		return errs.ErrWouldBlock
	}
	l.submitCopy(tag, data)
	return nil
}

// retryEager is the fast path with mu held. If credit is short it asks for more,
// so that a later try can succeed.
func (l *Lane) retryEager(tag uint64, data []byte) error {
	c := l.conn
	c.tx.Lock()
	defer c.tx.Unlock()
	defer c.transmitLocked()
	if cost := len(data) + wire.MessageCharge; l.credit < cost {
		l.ask(cost)
	} else if l.putEager(tag, data) {
		if c.e.observed {
			l.reportEager(tag, data)
		}
		return nil
	}
	return errs.ErrWouldBlock
}

// Reply sends a message without waiting, from a copy if need be.
func (l *Lane) Reply(tag uint64, data []byte) error {
	if l.sendEager(tag, data) {
		return nil
	}
	e := l.conn.e
	e.lock()
	defer e.unlock()
	l.collectCredit(len(data))
	if err := l.admit(len(data)); err != nil {
		return err
	}
	if l.copied > e.opts.ReplyQueue+copyCharge {
		return fmt.Errorf("%w: %d bytes of replies wait for %q; ReplyQueue is %d", errs.ErrWouldBlock, l.copied, l.conn.peer, e.opts.ReplyQueue)
	}
	l.submitCopy(tag, data)
	return nil
}

func (l *Lane) submitCopy(tag uint64, data []byte) {
	c := l.conn
	b := newBuffer(len(data))
	copy(b.bytes, data)
	r := l.newSend(kindSendCopy, tag, b.bytes)
	c.lastCopy++
	r.owned, r.copyNo = b, c.lastCopy
	c.copies.push(&r.copyNode, r)
	l.copied += len(data) + copyCharge
	r.activate(Match{})
	l.queueSend(r)
}

// copyGone accounts for a copy that has left, or never will.
func (l *Lane) copyGone(r *Request) {
	r.copyNode.remove()
	l.copied -= r.status.Len + copyCharge
	if r.err != nil {
		l.conn.dropped++
	}
	if l.backlog && !l.paused() {
		l.offerBacklog()
	}
}

// paused reports whether the lane's handlers wait for its replies to leave.
func (l *Lane) paused() bool { return l.copied > l.conn.e.opts.ReplyQueue/2 }

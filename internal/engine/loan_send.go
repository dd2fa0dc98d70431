package engine

import (
	"context"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// Send sends data, which is the start of the loan's buffer.
func (t LoanTicket) Send(ctx context.Context, tag uint64, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b := t.b
	if b == nil || !b.turn.CompareAndSwap(t.turn, t.turn+1) {
		return errLoanEnded
	}
	var err error
	l := b.lane
	switch {
	case len(data) > len(b.data) || len(data) != 0 && &data[0] != &b.data[0]:
		err = errLoanReplaced
	case b.block == nil || len(data) < minSharedLoan:
		err = l.Send(ctx, tag, data)
	case l.sendLoaned(b, tag, len(data)):
		return nil
	default:
		r := l.newSend(kindSend, tag, data)
		r.loan = b
		err = l.sendAndWait(ctx, r)
	}
	if err != nil {
		b.turn.Store(t.turn)
		return err
	}
	t.giveUp(l.conn)
	return nil
}

// sendLoaned is sendEager for a loan.
func (l *Lane) sendLoaned(b *loanBuffer, tag uint64, n int) bool {
	c := l.conn
	c.tx.Lock()
	result, flushing := plugins.Full, c.held
	if c.clear && l.clear && l.credit >= loanCharge && b.mapped && !b.stale {
		result = l.putLoaned(b, tag, n)
	}
	c.tx.Unlock()
	if result == plugins.Held && !flushing {
		c.request(commandFlush)
	}
	return result != plugins.Full
}

// putLoaned gives the link a message that lies in b, with tx held.
func (l *Lane) putLoaned(b *loanBuffer, tag uint64, n int) plugins.Result {
	c, ld := l.conn, &l.conn.lender
	_, _, number := wire.ParseOp(l.op)
	raceSend()
	result := c.link.Send(plugins.Header{Op: wire.Op(wire.Loaned, 0, number), Arg: tag}, wire.AppendAnnounce(ld.body[:0], uint64(b.slot), n))
	if result == plugins.Full {
		return result
	}
	c.held = c.held || result == plugins.Held
	l.credit -= loanCharge
	c.sent.add(n)
	ld.collect(min(ld.away.len, 2))
	b.sends, b.sentIn = b.sends+1, b.turn.Load()
	ld.away.push(&b.node, b)
	return result
}

// putQueuedLoan sends r, the first in the lane's queue, or makes it an ordinary
// send. It reports false if the lane has to wait, for credit or the peer's answer.
func (l *Lane) putQueuedLoan(r *Request) bool {
	c, b := l.conn, r.loan
	switch {
	case b.stale, l.credit < loanCharge && l.refused:
		r.loan = nil
	case !b.mapped:
		c.blocked.push(&l.readyNode, l)
		return false
	case l.credit < loanCharge:
		l.ask(loanCharge)
		return false
	case l.putLoaned(b, r.status.Tag, r.status.Len) == plugins.Full:
		c.stalled = true
	default:
		c.progress++
		r.node.remove()
		r.note(event.Left)
		r.sent()
	}
	return true
}

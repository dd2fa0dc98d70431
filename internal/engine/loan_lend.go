package engine

import (
	"errors"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
)

var privateLoans = sync.Pool{New: func() any { return new(loanBuffer) }}

// LoanTicket stands for one loan. It is harmless after that has ended.
type LoanTicket struct {
	b    *loanBuffer
	turn uint64
}

// Loan lends a buffer of n bytes, for a message in the lane.
func (l *Lane) Loan(n int) ([]byte, LoanTicket, error) {
	var b *loanBuffer
	if n >= minSharedLoan && n <= wire.MaxMessage {
		b = l.conn.sharedBuffer(n)
	}
	if b != nil {
		b.data = b.block.Data[:n:n]
	} else if err := checkLoan(n); err != nil {
		return nil, LoanTicket{}, err
	} else {
		b = privateLoans.Get().(*loanBuffer)
		b.private = newBuffer(n)
		b.data = b.private.bytes[:n:n]
	}
	b.lane = l
	return b.data, LoanTicket{b, b.turn.Load()}, nil
}

func checkLoan(n int) error {
	switch {
	case n < 0:
		return fmt.Errorf("spindle: a loan of %d bytes: want 0 or more", n)
	case n > wire.MaxMessage:
		return fmt.Errorf("%w: a loan of %d bytes; the limit is 16 GiB", errs.ErrTooLarge, n)
	case n > 1<<maxPooledBits:
		if err := shared.Available(n); err != nil {
			return fmt.Errorf("spindle: no memory for a loan: %w", err)
		}
	}
	return nil
}

// Shared reports whether the peer has the buffer mapped, or is about to.
func (t LoanTicket) Shared() bool { return t.b != nil && t.b.block != nil }

// Release ends the loan, unless it has ended.
func (t LoanTicket) Release() {
	if t.b != nil && t.b.turn.CompareAndSwap(t.turn, t.turn+1) {
		t.giveUp(t.b.lane.conn)
	}
}

// giveUp frees the buffer, unless this loan has left in it.
func (t LoanTicket) giveUp(c *Conn) {
	b := t.b
	if b.block == nil {
		b.private.release()
		b.lane, b.data, b.private = nil, nil, nil
		privateLoans.Put(b)
		return
	}
	c.tx.Lock()
	defer c.tx.Unlock()
	switch {
	case b.sentIn > t.turn:
	case b.stale:
		c.discard(b.block)
	default:
		c.lender.free.push(&b.node, b)
	}
}

var (
	errLoanEnded    = errors.New("spindle: the loan has been sent or released, or was never made")
	errLoanReplaced = errors.New("spindle: the loan's Data does not start where it did: it may only be cut short")
)

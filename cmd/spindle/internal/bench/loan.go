package bench

import (
	"context"

	"github.com/spindle-go/spindle"
)

// lender is one side of a ping-pong of loaned and borrowed messages. Unless the
// pass checks every byte, it neither writes nor reads a payload: the sequence
// number is in the tag.
type lender struct {
	conn *spindle.Conn
	pass
	size int
	// copied says that some message, in either direction, was not handed over in place.
	copied bool
}

// loanTag is that of message seq of a pass, or of the end marker in its place.
func loanTag(seq uint64) spindle.Tag { return tagLoans | spindle.Tag(uint32(seq)) }

func (l *lender) send(ctx context.Context, seq uint64) error {
	loan, err := l.conn.Loan(l.size)
	if err != nil {
		return err
	}
	l.copied = l.copied || !loan.Shared()
	if l.everyByte {
		fill(loan.Data, seq)
	}
	if err = loan.Send(ctx, loanTag(seq)); err != nil {
		loan.Release()
	}
	return err
}

func (l *lender) receive(ctx context.Context, seq uint64) error {
	m, err := l.conn.Borrow(ctx, spindle.Match{Tag: loanTag(seq)})
	if err != nil {
		return err
	}
	defer m.Release()
	switch n := len(m.Data); {
	case n != l.size && n == len(endMarker(l.size)):
		return errEndOfPass
	case n != l.size, l.everyByte && !filled(m.Data, seq):
		return corrupt(seq)
	}
	l.copied = l.copied || !m.Shared()
	return nil
}

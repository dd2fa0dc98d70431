package spindle

import (
	"context"

	"github.com/spindle-go/spindle/internal/engine"
)

// Loan is a buffer to fill in place and send. On shared memory the peer has it
// mapped, so the message is never copied if the peer takes it with Borrow. The
// peer can see it while it is being filled.
type Loan struct {
	// Data is the message. At first it holds leftovers of earlier ones, so fill all
	// of it. It may be cut short, as in Data[:n], but not replaced. It is valid
	// until Send succeeds or Release is called, even if the connection ends. After
	// that it belongs to another message, which a write would corrupt.
	Data []byte

	ticket engine.LoanTicket
}

// Loan lends a buffer of size bytes for one message in c's space, and never waits.
// The buffer is private, and Send copies it, on any plugin but shm, under
// Config.Reconnect, below 1 KiB, past Config.LoanBudget or 256 buffers, and while
// 16 new buffers wait for the peer to map them.
func (c *Conn) Loan(size int) (l Loan, err error) {
	l.Data, l.ticket, err = c.lane().Loan(size)
	return
}

// Shared reports whether the buffer is shared memory, so that no copy is needed. A
// message that is cut to under 1 KiB is copied all the same.
func (l Loan) Shared() bool { return l.ticket.Shared() }

// Send is [Conn.Send] for Data, and ends the loan if it succeeds. After an error
// the loan is still the caller's, to send again or to release. The message is an
// ordinary one: any receive or handler can take it, by copying.
func (l Loan) Send(ctx context.Context, tag Tag) error {
	return l.ticket.Send(ctx, uint64(tag), l.Data)
}

// Release ends the loan without sending. After Send or Release it does nothing, so
// it can be deferred.
func (l Loan) Release() { l.ticket.Release() }

// Borrowed is a message whose Data is valid until Release, even if the connection
// ends. If it is Shared, the peer could change it meanwhile: copy what has to be
// checked before it is trusted.
type Borrowed struct {
	Message
	ticket engine.BorrowTicket
}

// take fills b in place, since copying it would cost as much as the receive.
func (b *Borrowed) take(ctx context.Context, s *engine.Space, from *engine.Lane, m Match) error {
	lane, tag, data, ticket, err := s.Borrow(ctx, from, m.engine())
	if lane != nil {
		b.Conn, b.Tag, b.Data, b.lane, b.ticket = (*Conn)(lane.Conn().Lane()), Tag(tag), data, lane, ticket
	}
	return err
}

// Shared reports whether Data is the sender's own buffer.
func (b Borrowed) Shared() bool { return b.ticket.Shared() }

// Release gives the buffer back; Data then belongs to another message, and touching
// it may crash the program. It is idempotent.
func (b Borrowed) Release() { b.ticket.Release() }

// Borrow is RecvMessage without the copy or the allocation. A message that was
// sent from a shared [Loan] is handed over where it lies. Any other is received
// into a recycled buffer, of Config.MaxAlloc at most.
func (c *Conn) Borrow(ctx context.Context, m Match) (b Borrowed, err error) {
	err = b.take(ctx, c.lane().Space(), c.lane(), m)
	return
}

// Borrow is [Conn.Borrow] from any connection.
func (n *Node) Borrow(ctx context.Context, m Match) (Borrowed, error) {
	return (*Space)(n.space).Borrow(ctx, m)
}

// Borrow is [Node.Borrow] in this space.
func (s *Space) Borrow(ctx context.Context, m Match) (b Borrowed, err error) {
	err = b.take(ctx, s.engine(), nil, m)
	return
}

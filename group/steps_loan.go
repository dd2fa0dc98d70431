package group

import (
	"context"
	"errors"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group/internal/schedule"
)

// On shared memory an exchange of this length goes in a loan. Neither rank then needs the
// other to be running while it copies, and numbers are merged where they lie, which saves a
// copy. A step that only sends is better served by the ring, where both copy at once.
const (
	minLentBytes = 32 << 10
	maxLentBytes = 1 << 20
)

// exchangeByLoan takes a step that sends and receives, unless it can get no shared loan.
func (g *Group) exchangeByLoan(ctx context.Context, s *schedule.Step, out, place []byte, m merger) (lent bool, _ *stepError) {
	to, toErr := g.link(s.To)
	from, fromErr := g.link(s.From)
	if toErr != nil || fromErr != nil {
		return false, nil // the ordinary step says why
	}
	loan, err := to.collective.Loan(len(out))
	defer loan.Release()
	if err != nil || !loan.Shared() {
		return false, nil
	}
	copy(loan.Data, out)
	g.calls.awaited.Store(int32(s.From))
	if err := loan.Send(ctx, spindle.Tag(g.calls.tag)); err != nil {
		return true, &stepError{rank: s.To, peer: to.peer, err: err, untouched: true}
	}

	// The peer could change a borrowed value under a function of the program's.
	if _, builtIn := m.(kernel); builtIn && s.Merge != schedule.Store {
		b, err := from.collective.Borrow(ctx, spindle.AnyTag)
		defer b.Release()
		if !errors.Is(err, spindle.ErrTooLarge) { // it was not lent, and stays queued
			failure := g.checkReceived(s, from, spindle.Status{Tag: b.Tag, Len: len(b.Data)}, len(place), err)
			if failure == nil {
				merge(m, s.Merge, place, b.Data)
			}
			return true, failure
		}
	}
	in := g.inbox(s, place)
	st, err := from.collective.Recv(ctx, spindle.AnyTag, in)
	failure := g.checkReceived(s, from, st, len(in), err)
	if failure == nil {
		merge(m, s.Merge, place, in)
	}
	return true, failure
}

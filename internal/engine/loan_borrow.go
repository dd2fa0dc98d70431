package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/cpu"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// hold keeps a borrowed message's memory.
type hold struct {
	turn    atomic.Uint64 // whoever raises it gives the memory back
	loaned  *peerBuffer
	private *buffer
}

var holds = sync.Pool{New: func() any { return new(hold) }}

// BorrowTicket stands for one borrowed message. It is harmless after Release.
type BorrowTicket struct {
	hold   *hold
	turn   uint64
	shared bool
}

// Shared reports whether the message lies in the peer's buffer.
func (t BorrowTicket) Shared() bool { return t.shared }

// Release gives the memory back, unless that has been done.
func (t BorrowTicket) Release() {
	h := t.hold
	if h == nil || !h.turn.CompareAndSwap(t.turn, t.turn+1) {
		return
	}
	if h.loaned != nil {
		h.loaned.giveBack()
	}
	h.private.release()
	h.loaned, h.private = nil, nil
	holds.Put(h)
}

// Borrowed is a message whose Data is valid until its Ticket is released.
type Borrowed struct {
	Lane   *Lane // that it came in
	Tag    uint64
	Data   []byte
	Ticket BorrowTicket
}

func newTicket(loaned *peerBuffer, private *buffer) BorrowTicket {
	h := holds.Get().(*hold)
	h.loaned, h.private = loaned, private
	return BorrowTicket{h, h.turn.Load(), loaned != nil}
}

// Borrow receives a message where it lies, or else into a recycled buffer.
func (s *Space) Borrow(ctx context.Context, from *Lane, m Match, b *Borrowed) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e := s.e
	e.lock()
	e.calls++
	l, f := s.pollAlone(from, m)
	if f != nil && l.borrowAtOnce(f, m, b) {
		e.unlock()
		return nil
	}
	r := newRequest(kindBorrow, s, from, nil)
	if r.post(m); f != nil {
		l.conn.acceptBehind(f)
	}
	lane := r.awaitLane(ctx)
	*b = Borrowed{Lane: lane, Tag: r.status.Tag}
	err := r.err
	if err == nil {
		b.Data, b.Ticket = r.buf, newTicket(r.loaned, r.owned)
	} else {
		r.owned.release()
	}
	r.Release()
	return err
}

// pollAlone is the first half of Recv's fast path, which spells it out for speed:
// if nothing else needs doing, it looks at one link for a moment. The caller has to
// deal with the frame that it returns.
func (s *Space) pollAlone(l *Lane, m Match) (*Lane, *plugins.Frame) {
	e := s.e
	if e.pollerDrives() {
		e.driver = nil
	}
	if e.polls++; e.polls >= beatPolls {
		e.beat(l)
	}
	if l == nil || !l.conn.hot || l.conn.outgoing || l.conn.closing || e.commands.Load() != nil || s.find(l, m) != nil {
		return nil, nil
	}
	// In a dialogue the peer uses two buffers in turn.
	if p := l.conn.peerBuffer(uint64(l.conn.recentSlots[0])); p != nil {
		p.view.PrepareReturn()
	}
	for i := range quickPolls {
		f, _ := l.conn.link.Recv() // an error is final, so the driver finds it
		if f != nil {
			raceReceive()
			return l, f
		}
		if !e.idle.eager || e.driver != nil || e.turns.runnable != 0 || e.contenders.Load() != 0 {
			break
		}
		if e.polls++; i >= keenPolls {
			cpu.Pause()
		}
	}
	return nil, nil
}

// borrowAtOnce takes f if it is a message for m that needs nothing else done.
func (l *Lane) borrowAtOnce(f *plugins.Frame, m Match, b *Borrowed) bool {
	c, n := l.conn, len(f.Data)
	credit := l.loan.bytes - chargeFor(n)
	if l.inOp == noOp || !m.matches(f.Arg) || credit < l.loan.low || c.finSeen || l.space.posted.Len() != 0 {
		return false
	}
	switch {
	case f.Op == l.inOp && n <= c.e.opts.MaxAlloc:
		private := newBuffer(n)
		copy(private.bytes, f.Data)
		b.Data, b.Ticket = private.bytes[:n:n], newTicket(nil, private)
	case f.Op == wire.Op(wire.Loaned, 0, l.inNumber()):
		p, length, err := c.parseLoaned(f.Data)
		if err != nil {
			return false
		}
		p.refs.Add(1)
		c.recentSlots = [...]uint8{c.recentSlots[1], p.slot}
		b.Data, b.Ticket = p.view.Data[:length:length], newTicket(p, nil)
	default:
		return false
	}
	l.loan.bytes = credit
	c.received.add(len(b.Data))
	b.Lane, b.Tag = l, f.Arg
	return true
}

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
	shared  bool          // set once: which of the next two it has, and which pool it is of
	loaned  *peerBuffer
	private *buffer
}

var (
	privateHolds = sync.Pool{New: func() any { return new(hold) }}
	sharedHolds  = sync.Pool{New: func() any { return &hold{shared: true} }}
)

// BorrowTicket stands for one borrowed message. It is harmless after Release.
type BorrowTicket struct {
	hold *hold
	turn uint64
}

func holdPrivate(b *buffer) BorrowTicket {
	h := privateHolds.Get().(*hold)
	h.private = b
	return BorrowTicket{h, h.turn.Load()}
}

func holdShared(p *peerBuffer) BorrowTicket {
	h := sharedHolds.Get().(*hold)
	h.loaned = p
	return BorrowTicket{h, h.turn.Load()}
}

// Shared reports whether the message lies in the peer's buffer.
func (t BorrowTicket) Shared() bool { return t.hold != nil && t.hold.shared }

// Release gives the memory back, unless that has been done.
func (t BorrowTicket) Release() {
	switch h := t.hold; {
	case h == nil || !h.turn.CompareAndSwap(t.turn, t.turn+1):
	case h.shared:
		h.loaned.giveBack()
		h.loaned = nil
		sharedHolds.Put(h)
	default:
		h.private.release()
		h.private = nil
		privateHolds.Put(h)
	}
}

// Borrow receives a message where it lies, or else into a recycled buffer. It
// returns the lane that the message came in. The results are kept apart so that
// they travel in registers.
func (s *Space) Borrow(ctx context.Context, from *Lane, m Match) (_ *Lane, tag uint64, data []byte, t BorrowTicket, err error) {
	if err := ctx.Err(); err != nil {
		return nil, 0, nil, t, err
	}
	e := s.e
	e.lock()
	e.calls++
	f := s.pollAlone(from, m)
	if f != nil {
		if data, t = from.borrowAtOnce(f, m); t.hold != nil {
			tag = f.Arg
			e.unlock()
			return from, tag, data, t, nil
		}
	}
	r := newRequest(kindBorrow, s, from, nil)
	if r.post(m); f != nil {
		from.conn.acceptBehind(f)
	}
	lane := r.awaitLane(ctx)
	switch tag, err = r.status.Tag, r.err; {
	case err != nil:
		r.owned.release()
	case r.loaned != nil:
		data, t = r.buf, holdShared(r.loaned)
	default:
		data, t = r.buf, holdPrivate(r.owned)
	}
	r.Release()
	return lane, tag, data, t, err
}

// pollAlone is the first half of Recv's fast path, which spells it out for speed:
// if nothing else needs doing, it looks at one link for a moment. The caller has to
// deal with the frame that it returns.
func (s *Space) pollAlone(l *Lane, m Match) *plugins.Frame {
	e := s.e
	if e.pollerDrives() {
		e.driver = nil
	}
	if e.polls++; e.polls >= beatPolls {
		e.beat(l)
	}
	if l == nil || !l.conn.hot || l.conn.outgoing || l.conn.closing || s.slow || e.commands.Load() != nil || s.find(l, m) != nil {
		return nil
	}
	for i := range quickPolls {
		f, _ := l.conn.link.Recv() // an error is final, so the driver finds it
		if f != nil {
			raceReceive()
			return f
		}
		if !e.idle.eager || e.driver != nil || e.turns.runnable != 0 || e.contenders.Load() != 0 {
			break
		}
		if e.polls++; i >= keenPolls {
			cpu.Pause()
		}
	}
	return nil
}

// borrowAtOnce takes f if it is a message for m that needs nothing else done.
// Otherwise the ticket is zero.
func (l *Lane) borrowAtOnce(f *plugins.Frame, m Match) (data []byte, t BorrowTicket) {
	c, n := l.conn, len(f.Data)
	credit := l.loan.bytes - chargeFor(n)
	if l.inOp == noOp || !m.matches(f.Arg) || credit < l.loan.low || c.finSeen || l.space.posted.Len() != 0 {
		return nil, t
	}
	switch {
	case f.Op == l.inOp && n <= c.e.opts.MaxAlloc:
		private := newBuffer(n)
		copy(private.bytes, f.Data)
		data, t = private.bytes[:n:n], holdPrivate(private)
	case f.Op == wire.Op(wire.Loaned, 0, l.inNumber()):
		p, length, err := c.parseLoaned(f.Data)
		if err != nil {
			return nil, t
		}
		p.refs.Add(1)
		data, t = p.view.Data[:length:length], holdShared(p)
	default:
		return nil, t
	}
	l.loan.bytes = credit
	c.received.add(len(data))
	return data, t
}

package engine

import (
	"errors"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
)

// maxPeerBuffers keeps one peer from using up the process's mappings with buffers
// that it forgets while their messages are unread.
const maxPeerBuffers = 4 * wire.MaxBuffers

// peerBuffer is one of the peer's buffers for loans.
type peerBuffer struct {
	conn *Conn
	view *shared.View
	// refs counts its slot, and the messages in it that have not been given back.
	refs atomic.Int64
}

// unref does nothing to a nil buffer.
func (p *peerBuffer) unref() {
	if p != nil && p.refs.Add(-1) == 0 {
		p.view.Close()
		p.conn.peerBuffers.Add(-1)
	}
}

// giveBack ends a message's use of the buffer. It needs no lock.
func (p *peerBuffer) giveBack() {
	raceSend()
	p.view.Return()
	p.unref()
}

func (c *Conn) acceptBuffer(slot uint64, body []byte) error {
	file, size, err := wire.ParseAnnounce(body)
	switch {
	case err != nil:
		return err
	case slot >= wire.MaxBuffers || c.peerBuffer(slot) != nil:
		return errors.New("a buffer for loans out of turn")
	}
	flags := wire.Refused
	if view := c.openView(file, size, true, 0); view != nil && c.peerBuffers.Load() == maxPeerBuffers {
		view.Close()
	} else if view != nil {
		c.peerBuffers.Add(1)
		for uint64(len(c.borrowed)) <= slot {
			c.borrowed = append(c.borrowed, nil)
		}
		p := &peerBuffer{conn: c, view: view}
		p.refs.Store(1)
		c.borrowed[slot], flags = p, 0
	}
	c.control(control{op: wire.Op(wire.Mapped, flags, 0), arg: slot})
	return nil
}

func (c *Conn) peerBuffer(slot uint64) *peerBuffer {
	if slot < uint64(len(c.borrowed)) {
		return c.borrowed[slot]
	}
	return nil
}

var errUnknownBuffer = errors.New("a frame about a buffer that is not mapped, or is too short")

func (c *Conn) acceptForget(slot uint64) error {
	p := c.peerBuffer(slot)
	if p == nil {
		return errUnknownBuffer
	}
	c.borrowed[slot] = nil
	p.unref()
	return nil
}

// parseLoaned returns the buffer and the length of a loaned message.
func (c *Conn) parseLoaned(body []byte) (*peerBuffer, int, error) {
	slot, n, err := wire.ParseAnnounce(body)
	p := c.peerBuffer(slot)
	if err == nil && (p == nil || n > len(p.view.Data)) {
		err = errUnknownBuffer
	}
	return p, n, err
}

func (l *Lane) acceptLoaned(tag uint64, body []byte) error {
	c := l.conn
	p, n, err := c.parseLoaned(body)
	if err != nil {
		return err
	}
	if c.finSeen {
		return errAfterFin
	}
	if l.loan.bytes -= loanCharge; l.loan.bytes < 0 {
		return errors.New("a message without credit")
	}
	c.received.add(n)
	c.e.idle.sawLarge()
	p.refs.Add(1)
	if r := l.claim(tag, n, true); r != nil {
		r.takeLoaned(p)
	} else {
		m := l.enqueue(tag, n)
		m.loaned, m.charge = p, loanCharge
		l.loan.held += loanCharge
	}
	if l.loan.bytes < l.loan.low {
		l.replenish()
	}
	return nil
}

// copyTurnBytes is how much of a loaned message is copied before the links have
// their turn.
const copyTurnBytes = 256 << 10

// takeLoaned gives r, which is matched, the message in p.
func (r *Request) takeLoaned(p *peerBuffer) {
	if r.loaned = p; r.kind == kindBorrow {
		r.buf = p.view.Data[:r.status.Len:r.status.Len]
		r.received()
	} else if r.dev != nil {
		r.loaned = nil
		r.dev.adopt(p.conn, p.view.Data[:r.status.Len], p.giveBack)
		r.received()
	} else if !r.copyTurn() {
		r.e.copying.push(&r.node, r)
	}
}

// copyTurn copies on, and reports whether that has completed r.
func (r *Request) copyTurn() bool {
	p, end := r.loaned, min(len(r.buf), r.status.Len)
	r.status.N += copy(r.buf[r.status.N:min(end, r.status.N+copyTurnBytes)], p.view.Data[r.status.N:])
	if r.status.N < end {
		return false
	}
	r.loaned = nil
	p.giveBack()
	r.received()
	return true
}

// copyOn gives one receive of a loaned message its turn.
func (e *Engine) copyOn() {
	if r := e.copying.pop(); !r.copyTurn() {
		e.copying.push(&r.node, r)
	}
}

// copying returns a handler that gives h a private copy, made outside mu.
func (h *handler) copying() *handler {
	return &handler{h.match, func(l *Lane, tag uint64, data []byte) {
		b := newBuffer(len(data))
		n := copy(b.bytes, data)
		h.fn(l, tag, b.bytes[:n:n])
		b.release()
	}}
}

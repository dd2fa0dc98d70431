package engine

import (
	"errors"

	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// On a link with hardware, a transfer that has been pulled is not streamed. The
// sender offers its buffer in pieces, each registered until it is answered, and
// the receiver fetches them. Once either side cannot, the rest goes in frames.
//
// A buffer that the hardware may still touch is never given back: its request
// outlives a close until the piece has ended, or the hardware has been halted.

// offer is a piece of a send that the peer may read.
type offer struct {
	r      *Request
	n      int
	region plugins.Region
}

// fetch is an offer that we have not answered yet.
type fetch struct {
	t       *inbound // nil if it was dropped meanwhile
	orphan  *Request // the receive of such a transfer, on its last fetch
	n       int
	reading bool
	refused bool
}

// putOffer reports whether it has seen to r's turn, so that no frame of data is due.
func (c *Conn) putOffer(r *Request) bool {
	k := c.card
	n := min(r.sender.Left(), r.room()) - r.offered
	if r.unreadable || n < k.limits.ReadFrom && r.offered == 0 {
		n = 0
	}
	if n > 0 && k.offers.len() < wire.MaxOffers && c.offer(r, min(n, k.limits.MaxBytes)) {
		return true
	}
	if r.offered != 0 {
		r.node.remove() // until an answer comes
	}
	return r.offered != 0
}

// offer reports false if r has to do without.
func (c *Conn) offer(r *Request, n int) bool {
	k := c.card
	region, err := k.registerPiece(r, n)
	if err != nil {
		r.unreadable = true
		return false
	}
	if !c.put(wire.Op(wire.Offer, 0, 0), r.id, append(wire.AppendLength(k.scratch[:0], n), region.Token()...)) {
		_ = region.Close() // its token has gone nowhere
		// Frames wait for room at no cost, where this would register at every poll.
		r.unreadable = true
		return true
	}
	r.sender.Sent(0) // it cannot be withdrawn any more
	r.offered += n
	k.offers.push(offer{r, n, region})
	c.progress++
	return true
}

// registerPiece opens the n bytes of r that follow those on offer.
func (k *card) registerPiece(r *Request, n int) (plugins.Region, error) {
	switch {
	case r.dev == nil:
		return k.Register(r.buf[r.offered:][:n], plugins.MayRead)
	case k.device == nil:
		return nil, errors.ErrUnsupported
	}
	return k.device.RegisterDevice(memoryOf(r.dev.Buffer, r.sender.Moved()+r.offered, n), plugins.MayRead)
}

func (c *Conn) acceptFetched(flags wire.Flags) error {
	if !c.card.offering() {
		return errors.New("an answer to no offer")
	}
	o := c.card.offers.pop()
	r := o.r
	if err := o.region.Close(); err != nil {
		r.offered = 0 // the connection ends, and halts the hardware first
		return err
	}
	r.offered -= o.n
	c.progress++
	c.wantTurn()
	c.tx.Lock()
	defer c.tx.Unlock()
	switch {
	case flags&wire.Refused != 0:
		r.unreadable, r.refused = true, true
	case r.refused:
		return errors.New("a piece was fetched after an earlier one was refused")
	case c.advance(r, o.n):
		return nil
	}
	if !c.peerClosing {
		c.streams.push(&r.node, r)
	} else if r.offered == 0 {
		c.failTransfer(r)
	}
	return nil
}

func (c *Conn) acceptOffer(id uint64, body []byte) error {
	k := c.card
	if c.answers.fetched == wire.MaxOffers || k != nil && k.fetches.len()+c.answers.fetched == wire.MaxOffers {
		return errors.New("an offer out of turn")
	}
	if k == nil { // our end of the link is wrapped, as for faults
		c.answer(answer{op: wire.Op(wire.Fetched, wire.Refused, 0)})
		return nil
	}
	n, token, err := wire.ParseOffer(body, k.scratch[:0:plugins.MaxToken])
	if err != nil {
		return err
	}
	f, t := fetch{n: n, refused: true}, c.inbound[id]
	if t == nil {
		err = c.unknownTransfer()
	} else if _, err = t.Piece(0); err == nil && (n == 0 || n > t.Left()-t.offered || t.share >= shareCopying) {
		err = errors.New("an offer of more than was pulled")
	}
	if err != nil {
		return err
	}
	// A message that is not matched yet may be given another buffer at any time.
	if t != nil && t.req != nil && !t.unreadable && n <= min(k.limits.MaxBytes, t.room()-t.Moved()-t.offered) {
		read, from := plugins.Operation{Kind: plugins.Read, Token: token}, t.Moved()+t.offered
		c.tx.Lock()
		if d := t.device(); d != nil {
			d.land(c) // what came in frames ends here
			err = k.postDevice(read, memoryOf(d.Buffer, from, n), true)
		} else {
			read.Local = t.dst[from:][:n]
			err = k.post(read, true)
		}
		c.tx.Unlock()
		if err == nil {
			f, t.offered = fetch{t: t, n: n, reading: true}, t.offered+n
		}
	}
	if t != nil && f.refused {
		t.unreadable = true
	}
	k.fetches.push(f)
	c.answerFetches()
	c.wantTurn()
	return nil
}

// fetchDone is called when the oldest read has completed. It is the first fetch,
// since those before it have been answered.
func (c *Conn) fetchDone() {
	f := c.card.fetches.first()
	f.reading = false
	if t := f.t; t != nil {
		t.offered -= f.n
		_, _ = t.Piece(f.n) // within Left, as acceptOffer has checked
		t.finishIfWhole()
	} else if f.orphan != nil {
		f.orphan.complete(c.recvErr)
	}
	c.pieces++
	c.progress++
	c.answerFetches()
}

func (c *Conn) answerFetches() {
	for q := &c.card.fetches; q.len() != 0 && !q.first().reading; {
		var flags wire.Flags
		if q.pop().refused {
			flags = wire.Refused
		}
		c.answer(answer{op: wire.Op(wire.Fetched, flags, 0)})
	}
}

// orphan leaves the receive of a transfer that is being dropped to its last read.
func (t *inbound) orphan() {
	var last *fetch
	for i, fetches := 0, t.lane.conn.card.fetches.all(); i < len(fetches); i++ {
		if f := &fetches[i]; f.t == t {
			f.t, last = nil, f
		}
	}
	last.orphan, t.req = t.req, nil
}

// dropOffers follows Halt. Something is left only if the connection has ended.
func (c *Conn) dropOffers(k *card) {
	for _, o := range k.offers.all() {
		_ = o.region.Close() // Halt has closed it
		o.r.offered = 0
	}
	for _, f := range k.fetches.all() {
		if f.t != nil {
			f.t.offered = 0
		} else if f.orphan != nil {
			f.orphan.complete(c.recvErr)
		}
	}
}

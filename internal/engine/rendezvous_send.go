package engine

import (
	"errors"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/rendezvous"
)

// putAnnouncement sends the envelope of r, the first in the lane's queue. If
// the peer has invited it and lent enough, its data need not wait for the answer.
func (l *Lane) putAnnouncement(r *Request) {
	c := l.conn
	var flags wire.Flags
	if r.kind == kindSendSync {
		flags = wire.Sync
	} else if l.invited && l.credit >= chargeFor(r.status.Len) {
		flags = wire.Pushed
	}
	body := wire.AppendAnnounce(c.controls.body[:0], c.lastID+1, r.status.Len)
	if !c.put(wire.Op(wire.Announce, flags, l.number), r.status.Tag, body) {
		return
	}
	c.lastID++
	c.progress++
	l.envelopes--
	c.e.idle.sawLarge()
	r.node.remove()
	r.note(event.Left)
	r.id = c.lastID
	r.sender.Announce(r.status.Len)
	c.outbound[r.id] = r
	if flags == wire.Pushed {
		l.credit -= chargeFor(r.status.Len)
		_ = r.sender.Pull(r.status.Len) // it has just been announced with that length
		c.streams.push(&r.node, r)
	}
}

func (c *Conn) acceptPull(id uint64, flags wire.Flags, body []byte) error {
	n, err := wire.ParseLength(body)
	if err != nil {
		return err
	}
	r := c.outbound[id]
	if r == nil {
		if int64(id-c.lastID) > 0 {
			return errors.New("a pull of a message that was never announced")
		}
		return nil // it crossed our withdrawal
	}
	if err := r.sender.Pull(n); err != nil {
		return err
	}
	r.unreadable = flags&wire.Refused != 0
	if r.dev != nil && flags&wire.ToDevice != 0 && n != 0 {
		r.dev.share = shareWanted
	}
	c.streams.push(&r.node, r)
	c.progress++
	c.wantTurn()
	return nil
}

// putPiece sends one piece of the transfer whose turn it is.
func (c *Conn) putPiece() {
	r := c.streams.first()
	op, n := wire.Op(wire.Data, 0, 0), 0
	switch left := r.sender.Left(); {
	case left == 0:
		c.put(op, r.id, nil)
	case r.dev != nil:
		if n = c.putDevicePiece(r); n == 0 {
			return
		}
	default:
		for len(r.buf) == 0 {
			r.buf, r.parts = r.parts[0], r.parts[1:]
		}
		if c.card != nil && c.putOffer(r) {
			return
		}
		n = c.link.SendBulk(plugins.Header{Op: op, Arg: r.id}, r.buf[:min(left, len(r.buf))])
		c.held, c.stalled = true, n == 0
	}
	if c.stalled || c.advance(r, n) {
		return
	}
	if c.streams.len > 1 && r.sender.Moved()/streamTurnBytes != (r.sender.Moved()-n)/streamTurnBytes {
		r.node.remove()
		c.streams.push(&r.node, r)
	}
}

// advance notes that n more bytes of r have gone, and reports whether that has
// completed it.
func (c *Conn) advance(r *Request, n int) bool {
	if r.dev == nil {
		r.buf = r.buf[n:]
	}
	r.sender.Sent(n)
	r.note(event.TransferBegin)
	c.progress++
	if r.sender.State() != rendezvous.Complete {
		return false
	}
	r.node.remove()
	delete(c.outbound, r.id)
	c.sent.add(r.status.Len)
	r.sent()
	return true
}

// streamTurnBytes is how much one transfer sends before the next has its turn,
// so that a huge one does not hold up one that is merely large.
const streamTurnBytes = 1 << 20

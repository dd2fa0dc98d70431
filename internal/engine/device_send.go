package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/rendezvous"
)

// SendDevice is Send from GPU memory.
func (l *Lane) SendDevice(ctx context.Context, tag uint64, b device.Buffer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.sendAndWait(ctx, l.newSendDevice(tag, b))
}

// PostSendDevice starts a SendDevice.
func (l *Lane) PostSendDevice(tag uint64, b device.Buffer) *Request {
	r := l.newSendDevice(tag, b)
	r.e.lock()
	defer r.e.unlock()
	l.submit(r)
	return r
}

func (l *Lane) newSendDevice(tag uint64, b device.Buffer) *Request {
	r := l.newSend(kindSend, tag, nil).onDevice(b)
	r.status.Len = b.Len()
	return r
}

// fetchSmall is called when the first in the lane's queue is a small send from a
// GPU. It copies that and the like behind it to the host, where they become
// ordinary sends. The lane waits meanwhile.
func (l *Lane) fetchSmall() {
	c := l.conn
	c.blocked.push(&l.readyNode, l)
	for n, bytes := l.queue.head, 0; n != nil && bytes < chunkBytes; n = n.next {
		r := n.value
		if r.dev == nil || r.dev.busy() || r.status.Len > c.eagerLimit() {
			return
		}
		bytes += r.status.Len + landingCharge
		d := r.dev
		s := c.e.copier(d.Driver()).stage(d.Len())
		d.do(c, s.from(d.Pointer()), func(err error) {
			defer s.release()
			switch {
			case d.ended:
			case d.failed(err, "from"):
				c.failUnbegun(r, d.err)
			default:
				r.dev, r.owned = nil, newBuffer(d.Len())
				r.buf = r.owned.bytes
				copy(r.buf, s.bytes)
				c.unblock()
			}
		})
	}
}

// putDevicePiece gives a transfer from a GPU its turn, by the best way that is
// left. It returns how many bytes have gone in frames.
func (c *Conn) putDevicePiece(r *Request) int {
	d, moved := r.dev, r.sender.Moved()
	if c.putShare(r) || c.card != nil && c.putOffer(r) {
		return 0
	}
	r.unreadable = true
	d.readAhead(c, moved, moved+r.sender.Left())
	switch data := d.peek(); {
	case data != nil:
		n := c.link.SendBulk(plugins.Header{Op: wire.Op(wire.Data, 0, 0), Arg: r.id}, data)
		c.held, c.stalled = true, n == 0
		d.consume(c, n)
		return n
	case d.busy():
		r.setAside(&c.gpu.waiting)
	default:
		r.setAside(&c.gpu.cramped)
	}
	return 0
}

func (r *Request) setAside(l *list[Request]) {
	r.node.remove()
	l.push(&r.node, r)
}

// resumeSend follows a job of a transfer. One that has failed is taken back if it
// can be. An older peer cannot be told otherwise than by the connection's end.
func (c *Conn) resumeSend(r *Request) {
	err := r.dev.err
	if err == nil {
		if r.node.list == &c.gpu.waiting {
			r.setAside(&c.streams)
		}
		return
	}
	if c.withdraw(r) {
		r.complete(err)
		return
	}
	r.node.remove()
	delete(c.outbound, r.id)
	if c.gpu.known {
		c.control(control{op: wire.Op(wire.Conclude, wire.Refused, 0), arg: r.id})
	} else {
		defer c.lose(fmt.Errorf("a message to it broke off: %w", err))
	}
	r.complete(err)
}

// acceptConclusion ends a transfer without its Data.
func (c *Conn) acceptConclusion(id uint64, flags wire.Flags) error {
	t := c.inbound[id]
	switch {
	case t == nil:
		return c.unknownTransfer()
	case flags&wire.Refused != 0 && t.State() != rendezvous.Announced && t.offered == 0:
		if r := t.drop(true); r != nil {
			r.complete(fmt.Errorf("spindle: a message from %q broke off: it could not read its GPU's memory", c.peer))
		}
	case t.share == shareCopied:
		_, _ = t.Piece(t.Left()) // acceptShare has checked that it was pulled
		t.finishIfWhole()
	default:
		return errors.New("a transfer was concluded out of turn")
	}
	c.pieces++
	c.progress++
	return nil
}

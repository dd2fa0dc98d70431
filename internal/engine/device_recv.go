package engine

import (
	"context"

	"github.com/spindle-go/spindle/internal/device"
)

// RecvDevice is Recv into GPU memory.
func (s *Space) RecvDevice(ctx context.Context, from *Lane, m Match, b device.Buffer) (Status, error) {
	if err := ctx.Err(); err != nil {
		return Status{}, err
	}
	r := newRequest(kindRecv, s, from, nil).onDevice(b)
	s.e.lock()
	s.e.calls++
	r.post(m)
	return r.result(ctx)
}

// PostRecvDevice starts a RecvDevice.
func (s *Space) PostRecvDevice(from *Lane, m Match, b device.Buffer) *Request {
	return newRequest(kindRecv, s, from, nil).onDevice(b).start(m)
}

// keep copies a whole message to r, which is matched to it.
func (r *Request) keep(data []byte) {
	if d := r.dev; d != nil {
		d.store(r.status.Lane.conn, 0, min(len(data), d.Len()), data)
	} else {
		copy(r.buf, data)
	}
}

// inherit copies the first n bytes of a waiting message to r, which is matched to
// it. A GPU takes its time, so it gets the message's buffer.
func (r *Request) inherit(msg *message, n int) {
	data := msg.payload()[:n]
	if r.dev == nil || n <= len(msg.small) {
		r.keep(data)
		return
	}
	r.dev.adopt(msg.lane.conn, data, msg.buffer.release)
	msg.buffer = nil
}

// device returns the transit of the receive that t is matched to, or nil.
func (t *inbound) device() *transit {
	if t.req == nil {
		return nil
	}
	return t.req.dev
}

// room returns how many bytes of the transfer have a place.
func (t *inbound) room() int {
	if d := t.device(); d != nil {
		return min(d.Len(), t.Moved()+t.Left())
	}
	return len(t.dst)
}

// storeOnDevice takes a piece, and lets the link read on into the chunk that it is in.
// A turn does not count those bytes, so it stops once too much waits for the GPU.
func (t *inbound) storeOnDevice(d *transit, offset int, data []byte) {
	c, end := t.lane.conn, t.room()
	d.store(c, offset, end, data)
	for n := -1; n != 0 && c.filler != nil && d.filled != 0 && d.err == nil && !c.throttled; {
		n = c.filler.Fill(d.space(c, t.Moved(), end))
		_, _ = t.Piece(n) // within Left, as the chunk is
		d.wrote(c, n)
	}
}

package datagram

import (
	"fmt"
	"io"
	"time"
)

const (
	// windowBytes is how much a link stores for its engine: two of the largest frames.
	windowBytes = 512 << 10
	// ackEvery keeps a sender going that has its whole span under way.
	ackEvery = span / 4
)

// inbound is the receiving direction of a link.
type inbound struct {
	ready queue  // in order, for Recv
	early queue  // ahead of a gap, in order
	next  serial // the first datagram that is missing
	held  uint64 // bit i: datagram next+i is in early
	echo  serial

	promised serial // the limit that the peer was last told
	unacked  int
	ackNow   bool
	due      time.Duration // of a delayed acknowledgement; 0 if none is owed
	epoch    uint32        // belongs to crowd
}

// room is how many datagrams from in.next on the link would store. Their sum
// never falls, so no promise is taken back.
func (l *link) room() int { return l.window - l.in.ready.len }

// offerRoom asks for an acknowledgement if much room has come free. Less than a
// quarter of the window can go untold, since the rest takes any frame.
func (l *link) offerRoom() {
	if in := &l.in; (in.next+serial(l.room())).since(in.promised) >= l.window/4 && l.err == nil {
		in.ackNow = true
		l.e.enlist(l)
	}
}

// accept takes in a datagram that has this link's id.
func (l *link) accept(h *header, payload []byte, now time.Duration) {
	if l.err != nil {
		// The acknowledgement of a goodbye may have been lost.
		l.in.ackNow = l.in.ackNow || l.peerGone && h.kind != kindAck
		return
	}
	err := l.acknowledge(h, now)
	if err == nil && h.kind != kindAck {
		err = l.store(h, payload, now)
	}
	if err != nil {
		l.fail(err)
		return
	}
	l.in.ackNow = l.in.ackNow || h.urgent
}

func (l *link) store(h *header, payload []byte, now time.Duration) error {
	in := &l.in
	ahead := h.seq.since(in.next)
	switch {
	case ahead >= span, ahead >= l.room() && h.kind != kindGoodbye:
		return fmt.Errorf("the peer sent datagram %d, for which it was promised no room", h.seq)
	case headerSize+len(payload) > l.mtu, h.kind == kindData && len(payload) == 0:
		return fmt.Errorf("the peer sent a datagram with %d bytes: want 1 to %d", len(payload), l.mtu-headerSize)
	}
	l.e.crowd.count(&in.epoch, h.urgent)
	if h.stamp.since(in.echo) > 0 {
		in.echo = h.stamp
	}
	// Anything but the next datagram of an unbroken run is news that the peer needs.
	in.unacked++
	in.ackNow = in.ackNow || ahead != 0 || in.held != 0 || h.kind != kindData || in.unacked >= ackEvery
	if in.due == 0 {
		in.due = now + ackDelay
	}
	if ahead < 0 || in.held>>ahead&1 != 0 {
		return nil
	}

	p := l.e.pool.get(h.kind, h.seq)
	p.buf = append(p.buf, payload...)
	in.early.insertAfter(in.before(h.seq), p)
	for in.held |= 1 << ahead; in.held&1 != 0 && l.err == nil; in.held >>= 1 {
		in.next++
		l.advance(in.early.pop())
	}
	l.offerRoom()
	return nil
}

// before returns the early packet that seq follows, if any.
func (in *inbound) before(seq serial) (last *packet) {
	if tail := in.early.tail; tail != nil && seq.since(tail.seq) > 0 {
		return tail
	}
	for p := in.early.head; p != nil && seq.since(p.seq) > 0; p = p.next {
		last = p
	}
	return last
}

// advance acts on the packet whose turn has come.
func (l *link) advance(p *packet) {
	ready := &l.in.ready
	switch payload := p.buf[headerSize:]; {
	case p.kind == kindGoodbye:
		l.peerGone = true
		l.fail(io.EOF)
	case p.kind == kindHello, l.closed:
	case ready.len != 0 && len(ready.tail.buf)+len(payload) <= l.mtu:
		// Short frames that wait must not take a packet each.
		ready.tail.buf = append(ready.tail.buf, payload...)
	default:
		ready.push(p)
		l.stirred.Store(true)
		return
	}
	l.e.pool.put(p)
}

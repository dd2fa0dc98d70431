package datagram

import (
	"fmt"
	"time"
)

// reordering is by how many transmissions a datagram must have been overtaken to
// count as lost.
const reordering = 3

// outbound is the sending direction of a link.
type outbound struct {
	packets queue   // not yet acknowledged, in order
	unsent  *packet // the first of them that has never left
	next    serial  // of the next packet to be made
	limit   serial  // the first for which the peer has promised no room
	stamp   serial  // of the latest transmission
	flying  int
	lost    int
	share   int
	wanted  int // packets that the last refused frame needs, until there is room

	trip       roundTrip
	congestion congestion
	due        time.Duration // of the timeout; 0 if none runs
}

func (o *outbound) room() int { return o.limit.since(o.next) }

// oldest is the first datagram that has not been acknowledged.
func (o *outbound) oldest() serial { return o.next - serial(o.packets.len) }

// sent is the first datagram that has never left.
func (o *outbound) sent() serial {
	if o.unsent != nil {
		return o.unsent.seq
	}
	return o.next
}

func (o *outbound) allowance() int { return min(o.congestion.flight, o.share) }

func (o *outbound) setFate(p *packet, f fate) {
	o.tally(p.fate, -1)
	o.tally(f, 1)
	p.fate = f
}

func (o *outbound) tally(f fate, n int) {
	switch f {
	case flying:
		o.flying += n
	case lost:
		o.lost += n
	}
}

func (o *outbound) lose(p *packet) {
	o.setFate(p, lost)
	o.congestion.lost(p.stamp, o.stamp)
}

func (l *link) newPacket(k kind) *packet {
	o := &l.out
	p := l.e.pool.get(k, o.next)
	o.next++
	o.packets.push(p)
	if o.unsent == nil {
		o.unsent = p
	}
	return p
}

func (l *link) dropOutbound() {
	o := &l.out
	l.e.pool.putAll(&o.packets)
	o.unsent, o.flying, o.lost, o.wanted, o.due = nil, 0, 0, 0, 0
}

// transmit sends what the link may: repeats, new packets, and an acknowledgement
// if none of those has carried it. It reports false if the port had no room.
func (l *link) transmit(now time.Duration) bool {
	o := &l.out
	for p := o.packets.head; o.lost != 0 && (p == o.packets.head || o.flying < o.allowance()); p = p.next {
		if p.fate == lost && !l.launch(p, now) {
			return false
		}
	}
	for p := o.unsent; p != nil && o.flying < o.allowance() && p.seq.since(o.oldest()) < span; p = p.next {
		if !l.launch(p, now) {
			return false
		}
		o.unsent = p.next
	}
	return !l.in.ackNow || l.sendAck(false)
}

func (l *link) launch(p *packet, now time.Duration) bool {
	o := &l.out
	last := o.flying+1 >= o.allowance() || p.seq.since(o.oldest()) == span-1
	h := header{kind: p.kind, seq: p.seq, stamp: o.stamp + 1, urgent: last || p.fate == lost}
	if !l.emit(&h, p.buf) {
		return false
	}
	if p.fate == unsent && p == o.packets.head {
		o.trip.backoff, o.due = 0, 0 // left from asking for room
	}
	o.stamp++
	p.stamp, p.sentAt = o.stamp, now
	o.setFate(p, flying)
	return true
}

func (l *link) sendAck(urgent bool) bool {
	return l.emit(&header{kind: kindAck, urgent: urgent}, l.e.scratch[:])
}

// emit completes h with the state of the receiving direction, and queues the datagram.
func (l *link) emit(h *header, datagram []byte) bool {
	in := &l.in
	h.link, h.share = l.peerID, uint16(l.e.crowd.share())
	h.ack, h.held, h.echo, h.room = in.next, in.held, in.echo, uint16(l.room())
	h.put(datagram)
	if l.e.jammed = l.e.jammed || !l.route.Queue(datagram); l.e.jammed {
		return false
	}
	l.e.queued = true
	in.promised, in.unacked, in.ackNow, in.due = in.next+serial(h.room), 0, false, 0
	return true
}

// acknowledge takes in what a datagram says about the sending direction.
func (l *link) acknowledge(h *header, now time.Duration) error {
	o := &l.out
	if h.ack.since(o.oldest()) < 0 {
		return nil // overtaken by a later one
	}
	if h.ack.since(o.oldest()) > o.sent().since(o.oldest()) || h.echo.since(o.stamp) > 0 {
		return fmt.Errorf("the peer acknowledges datagram %d, transmission %d, which was not sent", h.ack, h.echo)
	}
	if int(h.room) > l.window || h.share == 0 {
		return fmt.Errorf("the peer offers room for %d datagrams, %d at once: want at most %d, and at least 1", h.room, h.share, l.window)
	}
	o.share = int(h.share)
	if limit := h.ack + serial(h.room); limit.since(o.limit) > 0 {
		o.limit = limit
	}
	if o.room() >= o.wanted {
		o.wanted = 0
	}
	for o.oldest() != h.ack {
		p := o.packets.pop()
		o.confirm(p, h.echo, now)
		l.e.pool.put(p)
		l.progressAt = now
	}
	o.findLosses(h, now)
	return nil
}

func (o *outbound) confirm(p *packet, echo serial, now time.Duration) {
	if p.fate == arrived {
		return
	}
	if p.stamp == echo {
		o.trip.sample(now - p.sentAt)
	}
	o.setFate(p, arrived)
	o.congestion.arrived(p.stamp)
	o.trip.backoff, o.due = 0, 0
}

// findLosses judges by stamps, not by sequence numbers, so that it also finds a
// repeat that was lost, and takes no late original for its repeat.
func (o *outbound) findLosses(h *header, now time.Duration) {
	for p, held := o.packets.head, h.held&^1; p != o.unsent; p, held = p.next, held>>1 {
		if held&1 != 0 {
			o.confirm(p, h.echo, now)
		} else if p.fate == flying && h.echo.since(p.stamp) >= reordering {
			o.lose(p)
		}
	}
}

// timeOut repeats the oldest datagram alone. The answer shows which others are
// missing, so a peer that was merely slow gets one datagram too many.
func (l *link) timeOut() {
	o := &l.out
	o.trip.backoff, o.due = min(o.trip.backoff+1, maxBackoff), 0
	if p := o.packets.head; p != o.unsent {
		o.stamp += reordering
		o.lose(p)
	} else if o.wanted != 0 {
		l.sendAck(true) // the word that there is room again may have been lost
	}
}

// waits reports whether the link needs to hear from the peer.
func (o *outbound) waits() bool { return o.packets.head != o.unsent || o.wanted != 0 }

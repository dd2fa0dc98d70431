package datagram

import "time"

const (
	// reserveBytes of packets come with a port: a full window in each direction.
	reserveBytes = 2 * windowBytes
	// Further ones are allocated on demand, and kept while less than this is spare.
	spareBytes = 2 << 20
)

// fate is what a sender knows about a packet.
type fate uint8

const (
	unsent fate = iota
	flying
	lost
	arrived // ahead of one that is missing
)

// packet is a datagram that a link keeps: to send it again, or until it is read.
type packet struct {
	next    *packet
	buf     []byte // room for the header, then the payload
	reserve bool
	kind    kind
	seq     serial

	fate   fate
	stamp  serial
	sentAt time.Duration
}

// queue is a list of packets. An empty one holds no memory.
type queue struct {
	head, tail *packet
	len        int
}

func (q *queue) push(p *packet) { q.insertAfter(q.tail, p) }

// insertAfter puts p first if before is nil.
func (q *queue) insertAfter(before, p *packet) {
	if before == nil {
		p.next, q.head = q.head, p
	} else {
		p.next, before.next = before.next, p
	}
	if p.next == nil {
		q.tail = p
	}
	q.len++
}

func (q *queue) pop() *packet {
	p := q.head
	if q.head = p.next; q.head == nil {
		q.tail = nil
	}
	q.len--
	return p
}

// pool recycles the packets of all the links on a port. The latest comes back
// first, so the reserve's pages are touched only as far as they are needed.
type pool struct {
	mtu   int
	spare queue
}

func newPool(mtu int) pool {
	s := pool{mtu: mtu}
	memory, packets := make([]byte, reserveBytes), make([]packet, reserveBytes/mtu)
	for i := range packets {
		packets[i] = packet{buf: memory[i*mtu:][:0:mtu], reserve: true}
		s.spare.push(&packets[i])
	}
	return s
}

func (s *pool) get(k kind, seq serial) *packet {
	if s.spare.len == 0 {
		return &packet{buf: make([]byte, headerSize, s.mtu), kind: k, seq: seq}
	}
	p := s.spare.pop()
	*p = packet{buf: p.buf[:headerSize], reserve: p.reserve, kind: k, seq: seq}
	return p
}

func (s *pool) put(p *packet) {
	if p.reserve || s.spare.len*s.mtu < spareBytes {
		s.spare.insertAfter(nil, p)
	}
}

func (s *pool) putAll(q *queue) {
	for q.len != 0 {
		s.put(q.pop())
	}
}

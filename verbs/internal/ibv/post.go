package ibv

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"
)

// RouteHeader is the number of bytes that precede a datagram in its Receive.
const RouteHeader = 40

// Request is an entry for the send queue.
type Request struct {
	// ID comes back in the Completion.
	ID    uint64
	Op    Op
	Flags Flags
	// Local may be empty.
	Local Span
	// Immediate goes with OpWriteImm and OpSendImm.
	Immediate uint32
	// Remote is the target of a read, a write or an atomic.
	Remote Remote
	// Operand is added, or stored if the word equals Compare.
	Operand, Compare uint64
	// To is where a datagram goes.
	To Destination
}

// Destination is a Datagram queue pair of a peer's.
type Destination struct {
	Route        *Route
	Number, QKey uint32
}

// Receive is an entry for the receive queue. Local may be empty.
type Receive struct {
	ID    uint64
	Local Span
}

// chainLength is how many entries one call into C posts.
const chainLength = 16

// chains is pinned memory in which the lists for the library are built.
type chains struct {
	sends     [chainLength]cSend
	sendSpans [chainLength]Span
	recvs     [chainLength]cRecv
	recvSpans [chainLength]Span
}

// Post queues requests in order. The caller counts the room in the queue. After
// an error, some of them may have been queued.
func (q *QP) Post(requests ...Request) error {
	c := q.chains
	for len(requests) > 0 {
		n := min(len(requests), chainLength)
		for i := range n {
			c.sends[i].set(&requests[i])
			c.sends[i].span, c.sends[i].spans = place(&c.sendSpans[i], requests[i].Local)
			if i > 0 {
				c.sends[i-1].next = addressOf(&c.sends[i])
			}
		}
		if code := post(q.device.ops.postSend, q.handle, addressOf(&c.sends[0])); code != 0 {
			return fmt.Errorf("post a request: %w", unix.Errno(max(code, -code)))
		}
		requests = requests[n:]
	}
	return nil
}

func (w *cSend) set(r *Request) {
	w.id, w.next, w.op, w.flags, w.target = r.ID, 0, r.Op, r.Flags, r.Remote.Addr
	binary.BigEndian.PutUint32(w.imm[:], r.Immediate)
	switch {
	case r.To.Route != nil:
		w.target, w.first = uint64(r.To.Route.handle), uint64(r.To.Number)|uint64(r.To.QKey)<<32
	case r.Op == OpFetchAdd:
		w.first, w.second, w.atomicKey = r.Operand, 0, r.Remote.Key
	case r.Op == OpCompareSwap:
		w.first, w.second, w.atomicKey = r.Compare, r.Operand, r.Remote.Key
	default:
		w.first = uint64(r.Remote.Key)
	}
}

// place makes a list of s at slot. An empty span is left out, since some cards
// take a length of 0 for 2 GiB.
func place(slot *Span, s Span) (list uintptr, count int32) {
	*slot = s
	return addressOf(slot), int32(min(s.length, 1))
}

// PostReceives is Post for the receive queue.
func (q *QP) PostReceives(receives ...Receive) error {
	c := q.chains
	for len(receives) > 0 {
		n := min(len(receives), chainLength)
		for i := range n {
			c.recvs[i] = cRecv{id: receives[i].ID}
			c.recvs[i].span, c.recvs[i].spans = place(&c.recvSpans[i], receives[i].Local)
			if i > 0 {
				c.recvs[i-1].next = addressOf(&c.recvs[i])
			}
		}
		if code := post(q.device.ops.postRecv, q.handle, addressOf(&c.recvs[0])); code != 0 {
			return fmt.Errorf("post a receive: %w", unix.Errno(max(code, -code)))
		}
		receives = receives[n:]
	}
	return nil
}

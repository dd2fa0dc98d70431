package verbs

import (
	"encoding/binary"
	"errors"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

const (
	// A longer frame goes through the ring in pieces. A shorter one waits for
	// room, which comes: the reader owes credit before half the ring is used.
	wholeBytes = ringBytes / 2
	// The bounds of a bulk frame's payload, unless the data or the ring ends first.
	bulkMinBytes = 4 << 10
	bulkMaxBytes = creditBytes - headerBytes
	// The bytes, those after the ring's end, and the mark.
	publishRequests = 3
)

// outbox is the state of the sending half. It is under the queue's lock.
type outbox struct {
	ring []byte
	// Bytes up to head are in ring, and those up to published are with the card.
	head, published uint64
	bells           uint8
	// lastRequest is the number of the mark of the newest frame.
	lastRequest uint64
	// rest is what the ring has had no room for of a long frame. It lies in spare.
	rest, spare []byte
	// These two outlast later sends that succeed, which may be another goroutine's,
	// until Arm has told the engine: the room that a send lacked, or 0; and that a
	// frame was held or a Flush has failed.
	refused   int
	unflushed bool
}

func (l *link) Send(h plugins.Header, data []byte) plugins.Result {
	l.q.mu.Lock()
	defer l.q.mu.Unlock()
	need := headerBytes + padded(len(data))
	if need > wholeBytes {
		need = headerBytes
	}
	if !l.reserve(need) {
		return plugins.Full
	}
	if rest := l.stageFrame(h, data); len(rest) > 0 {
		l.out.spare = append(l.out.spare[:0], rest...)
		l.out.rest = l.out.spare
	}
	if l.flush() {
		return plugins.Sent
	}
	l.out.unflushed = true
	return plugins.Held
}

func (l *link) SendBulk(h plugins.Header, data []byte) int {
	l.q.mu.Lock()
	defer l.q.mu.Unlock()
	if !l.reserve(headerBytes + padded(min(len(data), bulkMinBytes))) {
		return 0
	}
	// A payload that does not wrap is not copied by the reader.
	toEnd := ringBytes - int((l.out.head+headerBytes)%ringBytes)
	n := min(len(data), bulkMaxBytes, l.q.room-headerBytes, toEnd)
	l.stageFrame(h, data[:n])
	l.flush()
	return n
}

func (l *link) Flush() bool {
	l.q.mu.Lock()
	defer l.q.mu.Unlock()
	l.out.unflushed = !l.flush()
	return !l.out.unflushed
}

// reserve reports whether a frame may begin, with need bytes of room.
func (l *link) reserve(need int) bool {
	if len(l.out.rest) > 0 || l.q.room < need {
		l.q.reap()
		l.flush()
	}
	if len(l.out.rest) > 0 || l.q.room < need || l.q.err() != nil {
		l.out.refused = need
		return false
	}
	return true
}

func (l *link) stageFrame(h plugins.Header, data []byte) (rest []byte) {
	putHeader(l.out.ring[l.out.head%ringBytes:], h, len(data))
	l.out.head += headerBytes
	l.q.room -= headerBytes
	return l.stage(data)
}

// stage copies as much as there is room for.
func (l *link) stage(data []byte) (rest []byte) {
	n := min(len(data), l.q.room)
	first := copy(l.out.ring[l.out.head%ringBytes:], data[:n])
	copy(l.out.ring, data[first:n])
	l.out.head += uint64(padded(n))
	l.q.room -= padded(n)
	return data[n:]
}

// flush publishes what it can. Frames gather in the ring while there is no
// credit for a bell, so a burst that outruns the reader goes in few writes.
func (l *link) flush() (done bool) {
	o, q := &l.out, &l.q
	if len(o.rest) == 0 && o.head == o.published {
		return true
	}
	if len(o.rest) > 0 || q.bells == 0 {
		q.reap()
		o.rest = l.stage(o.rest)
	}
	if o.head-o.published > ringBytes {
		q.fail(errors.New("verbs: the peer has returned credit for bytes that we have not sent"))
		q.waker.Wake()
		return false
	}
	if o.head != o.published && q.bells > 0 && q.admits(publishRequests) {
		l.publish()
	}
	return len(o.rest) == 0 && o.head == o.published
}

func (l *link) publish() {
	o, q := &l.out, &l.q
	requests := make([]ibv.Request, 0, publishRequests)
	for o.published != o.head {
		at := int(o.published % ringBytes)
		n := min(int(o.head-o.published), ringBytes-at)
		requests = append(requests, q.write(l.peer.Add(at), l.local, stagingAt+at, n))
		o.published += uint64(n)
	}
	q.bells--
	o.bells++
	o.lastRequest = q.posted + uint64(len(requests)) + 1
	q.post(append(requests, l.markRequest(o.lastRequest, bellFrames))...)
}

// markRequest returns the request with that number, which tells the peer how
// much is published, and rings its bell.
func (l *link) markRequest(number uint64, bell uint32) ibv.Request {
	m := mark{uint16(l.out.published / headerBytes), l.out.bells, bell == bellFarewell}
	at := marksAt + int(number%sendDepth)*wordBytes
	binary.LittleEndian.PutUint64(l.local.Bytes()[at:], m.word())
	r := l.q.write(l.peer.Add(markAt), l.local, at, wordBytes)
	r.Op, r.Immediate = ibv.OpWriteImm, bell<<24
	return r
}

// sendable reports whether the sending half could get further than it last did.
func (l *link) sendable() bool {
	o, q := &l.out, &l.q
	switch {
	case o.head != o.published && q.bells > 0 && q.fits(publishRequests):
		return true
	case len(o.rest) > 0:
		return q.room > 0
	case o.unflushed && o.head == o.published:
		o.unflushed = false
		return true
	case o.refused > 0 && q.room >= o.refused:
		// It is told once, since that send may have been withdrawn.
		o.refused = 0
		return true
	}
	return false
}

package worker

import (
	"bytes"
	"fmt"
)

const (
	// senderShift puts a goroutine's number above its count in a stamp.
	senderShift = 48
	// bodyOffset is where the part of a door's message begins that never changes.
	bodyOffset = timeOffset + 8
)

// source makes one goroutine's messages, of 24 bytes at least.
type source struct {
	*payload
	seq uint64
	// The goroutines of a crowd must not share a cache line.
	_ [112]byte
}

func newSources(n, size int) []source {
	sources := make([]source, n)
	for i := range sources {
		sources[i] = source{payload: newPayload(size), seq: uint64(i) << senderShift}
		fill(sources[i].data, 0)
	}
	return sources
}

// next overwrites the message before.
func (s *source) next() []byte {
	s.seq++
	s.stamp(s.seq)
	return s.data
}

// ledger checks that the messages of each source come whole, once and in order.
type ledger struct {
	size int
	body []byte
	last []uint64
}

func newLedger(senders, size int) *ledger {
	data := make([]byte, size)
	fill(data, 0)
	l := &ledger{size: size, body: data[bodyOffset : size-8], last: make([]uint64, senders)}
	for i := range l.last {
		l.last[i] = uint64(i) << senderShift
	}
	return l
}

func (l *ledger) enter(data []byte) error {
	if len(data) != l.size || le.Uint64(data)>>senderShift >= uint64(len(l.last)) || !bytes.Equal(data[bodyOffset:l.size-8], l.body) {
		return fmt.Errorf("nobody sent the message %x", data)
	}
	last := &l.last[le.Uint64(data)>>senderShift]
	if *last++; !holdsSeq(data, *last) {
		return fmt.Errorf("message %x is lost or damaged: %x came in its place", *last, data)
	}
	return nil
}

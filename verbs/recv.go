package verbs

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// inbox is the state of the receiving half. The peer may write ring and word at
// any time, so a mark or a header is copied once, and the copy is checked.
type inbox struct {
	ring []byte
	word *atomic.Uint64
	seen uint64 // the word that mark came from
	mark mark

	// Bytes up to head have arrived, those up to tail are read, and those up to
	// credited the peer may write again.
	head, tail, credited uint64
	creditedBells        uint8

	frame plugins.Frame
	// A payload that wraps or comes in pieces is put together in gathered, which
	// lacks missing bytes.
	gathered []byte
	missing  int

	err error // final
}

func (l *link) Recv() (*plugins.Frame, error) {
	in := &l.in
	// Whatever arrived before the failure is under the mark that is read next.
	failure := l.q.err()
	in.look()
	if in.owes() {
		l.q.mu.Lock()
		l.credit()
		l.q.mu.Unlock()
	}
	if f := in.next(); f != nil {
		return f, nil
	}
	switch {
	case in.err != nil:
		l.q.fail(in.err)
	case in.mark.last:
		in.err = io.EOF
	default:
		in.err = failure
	}
	return nil, in.err
}

// look reads the mark. One that is half written is followed by its bell.
func (in *inbox) look() {
	word := in.word.Load()
	if word == in.seen || in.err != nil {
		return
	}
	m, whole := parseMark(word)
	if !whole {
		return
	}
	head := in.head + uint64(m.units-in.mark.units)*headerBytes
	if head-in.credited > ringBytes {
		in.err = fmt.Errorf("verbs: the peer has written beyond its credit (mark %#x)", uint32(word))
		return
	}
	in.seen, in.mark, in.head = word, m, head
}

// next returns a frame, or else has read all that has arrived.
func (in *inbox) next() *plugins.Frame {
	if in.tail == in.head || in.err != nil {
		return nil
	}
	if in.missing == 0 {
		h, size := parseHeader([headerBytes]byte(in.ring[in.tail%ringBytes:]))
		if size > plugins.MaxFrame {
			in.err = fmt.Errorf("verbs: the peer has sent a frame of %d bytes, and the limit is %d", size, plugins.MaxFrame)
			return nil
		}
		in.frame.Header = h
		in.tail += headerBytes
		if data := in.piece(size); len(data) == size {
			in.tail += uint64(padded(size))
			in.frame.Data = data
			return &in.frame
		}
		in.gathered, in.missing = in.gathered[:0], size
	}
	for in.missing > 0 {
		data := in.piece(in.missing)
		if len(data) == 0 {
			return nil
		}
		in.gathered = append(in.gathered, data...)
		in.tail += uint64(padded(len(data)))
		in.missing -= len(data)
	}
	in.frame.Data = in.gathered
	return &in.frame
}

// piece returns up to n bytes that have arrived, and lie together at tail.
func (in *inbox) piece(n int) []byte {
	at := int(in.tail % ringBytes)
	end := at + min(n, int(in.head-in.tail), ringBytes-at)
	return in.ring[at:end:end]
}

// owes reports whether credit is due. It is asked only when no frame is lent out.
func (in *inbox) owes() bool {
	// A bell can be answered, and credited, before its mark is seen.
	return in.tail-in.credited >= creditBytes || int8(in.mark.bells-in.creditedBells) >= creditBells
}

// credit returns what is due. If the send queue is full or a bell has yet to
// sound, a completion is coming, and the next call does it.
func (l *link) credit() {
	in, q := &l.in, &l.q
	q.reap()
	bytes, bells := in.tail-in.credited, q.answered-in.creditedBells
	if bytes < creditBytes && bells < creditBells || !q.admits(1) {
		return
	}
	in.credited, in.creditedBells = in.tail, q.answered
	q.post(ibv.Request{Op: ibv.OpSendImm, Immediate: bellCredit<<24 | uint32(bells)<<16 | uint32(bytes/headerBytes)})
}

// readable reports whether Recv has work.
func (in *inbox) readable() bool {
	in.look()
	return in.tail != in.head || in.mark.last || in.err != nil
}

package worker

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/spindle-go/spindle"
)

var le = binary.LittleEndian

// payload is a message buffer with a sequence number at each end. Below 16
// bytes the two are one, and below 8 it is cut short.
type payload struct {
	data       []byte
	head, tail *[8]byte
	mask       uint64
}

func newPayload(size int) *payload {
	// Whole pages are aligned as the C programs' buffers are.
	const page = 4096
	room := make([]byte, (size+page-1)/page*page)
	p := &payload{data: room[:size], head: (*[8]byte)(room), tail: (*[8]byte)(room), mask: math.MaxUint64}
	if size >= 16 {
		p.tail = (*[8]byte)(room[size-8:])
	}
	if size < 8 {
		p.mask = 1<<(8*size) - 1
	}
	return p
}

func (p *payload) stamp(seq uint64) {
	le.PutUint64(p.head[:], seq)
	le.PutUint64(p.tail[:], seq)
}

// holds reports whether the n bytes that were received are message seq.
func (p *payload) holds(n int, seq uint64) bool {
	return n == len(p.data) && ((le.Uint64(p.head[:])^seq)|(le.Uint64(p.tail[:])^seq))&p.mask == 0
}

// holdsSeq is holds for bytes that lie outside a payload. There is at least one.
func holdsSeq(data []byte, seq uint64) bool {
	if n := len(data); n >= 8 {
		return le.Uint64(data) == seq && (n < 16 || le.Uint64(data[n-8:]) == seq)
	}
	for i, b := range data {
		if b != byte(seq>>(8*i)) {
			return false
		}
	}
	return true
}

// wrong explains why the receive of message seq is no good.
func wrong(seq uint64, st spindle.Status, err error) error {
	if err != nil {
		return fmt.Errorf("receive message %d: %w", seq, err)
	}
	return fmt.Errorf("message %d has the wrong length or sequence number (%d bytes, tag %d)", seq, st.N, st.Tag)
}

func pattern(seed uint64, offset int) uint64 {
	x := (seed<<32 + uint64(offset) + 1) * 0x9e3779b97f4a7c15
	return x ^ x>>32
}

// fill makes every byte depend on seed and on its place.
func fill(data []byte, seed uint64) {
	i := 0
	for ; i+8 <= len(data); i += 8 {
		le.PutUint64(data[i:], pattern(seed, i))
	}
	for ; i < len(data); i++ {
		data[i] = byte(pattern(seed, i))
	}
}

// verify checks that data is what fill makes of size bytes.
func verify(data []byte, size int, seed uint64) error {
	i := 0
	for i+8 <= len(data) && le.Uint64(data[i:]) == pattern(seed, i) {
		i += 8
	}
	if i+8 > len(data) {
		for i < len(data) && data[i] == byte(pattern(seed, i)) {
			i++
		}
	}
	if len(data) != size || i < size {
		return fmt.Errorf("checked message %d is wrong near byte %d (%d of %d bytes)", seed, i, len(data), size)
	}
	return nil
}

// checkedMessages is the length of the untimed pass that checks every byte.
func checkedMessages(size int) uint64 {
	return uint64(min(max((4<<20)/size, 1), 64))
}

// checkEveryByte is one side of that pass, in one direction.
func (w *worker) checkEveryByte(ch channel, tag spindle.Tag, sending bool) error {
	data := make([]byte, w.Size)
	for seed := range checkedMessages(w.Size) {
		if sending {
			fill(data, seed)
			if err := ch.Send(w.ctx, tag, data); err != nil {
				return err
			}
			continue
		}
		st, err := ch.Recv(w.ctx, spindle.Match{Tag: tag}, data)
		if err != nil {
			return err
		}
		if err := verify(data[:st.N], w.Size, seed); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) checkBothWays(ch channel, tag spindle.Tag) error {
	if err := w.checkEveryByte(ch, tag, w.leads); err != nil {
		return err
	}
	return w.checkEveryByte(ch, tag, !w.leads)
}

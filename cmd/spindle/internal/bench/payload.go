package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// write makes b the payload of message seq.
func (p pass) write(b []byte, seq uint64) {
	switch n := len(b); {
	case p.everyByte:
		fill(b, seq)
	case n >= 8:
		binary.LittleEndian.PutUint32(b, uint32(seq))
		binary.LittleEndian.PutUint32(b[n-4:], uint32(seq))
	case n > 0:
		b[0], b[n-1] = byte(seq), byte(seq)
	}
}

// holds reports whether b is what write made for message seq.
func (p pass) holds(b []byte, seq uint64) bool {
	switch n := len(b); {
	case p.everyByte:
		return filled(b, seq)
	case n >= 8:
		return binary.LittleEndian.Uint32(b) == uint32(seq) && binary.LittleEndian.Uint32(b[n-4:]) == uint32(seq)
	case n > 0:
		return b[0] == byte(seq) && b[n-1] == byte(seq)
	}
	return true
}

var errWrongBytes = errors.New("a Get returned bytes that the window does not hold")

func corrupt(seq uint64) error {
	return fmt.Errorf("message %d arrived corrupt or out of order", seq)
}

// pattern is the word at an offset of message seq. It depends on both in every
// byte, so a stale or misplaced piece does not pass for the right one.
func pattern(seq uint64, offset int) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x := ((seq+1)*odd + uint64(offset)) * odd
	return x ^ x>>32
}

func fill(b []byte, seq uint64) {
	i := 0
	for ; i+8 <= len(b); i += 8 {
		binary.LittleEndian.PutUint64(b[i:], pattern(seq, i))
	}
	for ; i < len(b); i++ {
		b[i] = byte(pattern(seq, i))
	}
}

func filled(b []byte, seq uint64) bool {
	i := 0
	for ; i+8 <= len(b); i += 8 {
		if binary.LittleEndian.Uint64(b[i:]) != pattern(seq, i) {
			return false
		}
	}
	for ; i < len(b); i++ {
		if b[i] != byte(pattern(seq, i)) {
			return false
		}
	}
	return true
}

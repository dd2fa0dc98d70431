package datatype

import (
	"fmt"
	"slices"

	"github.com/spindle-go/spindle"
)

// Pack appends the packed form of the instance in buf to dst, which must not
// overlap it, and allocates only if dst lacks the capacity. On an error it
// returns dst as it was. A Size above [spindle.MaxMessage] is [spindle.ErrTooLarge].
func (l *Layout) Pack(dst, buf []byte) ([]byte, error) {
	if err := l.checkMessage(len(buf)); err != nil {
		return dst, err
	}
	start := len(dst)
	dst = slices.Grow(dst, l.size)[:start+l.size]
	l.plan.pack(dst[start:], buf, 0)
	return dst, nil
}

// Unpack puts the values in packed at their places in buf, and leaves the bytes
// between them alone. packed may be a prefix of an instance, but not longer than
// one. Any byte but 0 makes a [Bool] true. Where values overlap, the later wins.
func (l *Layout) Unpack(buf, packed []byte) error {
	if err := l.Check(len(buf)); err != nil {
		return err
	}
	if len(packed) > l.size {
		return fmt.Errorf("datatype: unpack %d bytes: %s holds only %d", len(packed), l, l.size)
	}
	l.plan.unpack(buf, packed, 0)
	return nil
}

// checkMessage is Check for a call that needs room for the packed form, which
// overlapping blocks can make far longer than the buffer.
func (l *Layout) checkMessage(bufLen int) error {
	if err := l.Check(bufLen); err != nil {
		return err
	}
	if int64(l.size) > spindle.MaxMessage {
		return fmt.Errorf("datatype: %s packs to %d bytes, more than a message holds: %w", l, l.size, spindle.ErrTooLarge)
	}
	return nil
}

// pack fills the front of packed from the step at offset at, and returns the rest.
func (s *step) pack(packed, buf []byte, at int) []byte {
	at += s.offset
	if s.isRun() {
		return packed[copy(packed, buf[at:at+s.run]):]
	}
	if s.body == nil {
		copyRuns(strided{packed, 0, s.run}, strided{buf, at, s.stride}, s.count, s.run)
		return packed[s.count*s.run:]
	}
	for range s.count {
		for i := range s.body {
			packed = s.body[i].pack(packed, buf, at)
		}
		at += s.stride
	}
	return packed
}

// unpack is the reverse of pack, and stops where packed ends.
func (s *step) unpack(buf, packed []byte, at int) []byte {
	at += s.offset
	left := s.count
	if s.body == nil && !s.bools && left > 1 {
		whole := min(left, len(packed)/s.run)
		copyRuns(strided{buf, at, s.stride}, strided{packed, 0, s.run}, whole, s.run)
		left, at, packed = left-whole, at+whole*s.stride, packed[whole*s.run:]
	}
	for ; left > 0 && len(packed) > 0; left, at = left-1, at+s.stride {
		switch {
		case s.body != nil:
			for i := range s.body {
				packed = s.body[i].unpack(buf, packed, at)
			}
		case s.bools:
			packed = packed[copyBools(buf[at:at+s.run], packed):]
		default:
			packed = packed[copy(buf[at:at+s.run], packed):]
		}
	}
	return packed
}

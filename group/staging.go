package group

import (
	"errors"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/datatype"
)

// staging holds the packed form of a layout that is not one run of bytes.
type staging struct {
	packed []byte
	layout *datatype.Layout
	into   []byte // where a receive unpacks it; nil for a send
}

var stagings = sync.Pool{New: func() any { return new(staging) }}

// stage returns where a message of that layout lies: in buf itself, or else in a staging.
func stage[T any](buf []T, l *datatype.Layout) (message []byte, s *staging, err error) {
	bytes, err := datatype.Bytes(buf)
	if err == nil {
		err = l.Check(len(bytes))
	}
	if err != nil {
		return nil, nil, misuse(err)
	}
	if offset, ok := l.Run(); ok {
		return bytes[offset:][:l.Size()], nil, nil
	}
	if l.Size() > spindle.MaxMessage {
		return nil, nil, fmt.Errorf("%w: %v packs to %d bytes", spindle.ErrTooLarge, l, l.Size())
	}
	s = stagings.Get().(*staging)
	s.layout, s.into = l, bytes
	return grow(&s.packed, l.Size()), s, nil
}

func pack[T any](data []T, l *datatype.Layout) (message []byte, s *staging, err error) {
	if message, s, err = stage(data, l); s != nil {
		message, err = l.Pack(message[:0], s.into)
		s.into = nil
	}
	return message, s, err
}

func (s *staging) finish(st Status, err error) (Status, error) {
	if s != nil && s.into != nil && (err == nil || errors.Is(err, spindle.ErrTruncated)) {
		err = errors.Join(err, s.layout.Unpack(s.into, s.packed[:st.N]))
	}
	s.release()
	return st, err
}

func (s *staging) release() {
	if s != nil && cap(s.packed) <= keptBytes {
		s.layout, s.into = nil, nil
		stagings.Put(s)
	}
}

package group

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/datatype"
)

// SendSlice is [Group.Send] for elements of any type without pointers. It makes no copy.
func SendSlice[T any](ctx context.Context, g *Group, rank int, tag spindle.Tag, data []T) error {
	bytes, err := datatype.Bytes(data)
	if err != nil {
		return g.directError("Send", rank, nil, misuse(err))
	}
	g.direct.LabelSends(tag, len(bytes), layoutOf[T]())
	return g.Send(ctx, rank, tag, bytes)
}

// layoutOf is for a type that Bytes has taken.
func layoutOf[T any]() *datatype.Layout { return datatype.Must(datatype.Of[T]()) }

// PostSendSlice starts a SendSlice and does not wait.
func PostSendSlice[T any](g *Group, rank int, tag spindle.Tag, data []T) *Request {
	bytes, err := datatype.Bytes(data)
	if err != nil {
		return g.newRequest("Send", rank).refuse(misuse(err))
	}
	g.direct.LabelSends(tag, len(bytes), layoutOf[T]())
	return g.PostSend(rank, tag, bytes)
}

// RecvSlice is [Group.Recv] into elements of any type without pointers. The status counts
// bytes. A message that ends inside an element is consumed, and is ErrMismatch.
func RecvSlice[T any](ctx context.Context, g *Group, rank int, m spindle.Match, buf []T) (Status, error) {
	bytes, err := datatype.Bytes(buf)
	if err != nil {
		return Status{}, g.directError("Recv", rank, nil, misuse(err))
	}
	g.direct.LabelRecvs(m, len(bytes), layoutOf[T]())
	return elements[T](buf).finish(g.Recv(ctx, rank, m, bytes))
}

// PostRecvSlice starts a RecvSlice and does not wait.
func PostRecvSlice[T any](g *Group, rank int, m spindle.Match, buf []T) *Request {
	bytes, err := datatype.Bytes(buf)
	if err != nil {
		return g.newRequest("Recv", rank).refuse(misuse(err))
	}
	g.direct.LabelRecvs(m, len(bytes), layoutOf[T]())
	r := g.PostRecv(rank, m, bytes)
	r.after = elements[T](buf)
	return r
}

// elements is the buffer of a typed receive.
type elements[T any] []T

func (buf elements[T]) finish(st Status, err error) (Status, error) {
	datatype.NormalizeBools(buf)
	if t := reflect.TypeFor[T](); err == nil && st.N != 0 && st.N%int(t.Size()) != 0 {
		err = fmt.Errorf("group: %w: rank %d has sent %d bytes, which is no whole number of %v (%d bytes with its padding, which a layout leaves out)", ErrMismatch, st.Rank, st.N, t, t.Size())
	}
	return st, err
}

// SendLayout is [Group.Send] for one instance of l, whose offset 0 is data[0].
func SendLayout[T any](ctx context.Context, g *Group, rank int, tag spindle.Tag, data []T, l *datatype.Layout) error {
	bytes, s, err := pack(data, l)
	if err != nil {
		return g.directError("Send", rank, nil, err)
	}
	defer s.release()
	g.direct.LabelSends(tag, len(bytes), l)
	return g.Send(ctx, rank, tag, bytes)
}

// PostSendLayout starts a SendLayout and does not wait.
func PostSendLayout[T any](g *Group, rank int, tag spindle.Tag, data []T, l *datatype.Layout) *Request {
	bytes, s, err := pack(data, l)
	if err != nil {
		return g.newRequest("Send", rank).refuse(err)
	}
	g.direct.LabelSends(tag, len(bytes), l)
	r := g.PostSend(rank, tag, bytes)
	if s != nil {
		r.after = s
	}
	return r
}

// RecvLayout is [Group.Recv] into one instance of l, whose offset 0 is buf[0]. The status
// counts packed bytes, and a shorter message fills the first values. If l leaves buf, no
// message is consumed.
func RecvLayout[T any](ctx context.Context, g *Group, rank int, m spindle.Match, buf []T, l *datatype.Layout) (Status, error) {
	bytes, s, err := stage(buf, l)
	if err != nil {
		return Status{}, g.directError("Recv", rank, nil, err)
	}
	g.direct.LabelRecvs(m, len(bytes), l)
	return s.finish(g.Recv(ctx, rank, m, bytes))
}

// PostRecvLayout starts a RecvLayout and does not wait. The values are in buf once Wait
// has returned the outcome.
func PostRecvLayout[T any](g *Group, rank int, m spindle.Match, buf []T, l *datatype.Layout) *Request {
	bytes, s, err := stage(buf, l)
	if err != nil {
		return g.newRequest("Recv", rank).refuse(err)
	}
	g.direct.LabelRecvs(m, len(bytes), l)
	r := g.PostRecv(rank, m, bytes)
	if s != nil {
		r.after = s
	}
	return r
}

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

package group

import (
	"context"
	"fmt"
	"reflect"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/datatype"
)

// SendSlice is [Group.Send] for elements of any type without pointers. It makes no copy.
func SendSlice[T any](ctx context.Context, g *Group, rank int, tag spindle.Tag, data []T) error {
	bytes, l, err := typedBytes(data)
	if err != nil {
		return g.directError("Send", rank, nil, misuse(err))
	}
	g.direct.LabelSends(tag, len(bytes), l)
	return g.Send(ctx, rank, tag, bytes)
}

// PostSendSlice starts a SendSlice and does not wait.
func PostSendSlice[T any](g *Group, rank int, tag spindle.Tag, data []T) *Request {
	bytes, l, err := typedBytes(data)
	if err != nil {
		return g.newRequest("Send", rank).refuse(misuse(err))
	}
	g.direct.LabelSends(tag, len(bytes), l)
	return g.PostSend(rank, tag, bytes)
}

// RecvSlice is [Group.Recv] into elements of any type without pointers. The status counts
// bytes. A message that ends inside an element is consumed, and is ErrMismatch.
func RecvSlice[T any](ctx context.Context, g *Group, rank int, m spindle.Match, buf []T) (Status, error) {
	bytes, l, err := typedBytes(buf)
	if err != nil {
		return Status{}, g.directError("Recv", rank, nil, misuse(err))
	}
	g.direct.LabelRecvs(m, len(bytes), l)
	return elements[T]{buf, l}.finish(g.Recv(ctx, rank, m, bytes))
}

// PostRecvSlice starts a RecvSlice and does not wait.
func PostRecvSlice[T any](g *Group, rank int, m spindle.Match, buf []T) *Request {
	bytes, l, err := typedBytes(buf)
	if err != nil {
		return g.newRequest("Recv", rank).refuse(misuse(err))
	}
	g.direct.LabelRecvs(m, len(bytes), l)
	r := g.PostRecv(rank, m, bytes)
	r.after = elements[T]{buf, l}
	return r
}

// SendRecvSlice is [Group.SendRecv] for elements of any type without pointers.
func SendRecvSlice[T any](ctx context.Context, g *Group, to int, tag spindle.Tag, data []T, from int, m spindle.Match, buf []T) (Status, error) {
	out, l, err := typedBytes(data)
	if err != nil {
		return Status{}, g.directError("Send", to, nil, misuse(err))
	}
	in, _, _ := typedBytes(buf) // its type has just passed
	g.direct.LabelSends(tag, len(out), l)
	g.direct.LabelRecvs(m, len(in), l)
	return elements[T]{buf, l}.finish(g.SendRecv(ctx, to, tag, out, from, m, in))
}

// elements is the buffer of a typed receive.
type elements[T any] struct {
	buf    []T
	layout *datatype.Layout
}

func (e elements[T]) finish(st Status, err error) (Status, error) {
	if _, plain := e.layout.Run(); !plain { // a run has no bools
		datatype.NormalizeBools(e.buf)
	}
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

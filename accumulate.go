package spindle

import (
	"context"

	"github.com/spindle-go/spindle/internal/combine"
	"github.com/spindle-go/spindle/internal/engine"
)

// Number is a type that a window's elements can have for [Accumulate].
type Number interface {
	~int32 | ~uint32 | ~int64 | ~uint64 | ~int | ~uint | ~float32 | ~float64
}

// Op says how an element of a window is combined with a value.
type Op uint8

// The operations. Integer sums wrap, OpMin and OpMax treat NaN as Go's min and max
// do, and the three on bits are an error with floating-point numbers.
const (
	OpSum     = Op(combine.Sum)
	OpMin     = Op(combine.Min)
	OpMax     = Op(combine.Max)
	OpAnd     = Op(combine.And)
	OpOr      = Op(combine.Or)
	OpXor     = Op(combine.Xor)
	OpReplace = Op(combine.Replace)
)

// String returns the name of the constant.
func (op Op) String() string { return combine.Op(op).String() }

// Accumulate combines values with the elements that start at byte off of w, a
// multiple of their size. Each element is changed atomically, but not all at once.
// It needs AccessAtomic.
func Accumulate[T Number](ctx context.Context, w *RemoteWindow, off int64, op Op, values []T) error {
	return w.engine().Combine(ctx, combination(off, op, values, nil, false))
}

// GetAccumulate is Accumulate, and leaves what the elements were in old. That is as
// long as values, and is either the same slice or does not overlap it.
func GetAccumulate[T Number](ctx context.Context, w *RemoteWindow, off int64, op Op, values, old []T) error {
	return w.engine().Combine(ctx, combination(off, op, values, old, true))
}

// PostAccumulate starts an Accumulate and does not wait. values must stay
// unchanged until the request completes.
func PostAccumulate[T Number](w *RemoteWindow, off int64, op Op, values []T) *Request {
	return (*Request)(w.engine().PostCombine(combination(off, op, values, nil, false)))
}

// PostGetAccumulate starts a GetAccumulate and does not wait. Both slices must be
// left alone until the request completes.
func PostGetAccumulate[T Number](w *RemoteWindow, off int64, op Op, values, old []T) *Request {
	return (*Request)(w.engine().PostCombine(combination(off, op, values, old, true)))
}

func combination[T Number](off int64, op Op, values, old []T, fetch bool) engine.Combination {
	return engine.Combination{
		Rule: combine.Rule{Op: combine.Op(op), Type: combine.TypeOf[T]()}, Offset: off,
		Values: combine.Bytes(values), Old: combine.Bytes(old), Fetch: fetch,
	}
}

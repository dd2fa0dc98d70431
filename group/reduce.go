package group

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"

	"github.com/spindle-go/spindle/datatype"
	"github.com/spindle-go/spindle/group/internal/schedule"
)

// AllReduce replaces each element of vals with op over that element of every member.
// All have as many, of the same type. Every rank gets the same bits.
func AllReduce[T Number](ctx context.Context, g *Group, op Op, vals []T) error {
	return reduceNumbers(ctx, g, callAllReduce, 0, op, vals)
}

// Reduce is [AllReduce] for the root alone. On the other ranks vals stays as it is.
func Reduce[T Number](ctx context.Context, g *Group, root int, op Op, vals []T) error {
	return reduceNumbers(ctx, g, callReduce, root, op, vals)
}

func reduceNumbers[T Number](ctx context.Context, g *Group, kind callKind, root int, op Op, vals []T) error {
	element := reflect.TypeFor[T]().Kind()
	m := kernelFor(op, element)
	if m == nil {
		return g.failed(kind.String(), invalid("there is no %v of %v", op, element))
	}
	buf := bytesOf(vals)
	return g.reduce(ctx, signature{kind: kind, op: op, element: element, root: root, bytes: len(buf)}, buf, len(vals), m)
}

// AllReduceFunc is [AllReduce] with an operation of the program's own, on any type
// without pointers. f must be associative and commutative, and the same on every rank.
func AllReduceFunc[T any](ctx context.Context, g *Group, f func(a, b T) T, vals []T) error {
	return reduceWith(ctx, g, callAllReduce, 0, f, vals)
}

// ReduceFunc is [AllReduceFunc] for the root alone.
func ReduceFunc[T any](ctx context.Context, g *Group, root int, f func(a, b T) T, vals []T) error {
	return reduceWith(ctx, g, callReduce, root, f, vals)
}

func reduceWith[T any](ctx context.Context, g *Group, kind callKind, root int, f function[T], vals []T) error {
	buf, err := datatype.Bytes(vals)
	if err != nil {
		return g.failed(kind.String(), misuse(err))
	}
	if f == nil {
		return g.failed(kind.String(), invalid("the function is nil"))
	}
	if kind == callAllReduce {
		defer datatype.NormalizeBools(vals)
	}
	return g.reduce(ctx, signature{kind: kind, root: root, bytes: len(buf)}, buf, len(vals), guarded[T]{g, f})
}

type function[T any] func(a, b T) T

func (f function[T]) merge(dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = f(x[i], y[i])
	}
}

// guarded frees the other ranks if the program's function panics.
type guarded[T any] struct {
	g *Group
	f function[T]
}

var errPanicked = errors.New("the operation has panicked")

func (u guarded[T]) merge(dst, a, b []byte) {
	returned := false
	defer func() {
		if !returned {
			_ = u.g.finish(context.Background(), errPanicked) // the panic goes on instead
		}
	}()
	_, x, y := operands[T](dst, a, b)
	datatype.NormalizeBools(x)
	datatype.NormalizeBools(y)
	u.f.merge(dst, a, b)
	returned = true
}

func (g *Group) reduce(ctx context.Context, s signature, buf []byte, count int, m merger) error {
	if err := g.begin(ctx, s); err != nil {
		return err
	}
	call := g.call(s.root, count, len(buf)/max(1, count))
	if s.kind == callAllReduce {
		return g.finish(ctx, g.run(ctx, g.planFor(callAllReduce, call, schedule.AllReduce), buf, buf, m))
	}
	plan, work := g.planFor(callReduce, call, schedule.Reduce), buf
	if g.rank != s.root && slices.ContainsFunc(plan, func(s schedule.Step) bool { return s.From != schedule.Nobody }) {
		work = grow(&g.calls.work, len(buf))
		copy(work, buf)
	}
	return g.finish(ctx, g.run(ctx, plan, work, work, m))
}

// Loc is a value with the place where it was found, such as a rank.
type Loc[T Real] struct {
	Value T
	Index int
}

// MinLoc is the function for [AllReduceFunc] and [ReduceFunc] that finds the least value
// and, among equals, the lowest index. A NaN wins, as it does in Go's min.
func MinLoc[T Real](a, b Loc[T]) Loc[T] { return pick(a, b, cmp.Compare(a.Value, b.Value)) }

// MaxLoc is [MinLoc] for the greatest value.
func MaxLoc[T Real](a, b Loc[T]) Loc[T] {
	if math.IsNaN(float64(a.Value)) || math.IsNaN(float64(b.Value)) {
		return MinLoc(a, b)
	}
	return pick(a, b, cmp.Compare(b.Value, a.Value))
}

// pick returns a if order is negative, b if it is positive, and else the lower index.
func pick[T Real](a, b Loc[T], order int) Loc[T] {
	if cmp.Or(order, cmp.Compare(a.Index, b.Index)) <= 0 {
		return a
	}
	return b
}

package datatype

import (
	"fmt"
	"math"
	"strings"
)

const (
	maxDepth = 100 // of nesting; it bounds every recursion in the package
	maxName  = 200
)

// builder works out a layout's size and bounds from its parts. It keeps the
// first error, after which its figures mean nothing.
type builder struct {
	Layout
	steps []step
	err   error
}

func newBuilder(format string, args ...any) *builder {
	name := fmt.Sprintf(format, args...)
	if len(name) > maxName {
		name = strings.ToValidUTF8(name[:maxName-len("...")], "") + "..."
	}
	return &builder{Layout: Layout{name: name, align: 1}}
}

func (b *builder) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf("datatype: %s: %s", b.name, fmt.Sprintf(format, args...))
	}
}

// use notes that the layout is made from of, and returns that.
func (b *builder) use(of *Layout) *Layout {
	switch {
	case of == nil:
		b.fail("the layout that it is made from is nil")
	case of.depth >= maxDepth:
		b.fail("layouts nest at most %d deep", maxDepth)
	default:
		b.depth = max(b.depth, of.depth+1)
	}
	return of
}

func (b *builder) add(p part) {
	if n := min(p.blocks, p.blockLen); n < 0 {
		b.fail("the count %d is negative", n)
	}
	if b.err != nil || p.blocks == 0 || p.blockLen == 0 {
		return
	}
	across, within := b.product(p.blocks-1, p.stride), b.product(p.blockLen-1, p.of.extent)
	first := b.sum(p.offset, b.sum(min(across, 0), min(within, 0)))
	last := b.sum(p.offset, b.sum(max(across, 0), max(within, 0)))
	b.widen(&b.data, p.of.data, first, last)
	b.widen(&b.room, p.of.room, first, last)
	b.widen(&b.marks, p.of.marks, first, last)
	b.align = max(b.align, p.of.align)
	if p.of.size == 0 {
		return
	}
	instances := b.product(p.blocks, p.blockLen)
	b.size = b.sum(b.size, b.product(instances, p.of.size))
	b.entries += instances * p.of.entries // no more than size
	b.hasBools = b.hasBools || p.of.hasBools
	b.parts = append(b.parts, p)

	s := p.of.plan.repeated(p.blockLen, p.of.extent).repeated(p.blocks, p.stride)
	s.offset += p.offset
	b.steps = appendStep(b.steps, s)
}

// widen makes s cover inner at the offsets first and last.
func (b *builder) widen(s *span, inner span, first, last int) {
	if !inner.set {
		return
	}
	lo, hi := b.sum(inner.lo, first), b.sum(inner.hi, last)
	if s.set {
		lo, hi = min(lo, s.lo), max(hi, s.hi)
	}
	*s = span{lo: lo, hi: hi, set: true}
}

func (b *builder) finish() (*Layout, error) {
	b.length(b.data) // so that the caller may subtract the true bounds
	if b.marks.set {
		b.lower, b.extent = b.marks.lo, b.length(b.marks)
	} else {
		n := b.length(b.room)
		b.lower, b.extent = b.room.lo, b.sum(n, (b.align-n%b.align)%b.align)
		b.sum(b.lower, b.extent)
	}
	if b.err != nil {
		return nil, b.err
	}
	l := b.Layout
	l.plan = sequence(b.steps)
	return &l, nil
}

const overflow = "its size or an offset overflows an int"

func (b *builder) length(s span) int {
	n := s.hi - s.lo
	if (n < 0) != (s.hi < s.lo) {
		b.fail(overflow)
	}
	return n
}

func (b *builder) sum(x, y int) int {
	z := x + y
	if (z < x) != (y < 0) {
		b.fail(overflow)
	}
	return z
}

func (b *builder) product(x, y int) int {
	z := x * y
	if x != 0 && (z/x != y || x == -1 && y == math.MinInt) {
		b.fail(overflow)
	}
	return z
}

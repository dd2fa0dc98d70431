package datatype

import (
	"errors"
	"fmt"
)

// Calls return these wrapped: test with errors.Is.
var (
	// ErrOutOfRange means that a layout leaves its buffer. Nothing was touched.
	ErrOutOfRange = errors.New("the layout leaves its buffer")
	// ErrPointers means that a Go type holds pointers, which mean nothing to
	// another process.
	ErrPointers = errors.New("a type with pointers cannot be sent or received")
)

var errNil = errors.New("datatype: the layout is nil")

// Layout says where the values of one instance lie in a buffer, and in which
// order they are packed. Offsets and sizes are in bytes. A nil *Layout is an
// error in every call that can return one, and empty in the others.
type Layout struct {
	name  string
	parts []part // the type map; none for a basic layout, and none is empty
	plan  step   // the same bytes, merged for copying
	depth int

	hasBools bool

	size, entries int
	align         int
	data          span // the bytes of the type map
	room          span // data, and the padding of the Go types that it came from
	marks         span // the bounds that Resized has set, here or further in
	lower, extent int
}

// part is blocks blocks, stride bytes apart, each of blockLen instances.
type part struct {
	offset, blocks, stride, blockLen int
	of                               *Layout
}

// span is a range of offsets. In marks, lo may be above hi.
type span struct {
	lo, hi int
	set    bool
}

var nilLayout = Layout{name: "nil"}

func (l *Layout) orEmpty() *Layout {
	if l == nil {
		return &nilLayout
	}
	return l
}

// Size is the length of one packed instance.
func (l *Layout) Size() int { return l.orEmpty().size }

// Extent is the distance from one instance to the next in [Contiguous], and the
// unit of [Vector] and [Indexed]: the upper bound less the lower.
func (l *Layout) Extent() int { return l.orEmpty().extent }

// Bounds returns the lower and the upper bound. Unless [Resized] has set them,
// they are the true bounds, with the upper raised until the extent is a multiple
// of the strictest alignment among the values.
func (l *Layout) Bounds() (lower, upper int) {
	l = l.orEmpty()
	return l.lower, l.lower + l.extent
}

// TrueBounds returns the offset of the lowest byte that an instance touches, and
// the offset past its highest. Both are 0 if it touches none.
func (l *Layout) TrueBounds() (lower, upper int) {
	l = l.orEmpty()
	return l.data.lo, l.data.hi
}

// String says in at most 200 bytes how l was made, as in vector(4,1,6,float64).
func (l *Layout) String() string { return l.orEmpty().name }

// Check returns [ErrOutOfRange] if one instance leaves a buffer of bufLen bytes.
func (l *Layout) Check(bufLen int) error {
	if l == nil {
		return errNil
	}
	if l.data.lo < 0 || l.data.hi > bufLen {
		return fmt.Errorf("datatype: %w: %s lies in bytes [%d, %d), and the buffer has %d",
			ErrOutOfRange, l, l.data.lo, l.data.hi, bufLen)
	}
	return nil
}

// Run reports whether the packed form is just the Size bytes at offset, which can
// then be sent from the buffer and received into it. That is never so for a
// layout with a [Bool], since received bools have to pass through Unpack.
func (l *Layout) Run() (offset int, ok bool) {
	if l == nil || l.hasBools || l.size > 0 && !l.plan.isRun() {
		return 0, false
	}
	return l.plan.offset, true
}

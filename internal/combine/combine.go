// Package combine changes the elements of a window atomically. The owner's engine
// and a peer that has the window mapped run the same code, so they agree.
package combine

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync/atomic"
)

// Op says how an element is combined with a value.
type Op uint8

// The operations, by their numbers on the wire.
const (
	Sum Op = iota + 1
	Min
	Max
	And
	Or
	Xor
	Replace
)

// String returns the name that the root package has for it.
func (op Op) String() string {
	if op < Sum || op > Replace {
		return fmt.Sprintf("Op(%d)", uint8(op))
	}
	return "Op" + [...]string{"Sum", "Min", "Max", "And", "Or", "Xor", "Replace"}[op-Sum]
}

// Type is that of the elements.
type Type uint8

// The types, by their numbers on the wire. The odd ones have 8 bytes.
const (
	Uint32 Type = iota
	Uint64
	Int32
	Int64
	Float32
	Float64
)

// Size is the length of an element in bytes.
func (t Type) Size() int { return 4 << (t & 1) }

// Rule is an operation on a type.
type Rule struct {
	Op   Op
	Type Type
}

// Pack returns the rule's byte on the wire.
func (r Rule) Pack() uint8 { return uint8(r.Op)<<4 | uint8(r.Type) }

// Unpack is the inverse of Pack.
func Unpack(b uint8) Rule { return Rule{Op(b >> 4), Type(b & 15)} }

// Check says what is wrong with the rule, if anything.
func (r Rule) Check() error {
	switch {
	case r.Op < Sum || r.Op > Replace:
		return fmt.Errorf("unknown operation %d: want one from %v to %v", r.Op, Sum, Replace)
	case r.Type > Float64:
		return fmt.Errorf("unknown type %d", r.Type)
	case r.Type >= Float32 && r.Op >= And && r.Op <= Xor:
		return fmt.Errorf("%v works on the bits of integers, not on floating-point numbers", r.Op)
	}
	return nil
}

// Apply combines values into the aligned elements of mem, which is as long, and
// leaves what they were in old unless that is nil. It reads each value once.
func (r Rule) Apply(mem, values, old []byte) {
	order := binary.LittleEndian
	for i, size := 0, r.Type.Size(); i < len(values); i += size {
		if size == 8 {
			if was := r.word(Word(mem[i:]), order.Uint64(values[i:])); old != nil {
				order.PutUint64(old[i:], was)
			}
		} else if was := r.half(half(mem[i:]), order.Uint32(values[i:])); old != nil {
			order.PutUint32(old[i:], was)
		}
	}
}

// word applies a rule on 8 bytes to one element, and returns what that was.
func (r Rule) word(element *atomic.Uint64, value uint64) uint64 {
	switch {
	case r.Op == Sum && r.Type != Float64:
		return element.Add(value) - value
	case r.Op == Replace:
		return element.Swap(value)
	}
	for {
		if was := element.Load(); element.CompareAndSwap(was, r.next(was, value)) {
			return was
		}
	}
}

func (r Rule) half(element *atomic.Uint32, value uint32) uint32 {
	for {
		if was := element.Load(); element.CompareAndSwap(was, uint32(r.next(uint64(was), uint64(value)))) {
			return was
		}
	}
}

// CompareSwap stores value if the element equals compare, and returns what it was.
func CompareSwap(element *atomic.Uint64, compare, value uint64) uint64 {
	for !element.CompareAndSwap(compare, value) {
		if was := element.Load(); was != compare {
			return was
		}
	}
	return compare
}

// next returns the bits of an element that had bits a, once b has been applied.
func (r Rule) next(a, b uint64) uint64 {
	switch r.Op {
	case And:
		return a & b
	case Or:
		return a | b
	case Xor:
		return a ^ b
	case Replace:
		return b
	}
	switch r.Type {
	case Int32:
		return uint64(arithmetic(r.Op, int32(a), int32(b)))
	case Int64:
		return uint64(arithmetic(r.Op, int64(a), int64(b)))
	case Float32:
		return uint64(math.Float32bits(arithmetic(r.Op, math.Float32frombits(uint32(a)), math.Float32frombits(uint32(b)))))
	case Float64:
		return math.Float64bits(arithmetic(r.Op, math.Float64frombits(a), math.Float64frombits(b)))
	}
	return arithmetic(r.Op, a, b)
}

func arithmetic[T Number](op Op, a, b T) T {
	switch op {
	case Min:
		return min(a, b)
	case Max:
		return max(a, b)
	}
	return a + b
}

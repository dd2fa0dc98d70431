package datatype

import (
	"fmt"
	"iter"
	"strings"
)

const maxPrinted = 64

// Entries yields the type map in packing order: each value's offset, and its
// basic layout.
func (l *Layout) Entries() iter.Seq2[int, *Layout] {
	return func(yield func(int, *Layout) bool) { l.orEmpty().walk(0, yield) }
}

func (l *Layout) walk(at int, yield func(int, *Layout) bool) bool {
	if l.size > 0 && l.parts == nil {
		return yield(at, l)
	}
	for _, p := range l.parts {
		for block := range p.blocks {
			for i := range p.blockLen {
				if !p.of.walk(at+p.offset+block*p.stride+i*p.of.extent, yield) {
					return false
				}
			}
		}
	}
	return true
}

// TypeMap prints the type map in MPI's notation, as in {(float64,0),(int8,8)},
// between (lb,N) and (ub,N) if bounds were set. After 64 entries it only says how
// many more there are.
func (l *Layout) TypeMap() string {
	l = l.orEmpty()
	var items []string
	for offset, value := range l.Entries() {
		if len(items) == maxPrinted {
			items = append(items, fmt.Sprintf("... %d more", l.entries-maxPrinted))
			break
		}
		items = append(items, fmt.Sprintf("(%s,%d)", value, offset))
	}
	if l.marks.set {
		items = append([]string{fmt.Sprintf("(lb,%d)", l.marks.lo)}, items...)
		items = append(items, fmt.Sprintf("(ub,%d)", l.marks.hi))
	}
	return "{" + strings.Join(items, ",") + "}"
}

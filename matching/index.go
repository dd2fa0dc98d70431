package matching

import (
	"math/bits"
	"weak"
)

const (
	// minSlots is the size of the smallest index.
	minSlots = runLength
	// keptSlots is the size of the largest index that a drained queue keeps.
	keptSlots = 1024
	// shrinkRatio is how many times larger than its queue any other may be.
	shrinkRatio = 32
)

// index numbers a queue's entries and files them in tables. Its size is fixed:
// a queue that no longer fits drops it, and searches fill the next one. The
// length changes by a constant share between two drops, which pays for that.
type index[T any] struct {
	entries []*entry[T] // by slot; slot 0 is never used
	issued  uint32      // the highest slot given out since the index was empty
	free    []uint32    // those of them that came back

	views   []view[T] // Posted has one, and Unexpected one per mask
	classes []class   // of Posted
	uses    uint64    // of Unexpected: counts searches, to date its views
}

// view is a table and how far down the queue it has got.
type view[T any] struct {
	table
	last    *entry[T] // this and every earlier entry is filed; nil if none is
	mask    mask      // of Unexpected
	lastUse uint64    // of Unexpected
}

// spares holds the dropped indexes, empty, by the logarithm of their size. A
// queue that fills and drains in rounds finds them again and allocates nothing;
// once it stops, the collector takes them, though the queue is never called.
type spares[T any] [32]weak.Pointer[index[T]]

// fit makes sure that the index has a slot for every entry.
func (q *queue[T]) fit() *index[T] {
	if q.index == nil || q.len >= len(q.index.entries) {
		q.replaceIndex()
	}
	return q.index
}

func (q *queue[T]) replaceIndex() {
	if q.index != nil {
		q.dropIndex()
	}
	log := bits.Len(uint(max(q.len+q.len/4, minSlots-1)))
	slots := 1 << log
	if q.index = q.spares[log].Value(); q.index == nil {
		q.index = &index[T]{entries: make([]*entry[T], slots), free: make([]uint32, 0, slots)}
		q.spares[log] = weak.Make(q.index)
	}
	if slots > keptSlots {
		q.floor = slots / shrinkRatio
	}
}

func (q *queue[T]) dropIndex() {
	x := q.index
	for i := range x.views {
		x.views[i].reset()
	}
	for e := q.head; e != nil && e.slot != unfiled; e = e.next {
		x.entries[e.slot], e.slot = nil, unfiled
	}
	x.issued, x.free, x.classes = 0, x.free[:0], x.classes[:0]
	q.index, q.floor = nil, 0
}

// enrol gives e, which has none, a slot.
func (x *index[T]) enrol(e *entry[T]) {
	if n := len(x.free); n > 0 {
		e.slot, x.free = x.free[n-1], x.free[:n-1]
	} else {
		x.issued++
		e.slot = x.issued
	}
	x.entries[e.slot] = e
}

// release takes back the slot of e, which is in no table.
func (x *index[T]) release(e *entry[T]) {
	x.entries[e.slot] = nil
	x.free = append(x.free, e.slot)
	if len(x.free) == int(x.issued) {
		// Slots that rise with the order keep neighbours close in memory.
		x.issued, x.free = 0, x.free[:0]
	}
}

func (x *index[T]) addView() *view[T] {
	x.views = append(x.views, view[T]{table: newTable(len(x.entries))})
	return &x.views[len(x.views)-1]
}

// covers reports whether e lies in the part of the queue that v has filed.
func (v *view[T]) covers(e *entry[T]) bool {
	return v.last != nil && e.order <= v.last.order
}

// firstUnfiled returns the entry of q at which v has stopped, or nil.
func (v *view[T]) firstUnfiled(q *queue[T]) *entry[T] {
	if v.last == nil {
		return q.head
	}
	return v.last.next
}

// unfile removes e, which is still linked.
func (v *view[T]) unfile(e *entry[T]) {
	v.remove(e.slot)
	if v.last == e {
		v.last = e.prev
	}
}

func (v *view[T]) reset() {
	for ; v.last != nil; v.last = v.last.prev {
		v.wipe(v.last.slot)
	}
	v.reseed()
}

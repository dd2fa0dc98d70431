package matching

import "math"

const (
	// shallow is the length up to which a walk is as cheap as the index.
	shallow = 16
	// glance is how many entries of a longer queue a search looks at first, so
	// that one that is matched in order needs no index either.
	glance = 1
)

// The values of place.slot that are not slots of an index.
const (
	unqueued = 0
	unfiled  = math.MaxUint32
)

// entry has the layout of both Receive and Message, so that a pointer to either
// converts to it and back.
type entry[T any] struct {
	Value T
	place[T]
}

type place[T any] struct {
	prev, next *entry[T]
	order      uint64
	tag        uint64
	ignore     uint64 // of a receive
	source     Source
	slot       uint32
}

func (p *place[T]) pattern() Pattern {
	return Pattern{Source: p.source, Tag: p.tag, Ignore: p.ignore}
}

// queue is a list in rising order. The entries that have a slot in its index
// are a prefix of it.
type queue[T any] struct {
	head, tail *entry[T]
	len        int
	order      uint64 // the last one given out

	floor  int // the index is dropped when len falls below this
	index  *index[T]
	spares spares[T]
	steps  uint64 // entries and classes passed beyond the shallow search, for the tests of cost
}

// reach is how many entries a search looks at before it turns to the index.
func (q *queue[T]) reach() int {
	if q.len > shallow {
		return glance
	}
	return shallow
}

// stamp gives e the next place in the order.
func (q *queue[T]) stamp(e *entry[T], src Source, tag uint64) {
	e.mustBeUnqueued()
	q.order++
	e.order, e.source, e.tag = q.order, src, tag
}

func (p *place[T]) mustBeUnqueued() {
	if p.slot != unqueued {
		panic("matching: the entry is already queued")
	}
}

// push links e last. An unqueued entry's links are nil.
func (q *queue[T]) push(e *entry[T]) {
	if q.tail == nil {
		q.head = e
	} else {
		e.prev, q.tail.next = q.tail, e
	}
	q.tail = e
	e.slot = unfiled
	q.len++
}

// insert links e by its order, which it looks for from both ends at once.
func (q *queue[T]) insert(e *entry[T]) {
	if q.tail == nil || q.tail.order < e.order {
		q.push(e)
		return
	}
	next, back := q.head, q.tail
	for next.order < e.order {
		if back.prev.order < e.order {
			next = back
			break
		}
		next, back = next.next, back.prev
		q.steps++
	}
	e.prev, e.next = next.prev, next
	if next.prev == nil {
		q.head = e
	} else {
		next.prev.next = e
	}
	next.prev = e
	e.slot = unfiled
	q.len++
}

// unlink takes e, which has no slot, off the list.
func (q *queue[T]) unlink(e *entry[T]) {
	prev, next := e.prev, e.next
	if prev == nil {
		q.head = next
	} else {
		prev.next = next
	}
	if next == nil {
		q.tail = prev
	} else {
		next.prev = prev
	}
	e.prev, e.next, e.slot = nil, nil, unqueued
	q.len--
}

func (q *queue[T]) ofSource(src Source) []T {
	var values []T
	for e := q.head; e != nil; e = e.next {
		if e.source == src {
			values = append(values, e.Value)
		}
	}
	return values
}

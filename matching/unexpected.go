package matching

import "iter"

// maxViews is for how many masks an Unexpected keeps a table.
const maxViews = 16

// Message is an entry of an [Unexpected], to be embedded in the caller's own
// record. It may be added again once removed, and must not be copied while queued.
type Message[T any] struct {
	// Value belongs to the caller.
	Value T
	place[T]
}

// Source returns the connection that m was last added with.
func (m *Message[T]) Source() Source { return m.source }

// Tag returns the tag that m was last added with.
func (m *Message[T]) Tag() uint64 { return m.tag }

// Queued reports whether m is in a queue.
func (m *Message[T]) Queued() bool { return m.slot != unqueued }

// Before reports whether m was added before other, to the same queue. Either
// may have been removed since.
func (m *Message[T]) Before(other *Message[T]) bool { return m.order < other.order }

// Unexpected holds the messages that wait for a receive, in order of arrival.
// The zero value is an empty queue.
//
// It keeps a table for each of the 16 masks last searched for in depth, where a
// mask is a value of Ignore, with or without a source. A search with another
// takes over the least recently used table and walks the queue to refill it.
type Unexpected[T any] struct {
	q queue[T]
}

// Len returns the number of queued messages.
func (u *Unexpected[T]) Len() int { return u.q.len }

// Add queues m last. It panics if m is queued.
func (u *Unexpected[T]) Add(m *Message[T], src Source, tag uint64) {
	e := (*entry[T])(m)
	u.q.stamp(e, src, tag)
	u.q.push(e)
}

// Find returns the earliest message that matches p, or nil. It stays queued.
func (u *Unexpected[T]) Find(p Pattern) *Message[T] {
	for e, n := u.q.head, u.q.reach(); e != nil; e, n = e.next, n-1 {
		if n == 0 {
			return (*Message[T])(u.findDeep(p))
		}
		if p.Matches(e.source, e.tag) {
			return (*Message[T])(e)
		}
	}
	return nil
}

// Remove takes m out of u. It does nothing if m is not queued.
func (u *Unexpected[T]) Remove(m *Message[T]) {
	e := (*entry[T])(m)
	if e.slot != unfiled {
		if e.slot == unqueued {
			return
		}
		u.unfile(e)
	}
	u.q.unlink(e)
	if u.q.len < u.q.floor {
		u.q.dropIndex()
	}
}

// All yields the values of the messages in order. The queue must not change meanwhile.
func (u *Unexpected[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for e := u.q.head; e != nil && yield(e.Value); {
			e = e.next
		}
	}
}

// OfSource returns, in order, the values of the messages from src. It walks the
// whole queue and allocates.
func (u *Unexpected[T]) OfSource(src Source) []T { return u.q.ofSource(src) }

func (u *Unexpected[T]) findDeep(p Pattern) *entry[T] {
	x := u.q.fit()
	v := x.viewFor(p.mask())
	if slot := v.first(v.mask.key(p.Source, p.Tag, 0)); slot != 0 {
		return x.entries[slot]
	}
	// The match itself is not filed: it is most likely about to be removed.
	e := v.firstUnfiled(&u.q)
	for ; e != nil && !p.Matches(e.source, e.tag); e = e.next {
		if e.slot == unfiled {
			x.enrol(e)
		}
		v.insert(e.slot, v.mask.key(e.source, e.tag, 0), 0)
		v.last = e
		u.q.steps++
	}
	return e
}

func (u *Unexpected[T]) unfile(e *entry[T]) {
	x := u.q.index
	for i := range x.views {
		if v := &x.views[i]; v.covers(e) {
			v.unfile(e)
		}
	}
	x.release(e)
}

func (x *index[T]) viewFor(m mask) *view[T] {
	x.uses++
	for i := range x.views {
		if v := &x.views[i]; v.mask == m {
			v.lastUse = x.uses
			return v
		}
	}
	v := x.vacateView()
	v.mask, v.lastUse = m, x.uses
	return v
}

// vacateView returns an empty view.
func (x *index[T]) vacateView() *view[T] {
	if len(x.views) < maxViews {
		return x.addView()
	}
	oldest := &x.views[0]
	for i := range x.views {
		if v := &x.views[i]; v.lastUse < oldest.lastUse {
			oldest = v
		}
	}
	oldest.reset()
	return oldest
}

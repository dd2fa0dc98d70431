package matching

const (
	// maxClasses is how many masks a Posted files by key at once.
	maxClasses = 32
	// overflowClass holds the receives with further masks, all under one key.
	overflowClass = maxClasses

	// A class must fit the bits that table.bucket has for it.
	_ = uint(runLength - 1 - overflowClass)
)

// Receive is an entry of a [Posted], to be embedded in the caller's own record.
// It may be added again once removed, and must not be copied while queued.
type Receive[T any] struct {
	// Value belongs to the caller.
	Value T
	place[T]
}

// Pattern returns the pattern that r was last added or stamped with.
func (r *Receive[T]) Pattern() Pattern { return r.pattern() }

// Queued reports whether r is in a queue.
func (r *Receive[T]) Queued() bool { return r.slot != unqueued }

// Posted holds the receives that wait for a message, in order of posting. The
// zero value is an empty queue.
//
// A search in depth costs one look-up for each mask in the queue, where a mask
// is a value of Ignore, with or without a source. Receives with more than 32
// masks at once are still matched in order, the excess by a walk.
type Posted[T any] struct {
	q queue[T]
}

// class counts the filed receives that have one mask. At zero it is free.
type class struct {
	mask  mask
	count int
}

// Len returns the number of queued receives.
func (p *Posted[T]) Len() int { return p.q.len }

// Add queues r last. It panics if r is queued.
func (p *Posted[T]) Add(r *Receive[T], want Pattern) {
	e := (*entry[T])(r)
	p.q.stamp(e, want.Source, want.Tag)
	e.ignore = want.Ignore
	p.q.push(e)
}

// Stamp gives r its pattern and its place in the order as Add would, without
// queueing it: for a receive that matched at once but may have to be restored.
// It panics if r is queued.
func (p *Posted[T]) Stamp(r *Receive[T], want Pattern) {
	p.q.stamp((*entry[T])(r), want.Source, want.Tag)
	r.ignore = want.Ignore
}

// Find returns the earliest receive that matches, whether it names src or
// AnySource, or nil. It stays queued.
func (p *Posted[T]) Find(src Source, tag uint64) *Receive[T] {
	for e, n := p.q.head, p.q.reach(); e != nil; e, n = e.next, n-1 {
		if n == 0 {
			return (*Receive[T])(p.findDeep(src, tag))
		}
		if e.pattern().Matches(src, tag) {
			return (*Receive[T])(e)
		}
	}
	return nil
}

// Remove takes r out of p. It does nothing if r is not queued.
func (p *Posted[T]) Remove(r *Receive[T]) {
	e := (*entry[T])(r)
	if e.slot != unfiled {
		if e.slot == unqueued {
			return
		}
		p.unfile(e)
	}
	p.q.unlink(e)
	if p.q.len < p.q.floor {
		p.q.dropIndex()
	}
}

// Restore puts r, which p has removed or stamped, at its original place. It
// walks there from the nearer end of the queue. It panics if r is queued.
func (p *Posted[T]) Restore(r *Receive[T]) {
	e := (*entry[T])(r)
	e.mustBeUnqueued()
	if x := p.q.index; x != nil && p.q.len+1 >= len(x.entries) {
		p.q.dropIndex()
	}
	p.q.insert(e)
	if e.next == nil || e.next.slot == unfiled {
		return
	}
	// The filed receives must stay a prefix of the queue.
	x := p.q.index
	v, k := &x.views[0], x.classify(e)
	before := v.first(k)
	if before != 0 && x.entries[v.nodes[before].prev].order < e.order {
		before = 0
	}
	for before != 0 && x.entries[before].order < e.order {
		before = v.after(before)
		p.q.steps++
	}
	x.enrol(e)
	v.insert(e.slot, k, before)
}

// OfSource returns, in order, the values of the receives whose pattern names
// src: for AnySource, those that name no connection. It walks the whole queue
// and allocates.
func (p *Posted[T]) OfSource(src Source) []T { return p.q.ofSource(src) }

func (p *Posted[T]) findDeep(src Source, tag uint64) *entry[T] {
	x := p.q.fit()
	if len(x.views) == 0 {
		x.addView()
	}
	v := &x.views[0]
	var best *entry[T]
	for i, c := range x.classes {
		p.q.steps++
		if c.count == 0 {
			continue
		}
		// Outside the overflow class, the first slot matches.
		for slot := v.first(c.mask.key(src, tag, uint32(i))); slot != 0; slot = v.after(slot) {
			e := x.entries[slot]
			if best != nil && best.order < e.order {
				break
			}
			if e.pattern().Matches(src, tag) {
				best = e
				break
			}
			p.q.steps++
		}
	}
	if best != nil {
		return best
	}
	// The match itself is not filed: it is most likely about to be removed.
	e := v.firstUnfiled(&p.q)
	for ; e != nil && !e.pattern().Matches(src, tag); e = e.next {
		x.enrol(e)
		v.insert(e.slot, x.classify(e), 0)
		v.last = e
		p.q.steps++
	}
	return e
}

func (p *Posted[T]) unfile(e *entry[T]) {
	x := p.q.index
	v := &x.views[0]
	x.classes[v.nodes[e.slot].key.class].count--
	for n := len(x.classes); n > 0 && x.classes[n-1].count == 0; n-- {
		x.classes = x.classes[:n-1]
	}
	v.unfile(e)
	x.release(e)
}

// classify counts e in a class and returns its key there.
func (x *index[T]) classify(e *entry[T]) key {
	m := e.pattern().mask()
	i := 0
	for i < len(x.classes) && x.classes[i].mask != m {
		i++
	}
	if i == len(x.classes) {
		i = x.vacantClass()
		if i != overflowClass {
			x.classes[i].mask = m
		}
	}
	c := &x.classes[i]
	c.count++
	return c.mask.key(e.source, e.tag, uint32(i))
}

// vacantClass returns a free class, or else overflowClass, whose mask is zero.
func (x *index[T]) vacantClass() int {
	for i, c := range x.classes {
		if c.count == 0 {
			return i
		}
	}
	if len(x.classes) <= overflowClass {
		x.classes = append(x.classes, class{})
	}
	return len(x.classes) - 1
}

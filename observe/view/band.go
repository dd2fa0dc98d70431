package view

import (
	"slices"
	"sort"

	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

// timed are the states that time is shared among, in the page's order.
var timed = [...]snapshot.State{snapshot.Running, snapshot.Library, snapshot.Blocked}

// spent is nanoseconds in each of the timed states.
type spent [len(timed)]int64

// band is a process's states with running totals, so that the shares of any stretch of
// time cost two searches, however many spans it has.
type band struct {
	spans []trace.Span
	// before has the totals up to the start of each span.
	before []spent
}

func newBand(spans []trace.Span) band {
	b := band{spans: spans, before: make([]spent, len(spans))}
	for i := 1; i < len(spans); i++ {
		b.before[i] = b.through(i-1, spans[i].Start)
	}
	return b
}

// last is the last span that has begun by t, or -1.
func (b band) last(t int64) int {
	return sort.Search(len(b.spans), func(i int) bool { return b.spans[i].Start > t }) - 1
}

// through returns the totals up to t, given that span i is the last to have begun.
func (b band) through(i int, t int64) spent {
	total, s := b.before[i], b.spans[i]
	if k := slices.Index(timed[:], s.State); k >= 0 {
		total[k] += min(t, s.End) - s.Start
	}
	return total
}

func (b band) until(t int64) spent {
	if i := b.last(t); i >= 0 {
		return b.through(i, t)
	}
	return spent{}
}

func (b band) at(t int64) (trace.Span, bool) {
	if i := b.last(t); i >= 0 && t < b.spans[i].End {
		return b.spans[i], true
	}
	return trace.Span{}, false
}

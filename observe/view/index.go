package view

import (
	"iter"
	"slices"

	"github.com/spindle-go/spindle/observe/trace"
)

// blockLen is how many calls or collectives a search can skip at once.
const blockLen = 256

// pair is a sender and a receiver.
type pair struct{ from, to int }

type volume struct{ messages, bytes uint64 }

type flow struct {
	pair
	volume
}

// index is a trace with what makes it quick to ask about any time. It never changes.
type index struct {
	*trace.Trace
	processes []indexed
	pairs     []pair
	// pairOf has each message's index in pairs, or none if an end is not known.
	pairOf []int32
	// unmatched has the messages that no receive is known to have taken, by their senders.
	unmatched map[int][]*trace.Message
}

type indexed struct {
	states             band
	calls, collectives intervals
}

func newIndex(t *trace.Trace) *index {
	x := &index{Trace: t, pairOf: make([]int32, len(t.Messages)), unmatched: map[int][]*trace.Message{}}
	for i := range t.Processes {
		p := &t.Processes[i]
		x.processes = append(x.processes, indexed{
			states:      newBand(p.States),
			calls:       newIntervals(len(p.Calls), func(i int) (int64, int64) { return p.Calls[i].Start, p.Calls[i].End }),
			collectives: newIntervals(len(p.Collectives), func(i int) (int64, int64) { return p.Collectives[i].Start, p.Collectives[i].End }),
		})
	}
	known := map[pair]int32{{trace.None, trace.None}: none}
	for i, m := range t.Messages {
		if m.Matched == trace.None {
			x.unmatched[m.From] = append(x.unmatched[m.From], &t.Messages[i])
		}
		p := pair{m.From, m.To}
		if p.from == trace.None || p.to == trace.None {
			p = pair{trace.None, trace.None}
		}
		if _, ok := known[p]; !ok {
			known[p], x.pairs = int32(len(x.pairs)), append(x.pairs, p)
		}
		x.pairOf[i] = known[p]
	}
	return x
}

// began is a message's first known time.
func began(m *trace.Message) int64 {
	switch {
	case m.Sent != trace.None:
		return m.Sent
	case m.Arrived != trace.None:
		return m.Arrived
	}
	return m.Received
}

// messagesBy returns those that have begun by t.
func (x *index) messagesBy(t int64) []trace.Message {
	n, _ := slices.BinarySearchFunc(x.Messages, t, func(m trace.Message, t int64) int {
		if began(&m) <= t {
			return -1
		}
		return 1
	})
	return x.Messages[:n]
}

// traffic returns what the trace's processes have sent each other by t.
func (x *index) traffic(t int64) []flow {
	flows := make([]flow, len(x.pairs))
	messages := x.messagesBy(t)
	for i := range messages {
		if k := x.pairOf[i]; k != none {
			flows[k].pair = x.pairs[k]
			flows[k].messages++
			flows[k].bytes += uint64(messages[i].Size)
		}
	}
	return slices.DeleteFunc(flows, func(f flow) bool { return f.messages == 0 })
}

// intervals finds those that hold a time, among many that are in the order of their starts
// and may overlap.
type intervals struct {
	len    int
	bounds func(i int) (start, end int64)
	// reach has the latest end in each block.
	reach []int64
}

func newIntervals(n int, bounds func(int) (start, end int64)) intervals {
	v := intervals{len: n, bounds: bounds, reach: make([]int64, (n+blockLen-1)/blockLen)}
	for i := range n {
		_, end := bounds(i)
		v.reach[i/blockLen] = max(v.reach[i/blockLen], end)
	}
	return v
}

func (v intervals) holding(t int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for block, reach := range v.reach {
			for i := block * blockLen; reach > t && i < min((block+1)*blockLen, v.len); i++ {
				if start, end := v.bounds(i); start > t || t < end && !yield(i) {
					return
				}
			}
		}
	}
}

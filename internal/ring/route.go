package ring

import (
	"time"

	"github.com/spindle-go/spindle/internal/cpu"
)

const (
	// One chunk in sampleEvery is timed, and one sample in probeEvery goes the
	// other way.
	sampleEvery = 16
	probeEvery  = 8
)

var epoch = time.Now()

// route chooses how chunks get into the bulk ring. Between cores that share a
// cache, ordinary stores are best. Between cores that do not, taking each line
// back from the reader is so slow that the detour through memory wins. Which
// holds can change at any moment, so the writer keeps timing both.
type route struct {
	past   bool // the caches
	chunks uint
	costs  [2]costs // through the caches, and past them
}

// costs are the last three times per chunk. Their median ignores one that met an
// interrupt or a page fault.
type costs [3]time.Duration

func (c *costs) median() time.Duration {
	return max(min(c[0], c[1]), min(max(c[0], c[1]), c[2]))
}

func (r *route) copy(dst, src []byte) {
	if len(src) < chunkBytes/2 {
		copy(dst, src) // too short to make up for the fence
		return
	}
	if r.chunks++; r.chunks%sampleEvery != 0 {
		copyBy(r.past, dst, src)
		return
	}
	past := r.past != (r.chunks%(sampleEvery*probeEvery) == 0)
	start := time.Since(epoch)
	copyBy(past, dst, src)
	r.record(past, (time.Since(epoch)-start)*chunkBytes/time.Duration(len(src)))
}

func (r *route) record(past bool, cost time.Duration) {
	c := &r.costs[0]
	if past {
		c = &r.costs[1]
	}
	*c = costs{cost, c[0], c[1]}
	// The detour also slows the reader, which the writer does not see.
	through, around := r.costs[0].median(), r.costs[1].median()
	r.past = around != 0 && 2*through > 3*around
}

func copyBy(past bool, dst, src []byte) {
	if past {
		cpu.CopyPast(dst, src)
	} else {
		copy(dst, src)
	}
}

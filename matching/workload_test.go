package matching

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// A workload queues depth entries and then matches each, the last first unless
// it is shuffled.
type workload struct {
	name      string
	ignore    uint64
	anySource bool
	shuffled  bool
	entry     func(i, depth int) (Source, uint64)
}

func counting(i, _ int) (Source, uint64) { return 1, uint64(i) }

var workloads = []workload{
	{name: "reverse", entry: counting},
	{name: "shuffled", entry: counting, shuffled: true},
	{name: "any-source", entry: counting, anySource: true},
	{name: "masked", ignore: 1<<20 - 1, entry: func(i, _ int) (Source, uint64) { return 1, uint64(i)<<20 | uint64(i) }},
	{name: "high-bits", entry: func(i, _ int) (Source, uint64) { return 1, uint64(i) << 44 }},
	{name: "stride", entry: func(i, _ int) (Source, uint64) { return 1, uint64(i) * runLength }},
	{name: "many-sources", entry: func(i, _ int) (Source, uint64) { return Source(i + 1), 7 }},
	{name: "two-tags", entry: func(i, depth int) (Source, uint64) { return 1, uint64(2 * i / depth) }},
	{name: "skip-a-source", ignore: ^uint64(0), entry: func(i, depth int) (Source, uint64) { return Source(1 + 2*i/depth), uint64(i) }},
}

// rig runs a workload on one queue, in rounds.
type rig struct {
	q     *queue[int]
	round func() (matched int)
}

var rigs = []struct {
	name string
	make func(w workload, depth int) rig
}{{"posted", postedRig}, {"unexpected", unexpectedRig}}

type envelope struct {
	src Source
	tag uint64
}

func (w workload) plan(depth int) (adds, finds []envelope) {
	adds, finds = make([]envelope, depth), make([]envelope, depth)
	for i := range adds {
		adds[i].src, adds[i].tag = w.entry(i, depth)
		finds[depth-1-i] = adds[i]
	}
	if w.shuffled {
		rand.New(rand.NewPCG(1, 2)).Shuffle(depth, func(i, j int) { finds[i], finds[j] = finds[j], finds[i] })
	}
	return adds, finds
}

func (w *workload) pattern(e envelope) Pattern {
	if w.anySource {
		e.src = AnySource
	}
	return Pattern{Source: e.src, Tag: e.tag, Ignore: w.ignore}
}

func postedRig(w workload, depth int) rig {
	p, receives := new(Posted[int]), make([]Receive[int], depth)
	adds, finds := w.plan(depth)
	return rig{&p.q, func() (matched int) {
		for i, e := range adds {
			p.Add(&receives[i], w.pattern(e))
		}
		for _, e := range finds {
			if r := p.Find(e.src, e.tag); r != nil {
				p.Remove(r)
				matched++
			}
		}
		return matched
	}}
}

func unexpectedRig(w workload, depth int) rig {
	u, messages := new(Unexpected[int]), make([]Message[int], depth)
	adds, finds := w.plan(depth)
	return rig{&u.q, func() (matched int) {
		for i, e := range adds {
			u.Add(&messages[i], e.src, e.tag)
		}
		for _, e := range finds {
			if m := u.Find(w.pattern(e)); m != nil {
				u.Remove(m)
				matched++
			}
		}
		return matched
	}}
}

// BenchmarkMatch reports the time of one Add, Find and Remove as ns/match.
func BenchmarkMatch(b *testing.B) {
	for _, kind := range rigs {
		for _, w := range workloads {
			for _, depth := range []int{1, 4, 100, 10_000, 100_000} {
				b.Run(fmt.Sprintf("%s/%s/%d", kind.name, w.name, depth), func(b *testing.B) {
					r := kind.make(w, depth)
					r.round()
					b.ReportAllocs()
					for b.Loop() {
						if r.round() != depth {
							b.Fatal("an entry was not matched")
						}
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*depth), "ns/match")
				})
			}
		}
	}
}

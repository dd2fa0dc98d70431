package trace

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"time"
)

// The nodes of a host share its clock. Between hosts only messages tell: none can have arrived
// before it was sent. So each clock gets a constant offset, from the fastest messages in both
// directions. If clocks drift apart no constant may do, and then the one that is behind jumps
// ahead at the arrival that shows it. Either way each host's events stay in their order.

const (
	// bootNoise is how far two readings of a host's boot time differ without its clock being set.
	bootNoise = int64(100 * time.Microsecond)
	// maxTime keeps the sums of absurd times from overflowing: 36 years.
	maxTime = 1 << 60
)

func bounded(t int64) int64 { return min(max(t, -maxTime), maxTime) }

// clock is one host's. Its own times are from the start of the first node that was read.
type clock struct {
	zero, boot int64 // that node's Start and Boot
	offset     int64
	jumps      []jump
}

// jump says that from a time of the clock's own on, offset takes the place of the earlier one.
type jump struct{ from, offset int64 }

func (c *clock) aligned(t int64) int64 {
	if i := sort.Search(len(c.jumps), func(i int) bool { return c.jumps[i].from > t }); i > 0 {
		return bounded(t + c.jumps[i-1].offset)
	}
	return bounded(t + c.offset)
}

// crossing is a message between two clocks, with its times on each.
type crossing struct {
	from, to      int
	sent, arrived int64
}

// placement says where a process's times are: on which clock, and from when.
type placement struct {
	clock int
	start int64
}

func (m *merger) place() ([]clock, []placement) {
	var clocks []clock
	places, index := make([]placement, len(m.Processes)), map[string]int{}
	// The earliest node's host sets the time for all.
	for _, r := range slices.SortedStableFunc(slices.Values(m.records), func(a, b *record) int { return cmp.Compare(a.node.Start, b.node.Start) }) {
		i, known := index[r.node.Clock]
		if !known {
			i, index[r.node.Clock] = len(clocks), len(clocks)
			clocks = append(clocks, clock{zero: r.node.Start, boot: r.node.Boot})
			clocks[i].offset = r.node.Start - clocks[0].zero
		}
		start := r.node.Start - clocks[i].zero
		if step := r.node.Boot - clocks[i].boot; step > bootNoise || step < -bootNoise {
			start -= step
		}
		places[r.index] = placement{clock: i, start: min(max(start, -2*maxTime), 2*maxTime)}
	}
	return clocks, places
}

// align puts all times on one clock, from the first node's start.
func (m *merger) align() {
	clocks, places := m.place()
	var crossings []crossing
	for i, msg := range m.Messages {
		if from, to := places[msg.From], places[msg.To]; msg.Sent != None && msg.Arrived != None && from.clock != to.clock {
			crossings = append(crossings, crossing{from.clock, to.clock, from.start + m.posted[i], to.start + msg.Arrived})
		}
	}
	estimateOffsets(clocks, crossings)
	addJumps(clocks, crossings)

	origin := int64(math.MaxInt64)
	for _, r := range m.records {
		origin = min(origin, clocks[places[r.index].clock].aligned(places[r.index].start))
	}
	m.Start = time.Unix(0, clocks[0].zero).Add(time.Duration(origin))
	shift := func(process int, times ...*int64) {
		at := places[process]
		for _, t := range times {
			if *t != None {
				*t = clocks[at.clock].aligned(at.start+*t) - origin
			}
		}
	}
	for _, r := range m.records {
		r.shift(shift)
		p := r.process()
		p.Offset = m.Start.Add(time.Duration(p.Start)).Sub(time.Unix(0, r.node.Start))
	}
	for i := range m.Messages {
		msg := &m.Messages[i]
		shift(msg.From, &msg.Sent)
		if shift(msg.To, &msg.Arrived, &msg.Matched, &msg.Received); msg.Arrived != None {
			msg.Sent = min(msg.Sent, msg.Arrived) // it is stamped when it is in the link already
		}
	}
}

func (r *record) shift(shift func(process int, times ...*int64)) {
	p := r.process()
	times := make([]*int64, 0, 3) // or each call would allocate
	shift(r.index, &p.Start, &p.End)
	for i := range p.Gaps {
		shift(r.index, append(times, &p.Gaps[i].Start, &p.Gaps[i].End)...)
	}
	for i := range p.Calls {
		shift(r.index, append(times, &p.Calls[i].Start, &p.Calls[i].End)...)
	}
	for i := range p.Collectives {
		shift(r.index, append(times, &p.Collectives[i].Start, &p.Collectives[i].End)...)
	}
	for i := range p.Events {
		shift(r.index, append(times, &p.Events[i].Time)...)
	}
	for i := range r.waits {
		shift(r.index, append(times, &r.waits[i].start, &r.waits[i].moving, &r.waits[i].end)...)
	}
}

// estimateOffsets takes the fastest message each way between two clocks to have taken equally
// long. It follows the pairs with the shortest round trips, which leave least room for error.
func estimateOffsets(clocks []clock, crossings []crossing) {
	fastest := map[[2]int]int64{}
	for _, c := range crossings {
		if d, known := fastest[[2]int{c.from, c.to}]; !known || c.arrived-c.sent < d {
			fastest[[2]int{c.from, c.to}] = c.arrived - c.sent
		}
	}
	roundTrip := func(pair [2]int) int64 {
		if back, both := fastest[[2]int{pair[1], pair[0]}]; both {
			return fastest[pair] + back
		}
		return math.MaxInt64
	}
	pairs := slices.SortedFunc(maps.Keys(fastest), func(a, b [2]int) int {
		return cmp.Or(cmp.Compare(roundTrip(a), roundTrip(b)), slices.Compare(a[:], b[:]))
	})
	// Clocks that are aligned with each other move together, towards the first among them.
	leader := make([]int, len(clocks))
	for i := range leader {
		leader[i] = i
	}
	for _, pair := range pairs {
		a, b := pair[0], pair[1]
		if leader[a] == leader[b] {
			continue
		}
		took := fastest[pair] + clocks[b].offset - clocks[a].offset
		by := max(-took, 0) // one way only: as little as makes it possible
		if trip := roundTrip(pair); trip != math.MaxInt64 {
			by = trip/2 - took
		}
		stay, move := leader[a], leader[b]
		if move < stay {
			stay, move, by = move, stay, -by
		}
		for i := range clocks {
			if leader[i] == move {
				leader[i], clocks[i].offset = stay, clocks[i].offset+by
			}
		}
	}
	// The other pairs have their say too, if all can be satisfied (Bellman and Ford).
	relaxed := slices.Clone(clocks)
	for range min(len(clocks), 64) {
		settled := true
		for _, pair := range pairs {
			if least := relaxed[pair[0]].offset - fastest[pair]; relaxed[pair[1]].offset < least {
				relaxed[pair[1]].offset, settled = least, false
			}
		}
		if settled {
			copy(clocks, relaxed)
			break
		}
	}
	for i := range clocks {
		clocks[i].offset = min(max(clocks[i].offset, -3*maxTime), 3*maxTime)
	}
}

// addJumps replays the crossings in an order that their causes allow, as Lamport's clocks do.
func addJumps(clocks []clock, crossings []crossing) {
	type step struct {
		time     int64
		crossing int
		sends    bool
	}
	steps := make([][]step, len(clocks))
	for i, c := range crossings {
		steps[c.from], steps[c.to] = append(steps[c.from], step{c.sent, i, true}), append(steps[c.to], step{c.arrived, i, false})
	}
	ready := make([]int, len(clocks))
	for i := range steps {
		ready[i] = i
		slices.SortStableFunc(steps[i], func(a, b step) int { return cmp.Compare(a.time, b.time) })
	}
	sent := make([]bool, len(crossings))
	// replay goes on until an arrival whose send is yet to come, unless that is the first and forced.
	replay := func(i int, forced bool) {
		for c := &clocks[i]; len(steps[i]) != 0; steps[i], forced = steps[i][1:], false {
			s := steps[i][0]
			x := crossings[s.crossing]
			if s.sends {
				sent[s.crossing], ready = true, append(ready, x.to)
			} else if !sent[s.crossing] && !forced {
				return
			} else if left := clocks[x.from].aligned(x.sent); left > c.aligned(s.time) {
				c.jumps = append(c.jumps, jump{from: s.time, offset: left - s.time})
			}
		}
	}
	for stuck := 0; stuck < len(clocks); {
		if last := len(ready) - 1; last >= 0 {
			i := ready[last]
			ready = ready[:last]
			replay(i, false)
		} else if len(steps[stuck]) != 0 {
			replay(stuck, true) // a cycle, from a send that was stamped late
		} else {
			stuck++
		}
	}
}

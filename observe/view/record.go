package view

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

const (
	// none is an index that there is not, and latest a time that is always the last.
	none   = -1
	latest = -1
	// maxTime is the most that JavaScript counts exactly: 104 days.
	maxTime = 1 << 53
)

// source says what the page shows.
type source string

const (
	sourceLive     source = "live"
	sourceEnded    source = "ended"
	sourceRecorded source = "recorded"
)

// record is all that is known of a job: its trace, its snapshots or both. It never changes.
// Its times are nanoseconds from start.
type record struct {
	index   *index
	samples []*sample
	start   time.Time
	end     int64
	// latest is where the cursor rests: at the end, unless a recording ends in a deadlock.
	latest int64

	lanes []lane
	// ofProcess and ofSeat give the lane of a process of the trace, and of the snapshots.
	ofProcess, ofSeat []int

	source   source
	changing bool
	revision int
	notes    []string
}

// lane is one process on the page. Its states come from the trace as far as that reaches,
// and from the snapshots after that.
type lane struct {
	name, host, program string
	pid, rank           int
	// process is its index in the trace and seat that in the history. One may be none.
	process, seat   int
	traced, sampled band
	// tracedUntil is 0 if it has no file in the trace.
	tracedUntil int64
}

func (l *lane) until(t int64) spent {
	total := l.traced.until(t)
	for k, ns := range l.sampled.until(t) {
		total[k] += ns
	}
	return total
}

// firstSeen is when a snapshot first had it in a timed state.
func (l *lane) firstSeen() int64 {
	if len(l.sampled.spans) == 0 {
		return 0
	}
	return l.sampled.spans[0].Start
}

func newRecord(x *index, h *history) *record {
	r := &record{index: x, samples: h.samples, start: x.Start, end: x.End, source: sourceRecorded}
	if len(h.samples) > 0 {
		if !r.traced() {
			r.start = h.samples[0].taken
		}
		if !h.ended || !r.traced() {
			r.end = max(r.end, r.timeOf(h.samples[len(h.samples)-1]))
		}
	}
	r.latest = r.end
	r.makeLanes(h.seats)
	r.addSampledStates()
	var dropped uint64
	for _, p := range x.Processes {
		dropped += p.Dropped
	}
	if dropped > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%d events were dropped: blank stretches and the traffic lack them.", dropped))
	}
	if n := len(x.Warnings); n > 0 {
		r.notes = append(r.notes, fmt.Sprintf("Warning 1 of %d: %s.", n, x.Warnings[0]))
	}
	return r
}

func (r *record) traced() bool { return len(r.index.Processes) > 0 }

func (r *record) timeOf(s *sample) int64 { return int64(s.taken.Sub(r.start)) }

// sampleAt returns the last one that was taken by t, or nil.
func (r *record) sampleAt(t int64) *sample {
	if n := sort.Search(len(r.samples), func(i int) bool { return r.timeOf(r.samples[i]) > t }); n > 0 {
		return r.samples[n-1]
	}
	return nil
}

// makeLanes gives each process of the trace a lane, and puts the other seats among them by rank.
func (r *record) makeLanes(seats []snapshot.Process) {
	byID, byRank := map[string]int{}, map[int]int{}
	for i, p := range r.index.Processes {
		l := lane{name: p.Name, host: p.Host, program: p.Program, pid: p.PID, rank: p.Rank, process: i, seat: none}
		if p.File != "" {
			l.traced, l.tracedUntil = r.index.processes[i].states, p.End
		}
		r.lanes, byID[p.ID], byRank[p.Rank] = append(r.lanes, l), i, i
	}
	var others []lane
	for seat, p := range seats {
		i, found := byID[p.ID]
		if p.ID == "" { // it has never answered
			i, found = byRank[p.Rank]
		}
		if found && r.lanes[i].seat == none {
			r.lanes[i].seat = seat
		} else {
			others = append(others, lane{name: p.Name, host: p.Host, program: p.Program, pid: p.PID, rank: p.Rank, process: none, seat: seat})
		}
	}
	for _, l := range others {
		// As unsigned, no rank comes after any.
		at := len(r.lanes)
		for at > 0 && uint(r.lanes[at-1].rank) > uint(l.rank) {
			at--
		}
		r.lanes = slices.Insert(r.lanes, at, l)
	}
	r.ofProcess, r.ofSeat = make([]int, len(r.index.Processes)), make([]int, len(seats))
	for i, l := range r.lanes {
		if l.process != none {
			r.ofProcess[l.process] = i
		}
		if l.seat != none {
			r.ofSeat[l.seat] = i
		}
	}
}

// addSampledStates lets each snapshot stand until the next.
func (r *record) addSampledStates() {
	spans := make([][]trace.Span, len(r.lanes))
	for n := 1; n < len(r.samples); n++ {
		s, next := r.samples[n-1], r.samples[n]
		from, to := r.timeOf(s), min(r.timeOf(next), r.end)
		for i, seat := range s.seats {
			k := r.ofSeat[seat]
			l := &r.lanes[k]
			span := trace.Span{Start: max(from, l.tracedUntil), End: to, State: s.job.Processes[i].State}
			if span.End <= span.Start || l.process != none && r.index.Processes[l.process].Closed {
				continue
			}
			if span.Start > from && slices.Contains(next.seats, seat) { // s is older than the trace's end
				span.State = next.job.Processes[slices.Index(next.seats, seat)].State
			}
			spans[k] = extend(spans[k], span)
		}
	}
	for k := range r.lanes {
		r.lanes[k].sampled = newBand(spans[k])
	}
}

// extend adds a span of a timed state, as part of the last if it can.
func extend(spans []trace.Span, span trace.Span) []trace.Span {
	switch last := len(spans) - 1; {
	case !slices.Contains(timed[:], span.State):
	case last >= 0 && spans[last].State == span.State && spans[last].End == span.Start:
		spans[last].End = span.End
	default:
		spans = append(spans, span)
	}
	return spans
}

func (r *record) spansHosts() bool {
	hosts := map[string]bool{"": true}
	for i := range r.lanes {
		hosts[r.lanes[i].host] = true
	}
	return len(hosts) > 2
}

// label is a lane's rank, or else its number after a sign.
func (r *record) label(lane int) string {
	if rank := r.lanes[lane].rank; rank >= 0 {
		return strconv.Itoa(rank)
	}
	return "#" + strconv.Itoa(lane)
}

// asTrace returns the job's trace, or one that is made of its snapshots.
func (r *record) asTrace() *trace.Trace {
	if r.traced() {
		return r.index.Trace
	}
	t := &trace.Trace{Start: r.start, End: r.end}
	for _, l := range r.lanes {
		t.Processes = append(t.Processes, trace.Process{
			Name: l.name, Host: l.host, Program: l.program, PID: l.pid, World: trace.None, Rank: l.rank,
			File: "snapshots", End: r.end, States: l.sampled.spans,
		})
	}
	return t
}

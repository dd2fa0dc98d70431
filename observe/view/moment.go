package view

import (
	"math"
	"slices"
	"strconv"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/snapshot"
)

// The most that a moment lists.
const (
	maxCalls      = 16
	maxRequests   = 6
	maxUnreceived = 64
	maxGroups     = 64
	maxMembers    = 1 << 16
	maxDatatypes  = 64
)

// moment is what all views but the timeline show. A process is referred to by its lane.
type moment struct {
	Title    string   `json:"title"`
	Source   source   `json:"source"`
	CanEnd   bool     `json:"can_end"`
	Changing bool     `json:"changing"`
	Revision int      `json:"revision"`
	Notes    []string `json:"notes"`
	At       int64    `json:"at"`
	Latest   int64    `json:"latest"`
	End      int64    `json:"end"`

	Processes []process          `json:"processes"`
	Focus     *focus             `json:"focus"`
	Edges     []edge             `json:"edges"`
	Deadlocks []observe.Deadlock `json:"deadlocks"`
	// Holdups are the texts of a snapshot's.
	Holdups []string `json:"holdups"`
	// Traffic has a sender, a receiver, messages and bytes for each pair.
	Traffic   []uint64   `json:"traffic"`
	Groups    []group    `json:"groups"`
	GroupsCut int        `json:"groups_cut"`
	Datatypes []datatype `json:"datatypes"`
}

type process struct {
	Label   string         `json:"label"`
	Ranked  bool           `json:"ranked"`
	Name    string         `json:"name"`
	Program string         `json:"program"`
	State   snapshot.State `json:"state"`
	Doing   string         `json:"doing,omitempty"`
	Waiting int            `json:"waiting"`
	// Deadlock is "certain", "possible" or empty, here and in an edge.
	Deadlock string `json:"deadlock,omitempty"`
	// Shares are of its own time so far, in the order of timed.
	Shares [len(timed)]float64 `json:"shares"`
}

type edge struct {
	From     int    `json:"from"`
	To       int    `json:"to"`
	Deadlock string `json:"deadlock,omitempty"`
}

type focus struct {
	Index         int          `json:"index"`
	Facts         facts        `json:"facts"`
	Calls         []call       `json:"calls"`
	CallsCut      int          `json:"calls_cut"`
	Unreceived    []unreceived `json:"unreceived"`
	UnreceivedCut int          `json:"unreceived_cut"`
}

// moment describes the job at t. Without a valid focus it takes a deadlocked process, or the first.
func (r *record) moment(t int64, focused int) moment {
	if t == latest {
		t = r.latest
	}
	t = min(t, r.end)
	sights, deadlocks := r.resolve(t)
	m := moment{
		Source: r.source, Changing: r.changing, Revision: r.revision, Notes: listed(r.notes, len(r.notes)), At: t, Latest: r.latest, End: r.end,
		Processes: make([]process, len(r.lanes)), Edges: []edge{}, Deadlocks: listed(deadlocks, len(deadlocks)), Traffic: r.traffic(t),
	}
	for i := range r.lanes {
		m.Processes[i] = r.process(i, &sights[i], t)
	}
	deadlockOf := map[int]int{}
	for n, d := range deadlocks {
		for _, lane := range d.Processes {
			m.Processes[lane].Deadlock, deadlockOf[lane] = "possible", n+1
			if d.Certain {
				m.Processes[lane].Deadlock = "certain"
			}
		}
	}
	for from, v := range sights {
		for _, to := range slices.Compact(slices.Sorted(slices.Values(v.waitsFor))) {
			e := edge{From: from, To: to}
			if to == observe.Any || deadlockOf[to] == deadlockOf[from] || len(sights[to].waitsFor) == 0 {
				e.Deadlock = m.Processes[from].Deadlock
			}
			m.Edges = append(m.Edges, e)
		}
	}
	if focused < 0 || focused >= len(r.lanes) {
		focused = max(slices.IndexFunc(m.Processes, func(p process) bool { return p.Deadlock != "" }), 0)
	}
	if len(r.lanes) > 0 {
		m.Focus = r.focus(focused, &sights[focused])
	}
	m.Holdups = r.holdups(t, sights)
	s := r.lastAnswered(t)
	groups := r.groups(s)
	m.Groups, m.GroupsCut = listed(groups, maxGroups), max(len(groups)-maxGroups, 0)
	m.Datatypes = listed(r.datatypes(s), maxDatatypes)
	return m
}

// sampleFor returns the snapshot that describes t, or nil.
func (r *record) sampleFor(t int64) *sample {
	s := r.sampleAt(t)
	if i := slices.Index(r.samples, s); t == r.end && len(r.samples) > 0 {
		s = r.samples[len(r.samples)-1]
	} else if s != nil && r.timeOf(s) < r.index.End && t >= r.index.End {
		s = r.samples[min(i+1, len(r.samples)-1)] // as the lanes do
	}
	return s
}

func (r *record) resolve(t int64) ([]sight, []observe.Deadlock) {
	s := r.sampleFor(t)
	sights := r.sights(t, s)
	if s == nil {
		return sights, r.traceDeadlocks(sights)
	}
	return sights, r.sampleDeadlocks(s, sights)
}

// sights describes every lane at t, by the trace where that reaches, and otherwise by s.
func (r *record) sights(t int64, s *sample) []sight {
	sights := make([]sight, len(r.lanes))
	lists, cut := r.index.unreceived(t)
	for i, l := range r.lanes {
		switch {
		case l.process != none:
			at := t
			if p := &r.index.Processes[l.process]; t >= r.end && p.End == r.end && !p.Closed && r.source == sourceRecorded {
				at-- // its last state holds at the very end
			}
			sights[i] = r.traceSight(l.process, at)
			sights[i].unreceived, sights[i].unreceivedCut = lists[l.process], cut[l.process]
		case s == nil || r.timeOf(s) < l.firstSeen():
			sights[i] = sight{state: snapshot.NotStarted}
		default:
			sights[i] = sight{state: stateEnded}
		}
	}
	if s == nil {
		return sights
	}
	for i, seat := range s.seats {
		lane := r.ofSeat[seat]
		// A snapshot from within the same wait knows more of it than the trace does.
		span, _ := r.lanes[lane].traced.at(t)
		sameWait := span.State == snapshot.Blocked && span.Start <= r.timeOf(s)-int64(pause) && s.job.Processes[i].State == snapshot.Blocked
		past := t >= r.lanes[lane].tracedUntil || t == r.end
		if sameWait || past && sights[lane].state != stateEnded || r.lanes[lane].process == none {
			sights[lane] = r.sampleSight(s, i)
		}
	}
	return sights
}

func (r *record) process(lane int, v *sight, t int64) process {
	l := &r.lanes[lane]
	p := process{Label: r.label(lane), Ranked: l.rank >= 0, Name: l.name, Program: l.program, State: v.state, Waiting: v.waiting()}
	if len(v.calls) > 0 && v.state != snapshot.Running {
		p.Doing = v.calls[0].summary
	}
	times := l.until(t)
	if total := times[0] + times[1] + times[2]; total > 0 {
		for k, ns := range times {
			p.Shares[k] = math.Round(1e4*float64(ns)/float64(total)) / 1e4
		}
	}
	return p
}

func (r *record) focus(lane int, v *sight) *focus {
	l := &r.lanes[lane]
	f := &focus{Index: lane, Calls: listed(v.calls, maxCalls), Unreceived: listed(v.unreceived, maxUnreceived)}
	f.CallsCut = v.callsCut + len(v.calls) - len(f.Calls)
	f.UnreceivedCut = v.waiting() - (&sight{unreceived: f.Unreceived}).waiting()
	f.Facts = facts{{"Name", l.name}}
	f.Facts.add("Why", v.reason)
	f.Facts.add("Program", l.program)
	if l.pid != 0 {
		f.Facts.add("PID", strconv.Itoa(l.pid))
	}
	if r.spansHosts() {
		f.Facts.add("Host", l.host)
	}
	f.Facts.add("Seen in", v.origin)
	return f
}

func (r *record) traffic(t int64) []uint64 {
	flows, laneOf := r.index.traffic(t), r.ofProcess
	if s := r.sampleAt(t); s != nil && !r.traced() {
		flows, laneOf = s.traffic, r.ofSeat
	}
	numbers := make([]uint64, 0, 4*len(flows))
	for _, f := range flows {
		numbers = append(numbers, uint64(laneOf[f.from]), uint64(laneOf[f.to]), f.messages, f.bytes)
	}
	return numbers
}

// listed returns the first of a list, and never nil, which JSON would make null.
func listed[T any](list []T, most int) []T { return append([]T{}, list[:min(len(list), most)]...) }

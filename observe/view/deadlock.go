package view

import (
	"slices"
	"strings"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

// maxNamed processes of a cycle are named in its text.
const maxNamed = 8

// sampleDeadlocks returns a snapshot's deadlocks that sights bear out, with lanes for processes.
func (r *record) sampleDeadlocks(s *sample, sights []sight) []observe.Deadlock {
	var found []observe.Deadlock
	for _, d := range s.job.Deadlocks {
		members := d.Processes
		d.Processes = nil
		for _, i := range members {
			if lane := r.ofSeat[s.seats[i]]; sights[lane].state != snapshot.Running {
				d.Processes = append(d.Processes, lane)
			}
		}
		if len(d.Processes) == len(members) {
			found = append(found, d)
		}
	}
	return found
}

// holdups returns the texts of those in the snapshot for t, unless their process has ended.
func (r *record) holdups(t int64, sights []sight) []string {
	texts := []string{}
	if s := r.sampleFor(t); s != nil {
		for _, h := range s.job.Holdups {
			if sights[r.ofSeat[s.seats[h.Process]]].state != stateEnded {
				texts = append(texts, h.Text)
			}
		}
	}
	return texts
}

// traceDeadlocks finds cycles of long waits that never succeeded. None is certain, as a
// trace does not tell what else a process could have done.
func (r *record) traceDeadlocks(sights []sight) []observe.Deadlock {
	var found []observe.Deadlock
	walkOf := make([]int, len(sights)) // counted from 1
	for start := range sights {
		var path []int
		at := start
		for at != observe.Any && walkOf[at] == 0 && sights[at].stuck {
			walkOf[at], path = start+1, append(path, at)
			at = sights[at].waitsFor[0]
		}
		if at == observe.Any || walkOf[at] != start+1 {
			continue
		}
		cycle := path[slices.Index(path, at):]
		var names []string
		for _, lane := range cycle[:min(len(cycle), maxNamed)] {
			names = append(names, r.label(lane))
		}
		if len(cycle) > maxNamed {
			names = append(names, "…")
		}
		text := "Each waits for the next, and none of these waits ever succeeded: " + strings.Join(append(names, names[0]), " → ") + "."
		found = append(found, observe.Deadlock{Processes: cycle, Text: text})
	}
	return found
}

// restAtDeadlock makes the last moment of a deadlock the latest, as only the killing follows.
func (r *record) restAtDeadlock() {
	t := r.end
	for _, p := range r.index.Processes {
		var longest trace.Call
		for _, c := range p.Calls {
			if (c.Failed || c.Unfinished) && c.Waited > longest.Waited {
				longest = c
			}
		}
		if longest.Waited > 0 {
			t = min(t, longest.End)
		}
	}
	if _, deadlocks := r.resolve(t - 1); len(deadlocks) > 0 {
		r.latest = t - 1
	}
}

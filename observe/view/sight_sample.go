package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/snapshot"
)

// sampleSight describes process i of a snapshot.
func (r *record) sampleSight(s *sample, i int) sight {
	p := &s.job.Processes[i]
	v := sight{
		state: p.State, reason: p.Reason, origin: "a snapshot at " + s.taken.Format(time.TimeOnly),
		callsCut: p.CallsCut, unreceivedCut: p.UnreceivedCut,
	}
	// The program's own calls come first.
	for _, background := range []bool{false, true} {
		for _, c := range p.Calls {
			if c.Background == background {
				v.calls = append(v.calls, sampleCall(p, c))
			}
		}
	}
	for _, m := range p.Unreceived {
		v.unreceived = append(v.unreceived, unreceived{
			From: peerText(&m.From), Tag: tagText(m.Tag, 0, m.Internal), Size: m.Size,
			Group: placeText(p, m.Place), Datatype: m.Datatype, Count: m.Count,
		})
	}
	for _, e := range s.job.Edges {
		switch {
		case e.From != i:
		case e.To == observe.Any:
			v.waitsFor = append(v.waitsFor, observe.Any)
		default:
			v.waitsFor = append(v.waitsFor, r.ofSeat[s.seats[e.To]])
		}
	}
	return v
}

func sampleCall(p *snapshot.Process, c snapshot.Call) call {
	var requests []request
	for _, w := range c.Waits {
		requests = append(requests, request{
			op: w.Op, peer: peerText(w.Peer), tag: tagText(w.Tag, w.Ignore, w.Internal),
			group: placeText(p, w.Place), datatype: w.Datatype, size: w.Size,
		})
	}
	worded := newCall(c.Function, c.Collective, requests, c.Blocked)
	worded.Facts.add("Source", c.Source)
	if !c.Deadline.IsZero() {
		worded.Facts.add("Deadline", "in "+rounded(max(c.Deadline.Sub(p.Taken), 0)).String())
	}
	if c.Background {
		worded.Facts.add("Goroutine", "the library's own")
	}
	return worded
}

func peerText(p *snapshot.Peer) string {
	switch {
	case p == nil:
		return "any"
	case p.Rank >= 0:
		return rankIn(p.Rank, p.WorldRank)
	}
	return p.Name
}

func placeText(p *snapshot.Process, place snapshot.Place) string {
	if i := slices.IndexFunc(p.Groups, func(g snapshot.Group) bool { return g.ID == place.Group }); i >= 0 {
		return cmp.Or(p.Groups[i].Name, place.Group)
	}
	return place.Space
}

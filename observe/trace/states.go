package trace

import (
	"cmp"
	"slices"

	"github.com/spindle-go/spindle/snapshot"
)

// Reasons for a state. Where several hold at once, the first counts, as in a snapshot.
const (
	inGap = iota
	inTransfer
	inWait
	inCollective
	noReason
)

var stateFor = [...]snapshot.State{
	inTransfer: snapshot.Library, inWait: snapshot.Blocked, inCollective: snapshot.Library, noReason: snapshot.Running,
}

func states(p *Process, waits []wait) []Span {
	type edge struct {
		time         int64
		reason, step int8
	}
	edges := make([]edge, 0, 4*len(waits)+2*len(p.Collectives)+2*len(p.Gaps)+1)
	add := func(reason int8, start, end int64) {
		if start < end {
			edges = append(edges, edge{start, reason, 1}, edge{end, reason, -1})
		}
	}
	for _, w := range waits {
		if add(inWait, w.start, w.end); w.moving != None {
			add(inTransfer, w.moving, w.end)
		}
	}
	for _, c := range p.Collectives {
		add(inCollective, c.Start, c.End)
	}
	for _, g := range p.Gaps {
		add(inGap, g.Start, g.End)
	}
	edges = append(edges, edge{p.End, noReason, 0})
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.time, b.time) })

	var spans []Span
	since, holds := p.Start, [...]int{noReason: 1}
	for _, e := range edges {
		if e.time > since {
			state := stateFor[slices.IndexFunc(holds[:], func(n int) bool { return n > 0 })]
			if last := len(spans) - 1; last >= 0 && spans[last].State == state && spans[last].End == since {
				spans[last].End = e.time
			} else if state != "" {
				spans = append(spans, Span{Start: since, End: e.time, State: state})
			}
			since = e.time
		}
		holds[e.reason] += int(e.step)
	}
	return spans
}

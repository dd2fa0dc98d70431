package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

// stuckAfter keeps a job that was killed in mid-exchange from passing for a deadlocked one.
// An idle process records nothing, so a shorter wait counts too if nobody has answered it.
const stuckAfter = time.Second

// traceSight describes a process of the trace at t, but for its waiting messages.
func (r *record) traceSight(process int, t int64) sight {
	p, x := &r.index.Processes[process], &r.index.processes[process]
	v := sight{origin: "the trace"}
	span, known := x.states.at(t)
	switch {
	case known:
		v.state = span.State
	case p.File == "":
		v.state, v.reason = stateUnknown, "it has left no file in the trace"
	case t < p.Start:
		v.state = snapshot.NotStarted
	case t < p.End:
		v.state, v.reason = stateUnknown, "it dropped its events here"
	case p.Closed:
		v.state = stateEnded
	default:
		v.state, v.reason = snapshot.Missing, "its trace breaks off, as when it is killed"
	}
	if !known || v.state == snapshot.Running {
		return v
	}

	var collective *snapshot.Collective
	since := span.Start
	for i := range x.collectives.holding(t) {
		c := p.Collectives[i]
		collective = &snapshot.Collective{Name: c.Name, Size: c.Size, Root: c.Root, WorldRoot: snapshot.NoRank}
		if g := r.index.groupOf(c.Space); g != nil && c.Root >= 0 && c.Root < len(g.WorldRanks) {
			collective.WorldRoot = g.WorldRanks[c.Root]
		}
		since = c.Start
	}
	var requests []request
	awaited := r.index.awaited(process, t)
	v.stuck = v.state == snapshot.Blocked && len(awaited) > 0
	long := span.End-span.Start >= int64(stuckAfter)
	for _, c := range awaited {
		requests = append(requests, request{
			op: c.Op, peer: r.index.peerText(c.Peer, c.Space), tag: tagText(c.Tag, c.Ignore, r.index.internal(c.Space)),
			group: r.index.spaceText(c.Space), size: c.Size,
		})
		v.stuck = v.stuck && (c.Unfinished || c.Failed) && (long || r.index.unanswered(process, c))
		switch {
		case v.state != snapshot.Blocked:
		case c.Peer == trace.None:
			v.waitsFor = append(v.waitsFor, observe.Any)
		default:
			v.waitsFor = append(v.waitsFor, r.ofProcess[c.Peer])
		}
	}
	if collective != nil || len(requests) > 0 {
		v.calls = []call{newCall("", collective, requests, time.Duration(t-since))}
	}
	return v
}

// awaited returns the calls that the program is in a wait for at t. A trace has only the
// length of that wait, which usually comes last in the call.
func (x *index) awaited(process int, t int64) []trace.Call {
	var surely, perhaps []trace.Call
	for i := range x.processes[process].calls.holding(t) {
		switch c := x.Processes[process].Calls[i]; {
		case c.End-c.Waited <= t:
			surely = append(surely, c)
		case c.Waited > 0:
			perhaps = append(perhaps, c)
		}
	}
	if len(surely) > 0 {
		return surely
	}
	return perhaps
}

// unanswered reports whether a call is a receive for which no message was ever sent.
func (x *index) unanswered(process int, c trace.Call) bool {
	return c.Op == "recv" && c.Message == trace.None && !slices.ContainsFunc(x.unmatched[c.Peer], func(m *trace.Message) bool {
		return (m.To == process || m.To == trace.None) && m.Space == c.Space && (m.Tag^c.Tag)&^c.Ignore == 0
	})
}

// unreceived returns the messages that wait for each process at t, and how many of them
// are left out.
func (x *index) unreceived(t int64) (lists [][]unreceived, cut []int) {
	type kind struct {
		to, from, space, size int
		tag                   uint64
	}
	lists, cut = make([][]unreceived, len(x.Processes)), make([]int, len(x.Processes))
	places := map[kind]int{}
	messages := x.messagesBy(t)
	for i := range messages {
		m := &messages[i]
		if m.To == trace.None || m.Arrived == trace.None || m.Arrived > t || m.Matched != trace.None && m.Matched <= t {
			continue
		}
		k := kind{m.To, m.From, m.Space, m.Size, m.Tag}
		if at, ok := places[k]; ok {
			lists[m.To][at].Count++
		} else if len(lists[m.To]) == maxUnreceived {
			cut[m.To]++
		} else {
			places[k] = len(lists[m.To])
			u := unreceived{From: x.peerText(m.From, m.Space), Tag: tagText(m.Tag, 0, x.internal(m.Space)), Size: m.Size, Group: x.spaceText(m.Space), Count: 1}
			if x.internal(m.Space) {
				u.Datatype = "internal"
			}
			lists[m.To] = append(lists[m.To], u)
		}
	}
	return lists, cut
}

func (x *index) internal(space int) bool { return space != trace.None && x.Spaces[space].Internal }

func (x *index) groupOf(space int) *trace.Group {
	if space == trace.None || x.Spaces[space].Group == trace.None {
		return nil
	}
	return &x.Groups[x.Spaces[space].Group]
}

func (x *index) spaceText(space int) string {
	if g := x.groupOf(space); g != nil {
		return cmp.Or(g.Name, g.ID)
	}
	if space == trace.None {
		return ""
	}
	return x.Spaces[space].Name
}

func (x *index) peerText(process, space int) string {
	if process == trace.None {
		return "any"
	}
	p := &x.Processes[process]
	peer := snapshot.Peer{Name: p.Name, Rank: p.Rank, WorldRank: p.Rank}
	if g := x.groupOf(space); g != nil {
		peer.Rank = slices.Index(g.Members, process)
	}
	return peerText(&peer)
}

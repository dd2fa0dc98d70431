package trace

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/snapshot"
)

// record turns one file's events into calls, collectives and the ends of messages. Any
// event may lack the ones that should have come before it, or after.
type record struct {
	m       *merger
	index   int
	node    tracefile.Node
	damaged bool
	seats   map[[2]int]bool // its groups, with its rank in each
	waits   []wait

	now        int64
	world      int
	peers      map[uint64]endpoint
	spaces     map[uint64]int
	types      map[string]bool
	selfEnds   map[string]int
	requests   map[uint64]request // that have not ended
	waiting    map[uint64]int     // indexes of waits, by request
	arrivals   map[uint64]int     // indexes of messages not yet received, by the node's number
	collecting map[int]int        // indexes of collectives, by space
	access     int                // the call that the last event made, if that was an Access
}

// endpoint is this end of a connection.
type endpoint struct{ peer, out, in int }

type request struct {
	call   int
	moving bool
}

// wait is a time in which goroutines wait for one request. From moving on, it needs no
// call of the peer's program. Both that and end may be None.
type wait struct {
	start, moving, end int64
	call, waiters      int
}

func newRecord(m *merger, index int, node tracefile.Node) *record {
	return &record{
		m: m, index: index, node: node, world: None, access: None, seats: map[[2]int]bool{}, types: map[string]bool{},
		peers: map[uint64]endpoint{}, spaces: map[uint64]int{}, selfEnds: map[string]int{},
		requests: map[uint64]request{}, waiting: map[uint64]int{}, arrivals: map[uint64]int{}, collecting: map[int]int{},
	}
}

func (r *record) process() *Process { return &r.m.Processes[r.index] }

func (r *record) note(n tracefile.Note) {
	if n.World != nil {
		r.world = r.m.group(n.World.ID)
		r.process().World, r.process().Rank = r.world, n.World.Rank
	}
	if n.Peer != nil && n.Peer.ID != "" {
		r.notePeer(n.Peer)
	}
	if n.Space != nil {
		i := r.m.space(n.Space.Name)
		if r.spaces[n.Space.Number] = i; n.Space.Internal {
			r.m.Spaces[i].Internal = true
		}
		if n.Space.Group != nil {
			r.m.Spaces[i].Group = r.m.describeGroup(n.Space.Group, r)
		}
	}
	p := r.process()
	if t := n.Datatype; t != nil && !r.types[t.Name] {
		r.types[t.Name], p.Datatypes = true, append(p.Datatypes, snapshot.Datatype{Name: t.Name, TypeMap: t.TypeMap})
	}
	if g := n.Gap; g != nil {
		start := max(r.now, g.Start)
		r.now, r.access = max(start, g.End), None
		p.Gaps, p.Dropped = append(p.Gaps, Gap{Start: start, End: r.now, Dropped: g.Dropped}), p.Dropped+g.Dropped
	}
	p.Closed = p.Closed || n.Closed != nil
}

func (r *record) notePeer(n *tracefile.Peer) {
	peer := r.m.process(n.ID, n.Name)
	if p := &r.m.Processes[peer]; p.Rank == None && n.Rank != None && r.world != None {
		p.World, p.Rank = r.world, n.Rank
	}
	if _, known := r.peers[n.Number]; known {
		return
	}
	out, in := channel{conn: n.Conn, from: r.index}, channel{conn: n.Conn, from: peer}
	if peer == r.index {
		out.side, in.side = r.selfEnds[n.Conn]%2, 1-r.selfEnds[n.Conn]%2
		r.selfEnds[n.Conn]++
	}
	r.peers[n.Number] = endpoint{peer: peer, out: r.m.channel(out), in: r.m.channel(in)}
}

func (r *record) event(ev *tracefile.Event) {
	r.now = max(r.now, ev.Time)
	end, known := r.peers[ev.Peer]
	if !known {
		end = endpoint{None, None, None}
	}
	space, known := r.spaces[ev.Space]
	if !known {
		space = r.m.space("")
	}
	p, access := r.process(), r.access
	r.access = None
	call := Call{Start: r.now, End: None, Op: tracefile.Ops[ev.Op], Space: space, Peer: end.peer, Tag: ev.Tag, Ignore: ev.Aux, Size: int(ev.Len), Message: None}
	switch ev.Kind {
	case tracefile.Begin:
		r.begin(ev, call, access)
	case tracefile.End:
		r.complete(ev, call)
	case tracefile.Left, tracefile.Arrived:
		if end.peer != None {
			r.message(ev, end, space)
		}
	case tracefile.Matched:
		r.matched(ev, call)
	case tracefile.Moving:
		r.move(ev.Request)
	case tracefile.WaitBegin:
		r.beginWait(ev.Request)
	case tracefile.WaitEnd:
		r.endWait(ev.Request)
	case tracefile.Access:
		call.End, call.Ignore, call.Size = r.now, 0, call.Size+int(min(ev.Aux, math.MaxInt/2))
		r.access, p.Calls = len(p.Calls), append(p.Calls, call)
	case tracefile.CollectiveBegin:
		r.collecting[space] = len(p.Collectives)
		p.Collectives = append(p.Collectives, Collective{Start: r.now, End: None, Name: ev.Text, Space: space, Root: int(min(ev.Aux, math.MaxInt32)) - 1, Size: call.Size})
	case tracefile.CollectiveEnd:
		// After a gap this may be the end of a later one.
		if i, open := r.collecting[space]; open && r.lastGapEnd() <= p.Collectives[i].Start {
			p.Collectives[i].End, p.Collectives[i].Failed = r.now, ev.Failed
		}
		delete(r.collecting, space)
	case tracefile.Custom:
		p.Events = append(p.Events, Event{Time: r.now, Space: space, Peer: end.peer, Tag: ev.Tag, Text: ev.Text})
	}
}

func (r *record) lastGapEnd() int64 {
	if gaps := r.process().Gaps; len(gaps) != 0 {
		return gaps[len(gaps)-1].End
	}
	return 0
}

// begin makes one call of an access and the request that carries it, whose length is that of
// one direction. Other requests on a window, such as Attach, move none of the program's bytes.
func (r *record) begin(ev *tracefile.Event, call Call, access int) {
	p, i := r.process(), access
	if i != None && call.Op == "access" && p.Calls[i].Peer == call.Peer && (p.Calls[i].Size == call.Size || p.Calls[i].Size == 2*call.Size) {
		p.Calls[i].End = None
	} else {
		if call.Op == "access" {
			call.Size = 0
		}
		i, p.Calls = len(p.Calls), append(p.Calls, call)
	}
	r.requests[ev.Request] = request{call: i, moving: call.Op == "flush" || call.Op == "access"}
}

// learn takes what a later event knows of a request's message.
func (c *Call) learn(now Call) {
	if c.Op != "access" {
		c.Peer, c.Tag, c.Ignore, c.Size = now.Peer, now.Tag, now.Ignore, now.Size
	}
}

func (r *record) complete(ev *tracefile.Event, now Call) {
	r.move(ev.Request)
	message, received := r.arrivals[ev.Message]
	if received = received && !ev.Failed; received {
		delete(r.arrivals, ev.Message)
		r.m.Messages[message].Received = r.now
	}
	if q, open := r.requests[ev.Request]; open {
		delete(r.requests, ev.Request)
		c := &r.process().Calls[q.call]
		c.learn(now)
		if c.End, c.Failed = r.now, ev.Failed; received {
			c.Message = message
		}
	}
}

func (r *record) message(ev *tracefile.Event, end endpoint, space int) {
	half := Message{Sent: None, Arrived: None, Matched: None, Received: None, Space: space, Tag: ev.Tag, Size: int(ev.Len)}
	if ev.Kind == tracefile.Arrived {
		half.From, half.To, half.Arrived = end.peer, r.index, r.now
		r.arrivals[ev.Message] = r.m.message(messageKey{end.in, ev.Seq}, half)
		return
	}
	half.From, half.To, half.Sent = r.index, end.peer, r.now
	i := r.m.message(messageKey{end.out, ev.Seq}, half)
	r.m.posted[i] = r.now
	if q, open := r.requests[ev.Request]; open {
		c := &r.process().Calls[q.call]
		c.Message, c.Peer, r.m.posted[i] = i, end.peer, c.Start
	}
}

func (r *record) matched(ev *tracefile.Event, now Call) {
	r.move(ev.Request)
	if q, open := r.requests[ev.Request]; open {
		r.process().Calls[q.call].learn(now)
	}
	i, known := r.arrivals[ev.Message]
	if !known {
		return
	}
	r.m.Messages[i].Matched = r.now
	if ev.Request == 0 {
		if delete(r.arrivals, ev.Message); !ev.Failed {
			r.m.Messages[i].Received = r.now
		}
	}
}

func (r *record) move(id uint64) {
	if q, open := r.requests[id]; open && !q.moving {
		r.requests[id] = request{call: q.call, moving: true}
	}
	if i, open := r.waiting[id]; open && r.waits[i].moving == None {
		r.waits[i].moving = r.now
	}
}

func (r *record) beginWait(id uint64) {
	if i, open := r.waiting[id]; open && r.lastGapEnd() <= r.waits[i].start {
		r.waits[i].waiters++
		return
	}
	w := wait{start: r.now, moving: None, end: None, call: None, waiters: 1}
	if q, open := r.requests[id]; open {
		if w.call = q.call; q.moving {
			w.moving = r.now
		}
	}
	r.waiting[id], r.waits = len(r.waits), append(r.waits, w)
}

func (r *record) endWait(id uint64) {
	i, open := r.waiting[id]
	if !open {
		if len(r.process().Gaps) != 0 { // it began in one
			r.waits = append(r.waits, wait{start: r.lastGapEnd(), moving: None, end: r.now, call: None})
		}
		return
	}
	if r.waits[i].waiters--; r.waits[i].waiters == 0 {
		r.waits[i].end = r.now
		delete(r.waiting, id)
	}
}

// end is called after the last block. A live node has been quiet since.
func (r *record) end(until int64, live bool) {
	p := r.process()
	if p.End, p.Live = max(r.now, until), live && !p.Closed; p.Live {
		p.End = max(p.End, time.Now().UnixNano()-r.node.Start)
	}
	r.peers, r.spaces, r.requests, r.waiting, r.arrivals = nil, nil, nil, nil, nil
}

// finish ends what is still open, at the next gap if there is one, since its end may be there.
func (r *record) finish(p *Process) {
	horizon := func(start int64) int64 {
		i, _ := slices.BinarySearchFunc(p.Gaps, start, func(g Gap, t int64) int { return cmp.Compare(g.Start, t) })
		if i < len(p.Gaps) {
			return p.Gaps[i].Start
		}
		return p.End
	}
	for i := range r.waits {
		w := &r.waits[i]
		if w.end == None {
			w.end = horizon(w.start)
		}
		if w.call != None {
			p.Calls[w.call].Waited += w.end - w.start
		}
	}
	for i := range p.Calls {
		c := &p.Calls[i]
		if c.End == None {
			c.End, c.Unfinished = horizon(c.Start), true
		}
		// The engine stamps a message when it is in the link, where the peer may have seen it.
		if c.Message != None && c.Op == "send" {
			c.Start = max(p.Start, min(c.Start, r.m.Messages[c.Message].first()))
		}
	}
	slices.SortStableFunc(p.Calls, func(a, b Call) int { return cmp.Compare(a.Start, b.Start) })
	for i := range p.Collectives {
		if c := &p.Collectives[i]; c.End == None {
			c.End, c.Unfinished = horizon(c.Start), true
		}
	}
	p.States = states(p, r.waits)
}

package trace

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// What the Trace Event Format and Perfetto's importer demand:
//   - The slices of a thread nest. Calls overlap, so they are dealt out to as many threads as it takes.
//   - A tid belongs to one process.
//   - An arrow's end binds to the slice around it. Perfetto turns an arrow round if the slice at its
//     head began before that at its tail, as a receive that waits has. So the head is on a marker of
//     its own, within the end of the receive.
//   - Times are microseconds in floating point, which an importer may read a nanosecond short. So
//     edges that must stay in order are a margin apart.
const margin = 2

// WriteChrome writes the trace as JSON in the Trace Event Format, which Perfetto and
// chrome://tracing open. Each node is a process there, with its index plus one for a pid.
func (t *Trace) WriteChrome(w io.Writer) error {
	c := &chrome{Trace: t, out: bufio.NewWriterSize(w, 64<<10), tid: len(t.Processes), quoted: map[string][]byte{}}
	for _, p := range t.Processes {
		c.titles = append(c.titles, p.title())
	}
	items := c.items()
	fmt.Fprintf(c.out, `{"displayTimeUnit":"ns","otherData":{"version":"spindle 1","start":%q},"traceEvents":[`, t.Start.UTC().Format("2006-01-02T15:04:05.000000000Z"))
	for i := range t.Processes {
		if p := &t.Processes[i]; p.File != "" {
			c.pid = i + 1
			c.process(p, items[i])
		}
	}
	fmt.Fprint(c.out, "\n]}\n")
	return c.out.Flush() // which has kept the first error
}

func (p *Process) title() string {
	if p.Rank == None {
		return p.Name
	}
	return fmt.Sprintf("rank %d (%s)", p.Rank, p.Name)
}

type chrome struct {
	*Trace
	out      *bufio.Writer
	titles   []string
	quoted   map[string][]byte
	pid, tid int
	line     []byte
	written  bool
}

// item is a call, or an end of a message that has no call to be drawn in.
type item struct {
	start, end    int64
	call          *Call
	message       int
	sends, landed bool // the message's arrow starts here, or ends here
}

// landing is where a message's arrow ends.
func (m *Message) landing() (at int64, word string) {
	if m.Received != None {
		return m.Received, "received"
	}
	return m.Arrived, "arrived, not received"
}

func (m *Message) hasArrow() bool { return m.Sent != None && m.Arrived != None }

// items lists those of each process, in the order of their starts.
func (c *chrome) items() [][]item {
	items := make([][]item, len(c.Processes))
	started, landed := make([]bool, len(c.Messages)), make([]bool, len(c.Messages))
	for i, p := range c.Processes {
		items[i] = make([]item, 0, len(p.Calls))
		for j := range p.Calls {
			call := &p.Calls[j]
			it := item{start: call.Start, end: call.End, call: call, message: call.Message}
			if n := call.Message; n != None {
				m := &c.Messages[n]
				it.sends = call.Op == "send" && m.From == i && !started[n] && m.Sent >= call.Start && m.Sent <= call.End
				it.landed = call.Op == "recv" && m.To == i && !landed[n] && m.Received == call.End
				started[n], landed[n] = started[n] || it.sends, landed[n] || it.landed
			}
			items[i] = append(items[i], it)
		}
	}
	for n := range c.Messages {
		m := &c.Messages[n]
		if m.Sent != None && !started[n] {
			items[m.From] = append(items[m.From], item{start: m.Sent, end: m.Sent, message: n, sends: true})
		}
		if at, _ := m.landing(); at != None && !landed[n] {
			items[m.To] = append(items[m.To], item{start: at, end: at, message: n, landed: true})
		}
	}
	for _, list := range items {
		slices.SortStableFunc(list, func(a, b item) int { return cmp.Compare(a.start, b.start) })
	}
	return items
}

func (c *chrome) process(p *Process, items []item) {
	state := c.thread("state")
	c.metadata(state, "process_name").text("name", c.titles[c.pid-1]).end()
	c.metadata(state, "process_sort_index").number("sort_index", int64(c.pid)).end()
	c.metadata(state, "process_labels").text("labels", fmt.Sprintf("%s pid %d on %s", p.Program, p.PID, p.Host)).end()
	for _, s := range p.States {
		if s.End-s.Start > margin {
			c.slice(state, "state", string(s.State), s.Start, s.End-margin).end()
		}
	}
	notes := lanes{name: "dropped"}
	for _, g := range p.Gaps {
		c.slice(c.lane(&notes, g.Start, g.End), "dropped", "dropped", g.Start, g.End+margin).number("events", int64(min(g.Dropped, 1<<53))).end()
	}
	if len(p.Events) != 0 || !p.Closed && !p.Live {
		tid := c.thread("events")
		for _, e := range p.Events {
			c.instant(tid, "custom", cmp.Or(e.Text, "event"), e.Time).peer(e.Peer).tag("tag", e.Tag).place(e.Space).end()
		}
		if !p.Closed && !p.Live {
			c.instant(tid, "end", "ended without closing", p.End).end()
		}
	}
	collectives := lanes{name: "collectives"}
	for _, k := range p.Collectives {
		c.slice(c.lane(&collectives, k.Start, k.End), "collective", cmp.Or(k.Name, "collective"), k.Start, k.End+margin).number("bytes", int64(k.Size))
		if k.Root != None {
			c.number("root", int64(k.Root))
		}
		c.place(k.Space).flag("failed", k.Failed).flag("unfinished", k.Unfinished).end()
	}
	own, internal := lanes{name: "calls"}, lanes{name: "library's calls"}
	for _, it := range items {
		if c.Spaces[c.spaceOf(it)].Internal {
			c.item(c.lane(&internal, it.start, it.end), it)
		} else {
			c.item(c.lane(&own, it.start, it.end), it)
		}
	}
}

func (c *chrome) spaceOf(it item) int {
	if it.call != nil {
		return it.call.Space
	}
	return c.Messages[it.message].Space
}

func (c *chrome) item(tid int, it item) {
	if k := it.call; k != nil {
		c.slice(tid, "call", k.Op, k.Start, k.End+4*margin).peer(k.Peer).tag("tag", k.Tag).number("bytes", int64(k.Size)).place(k.Space)
		if k.Ignore != 0 {
			c.tag("ignore", k.Ignore)
		}
		if k.Waited != 0 {
			c.number("waited_ns", k.Waited)
		}
		c.flag("failed", k.Failed).flag("unfinished", k.Unfinished).end()
	}
	if !it.sends && !it.landed {
		return
	}
	m := &c.Messages[it.message]
	at, word := m.landing()
	peer, phase, inset := m.From, `"f","bp":"e"`, int64(2*margin)
	if it.sends {
		at, word, peer, phase, inset = m.Sent, "sent", m.To, `"s"`, margin
	}
	if it.call == nil {
		c.slice(tid, "message", word, at, at+3*margin).peer(peer).tag("tag", m.Tag).number("bytes", int64(m.Size)).place(m.Space).end()
	} else if it.landed {
		c.slice(tid, "message", word, at, at+3*margin).number("since_arrival_ns", at-m.Arrived).end()
	}
	if m.hasArrow() {
		c.begin(phase, tid, "message", "message", at+inset)
		c.line = strconv.AppendInt(append(c.line, `,"id":`...), int64(it.message+1), 10)
		c.args().end()
	}
}

// lane returns the first thread of l that is free at start, and takes it until end.
func (c *chrome) lane(l *lanes, start, end int64) int {
	i := l.take(start, end+5*margin)
	if i == len(l.tids) {
		name := l.name
		if i > 0 {
			name += " " + strconv.Itoa(i+1)
		}
		l.tids = append(l.tids, c.thread(name))
	}
	return l.tids[i]
}

func (c *chrome) thread(name string) int {
	c.tid++
	c.metadata(c.tid, "thread_name").text("name", name).end()
	c.metadata(c.tid, "thread_sort_index").number("sort_index", int64(c.tid)).end()
	return c.tid
}

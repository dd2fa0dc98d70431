package engine

import (
	"bytes"
	"context"
	"runtime"
	"strconv"
	"time"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/rendezvous"
)

// A caller that has waited for a moment is enrolled. Only a goroutine can find out which
// one it is, so a census wakes those that have not said, and they wait on afterwards.

// enrolment is a waiter's entry.
type enrolment struct {
	requests  []*Request
	ctx       context.Context
	serial    uint64
	at        int64
	goroutine uint64
	entry     node[waiter]
}

type census struct {
	enrolled list[waiter]
	serial   uint64
	takers   int
	// sent and received are those of the connections that have been drained.
	sent, received traffic
}

// enrol is called for a caller that is about to park, or is spinning.
func (e *Engine) enrol(ctx context.Context, w *waiter, now int64) {
	if w == &e.poller.self {
		return
	}
	if !w.entry.listed() {
		e.census.serial++
		w.ctx, w.serial, w.at, w.goroutine = ctx, e.census.serial, now, 0
		e.census.enrolled.push(&w.entry, w)
	}
	if e.census.takers != 0 && w.goroutine == 0 {
		w.goroutine = goroutineID()
	}
}

// goroutineID reads the number that stack traces give this goroutine.
func goroutineID() uint64 {
	header := make([]byte, 40)
	fields := bytes.Fields(header[:runtime.Stack(header, false)])
	id, _ := strconv.ParseUint(string(fields[1]), 10, 64) // 0 stands for unknown
	return id
}

// Census is the engine's state at one moment.
type Census struct {
	Waiters          []Waiter
	WaitersCut       int
	Unreceived       []Unreceived
	UnreceivedCut    int
	Conns            []ConnState
	Spaces           []*Space // that are open
	Posted, Handlers int      // in spaces that are not internal
	// These are of all connections that the node has ever had.
	MessagesSent, BytesSent, MessagesReceived, BytesReceived uint64
	Budget, BudgetUsed                                       int
}

// Waiter is a blocked caller.
type Waiter struct {
	Serial, Goroutine uint64
	Blocked           time.Duration
	Context           context.Context
	Waits             []Wait
	WaitsCut          bool
}

// Wait is a request that it waits for.
type Wait struct {
	event.Event
	In *Space
	// Room is the buffer of a receive, which Len is no longer once that is matched.
	Room   int
	Moving bool
}

// Unreceived stands for Count waiting messages.
type Unreceived struct {
	UnreceivedKey
	Count int
}

// UnreceivedKey is what they have in common.
type UnreceivedKey struct {
	Peer  *event.Peer
	Space *event.Space
	Tag   uint64
	Len   int
}

// ConnState describes a connection.
type ConnState struct {
	Conn *Conn
	Peer *event.Peer
	// State is a snapshot's, but only the control plane knows of "suspended".
	State string
	Stats
	Progress uint64
}

const (
	maxWaiters    = 1024
	maxWaits      = 8192 // of all waiters, though each gets one
	maxUnreceived = 256
	// maxLooked bounds the time for which a census holds mu.
	maxLooked = 1 << 16
	// answerTime is how long woken waiters have to say who they are. One that is in a
	// handler may never.
	answerTime = 100 * time.Millisecond
)

// Census describes the engine. Waiters are left out unless withWaiters is set, since
// that wakes them.
func (e *Engine) Census(withWaiters bool) Census {
	e.lock()
	defer e.unlock()
	var c Census
	if withWaiters {
		e.identifyWaiters()
		c.listWaiters(e)
	}
	total := newBudget(e.opts.NodeBudget)
	c.Budget = e.opts.NodeBudget
	c.BudgetUsed = total.bytes - e.budget.bytes + (total.envelopes-e.budget.envelopes)*envelopeCharge
	sent, received := e.census.sent, e.census.received
	for _, conn := range e.conns {
		s := conn.main.stats()
		sent.include(traffic{s.MessagesSent, s.BytesSent})
		received.include(conn.received)
		c.Conns = append(c.Conns, ConnState{Conn: conn, Peer: conn.info, State: conn.state(), Stats: s, Progress: conn.progress})
	}
	c.MessagesSent, c.BytesSent, c.MessagesReceived, c.BytesReceived = sent.messages, sent.bytes, received.messages, received.bytes
	looked, rows := 0, map[UnreceivedKey]int{}
	for _, s := range e.spaces {
		if s.opened && !s.closed {
			c.Spaces = append(c.Spaces, s)
		}
		if !s.info.Labels().Internal {
			c.Posted, c.Handlers = c.Posted+s.posted.Len(), c.Handlers+len(s.handlers)
		}
		c.UnreceivedCut += s.unexpected.Len()
		for m := range s.unexpected.All() {
			if looked++; looked > maxLooked {
				break
			}
			key := UnreceivedKey{m.lane.conn.info, &s.info, m.entry.Tag(), m.length}
			row, known := rows[key]
			if !known && len(rows) == maxUnreceived {
				continue
			}
			if !known {
				row, rows[key] = len(rows), len(rows)
				c.Unreceived = append(c.Unreceived, Unreceived{UnreceivedKey: key})
			}
			c.Unreceived[row].Count++
			c.UnreceivedCut--
		}
	}
	return c
}

// identifyWaiters releases mu while it waits.
func (e *Engine) identifyWaiters() {
	e.census.takers++
	defer func() { e.census.takers-- }()
	before := e.census.serial
	for pause, deadline := 50*time.Microsecond, e.now()+int64(answerTime); e.now() < deadline; pause *= 2 {
		unknown := false
		for n, i := e.census.enrolled.head, 0; n != nil && i < maxWaiters; n, i = n.next, i+1 {
			if w := n.value; w.goroutine == 0 && w.serial <= before && !w.ready {
				if unknown = true; w.node.listed() {
					e.signal(w)
				}
			}
		}
		if !unknown {
			return
		}
		e.unlock()
		time.Sleep(pause)
		e.lock()
	}
}

func (c *Census) listWaiters(e *Engine) {
	now, room := e.now(), maxWaits
	for n := e.census.enrolled.head; n != nil; n = n.next {
		w := n.value
		if w.ready {
			continue
		}
		if len(c.Waiters) == maxWaiters {
			c.WaitersCut++
			continue
		}
		waiter := Waiter{Serial: w.serial, Goroutine: w.goroutine, Blocked: time.Duration(now - w.at), Context: w.ctx}
		listed := min(len(w.requests), max(1, room))
		room, waiter.WaitsCut = room-listed, listed < len(w.requests)
		for _, r := range w.requests[:listed] {
			conn, ev := r.describe(event.WaitBegin)
			if ev.Space = &r.space.info; conn != nil {
				ev.Peer = conn.info
			}
			waiter.Waits = append(waiter.Waits, Wait{Event: ev, In: r.space, Room: r.room(), Moving: r.moving()})
		}
		c.Waiters = append(c.Waiters, waiter)
	}
}

// moving reports whether the request would complete without a call by the peer's program.
func (r *Request) moving() bool {
	switch opOfKind[r.kind] {
	case event.OpRecv, event.OpProbe:
		return !r.posted.Queued()
	case event.OpSend:
		state := r.sender.State()
		return state != rendezvous.Idle && state != rendezvous.Announced
	}
	// One without a lane is a window's, which waits a moment for its peers' nodes as it closes.
	return r.lane == nil || !r.lane.conn.pausing && r.lane.conn.link != nil
}

func (c *Conn) state() string {
	switch {
	case c.ended && c.result != nil && !c.closing:
		return "lost"
	case c.ended:
		return "closed"
	case c.closing || c.peerClosing:
		return "closing"
	case !c.started:
		return "declared"
	case c.link == nil:
		return "healing"
	}
	return "open"
}

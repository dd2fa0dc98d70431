package engine

import (
	"errors"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/matching"
)

// While a recorder is set, the flags that the fast paths look at anyway turn every call
// aside, and the slow paths report each step. So an engine without one pays nothing on
// the fast paths. A request reports if it has a serial number, which it gets only then.

// Recorder takes each event under mu, with its connection and space where it has them.
type Recorder func(*event.Event, *Conn, *Space)

type recording struct {
	recorder Recorder
	wants    event.Set
	event    event.Event // reused, so that none is allocated
	requests uint64
	messages uint64 // and so the number of the one that is arriving
}

// SetRecorder says which events to report from now on. With none the engine is not observed.
func (e *Engine) SetRecorder(wants event.Set, r Recorder) {
	e.lock()
	defer e.unlock()
	e.recording.recorder, e.recording.wants = r, wants
	e.observed, e.observesIncoming = wants != 0, wants&event.Incoming != 0
	e.watched.Store(e.observed)
	for _, s := range e.spaces {
		s.slow = s.closed || e.observesIncoming
	}
	for _, c := range e.conns {
		c.transmit() // which works out whether sends may take the fast path
		if c.access == nil {
			continue
		}
		for _, w := range c.access.remotes.byHandle {
			if w != nil {
				w.observed.Store(e.observed)
			}
		}
	}
}

// Observed reports whether a recorder is set.
func (s *Space) Observed() bool { return s.e.watched.Load() }

// Info returns the space as events have it.
func (s *Space) Info() *event.Space { return &s.info }

// SetPeer says who is at the other end, in events and snapshots.
func (c *Conn) SetPeer(p event.Peer) {
	c.e.lock()
	defer c.e.mu.Unlock()
	c.info = &p
}

// Emit reports an event of the layers above, in this space and perhaps on c.
func (s *Space) Emit(c *Conn, ev event.Event) {
	if s.Observed() {
		s.e.lock()
		defer s.e.mu.Unlock()
		s.emit(c, ev)
	}
}

func (s *Space) emit(c *Conn, ev event.Event) {
	e := s.e
	if !e.recording.wants.Has(ev.Kind) {
		return
	}
	ev.Time, ev.Space = e.epoch.UnixNano()+e.now(), &s.info
	if c != nil {
		ev.Peer = c.info
	}
	e.recording.event = ev
	e.recording.recorder(&e.recording.event, c, s)
}

var opOfKind = [...]event.Op{
	kindSend: event.OpSend, kindSendSync: event.OpSend, kindSendCopy: event.OpSend,
	kindRecv: event.OpRecv, kindRecvAlloc: event.OpRecv, kindBorrow: event.OpRecv,
	kindProbe: event.OpProbe, kindFlush: event.OpFlush, kindAccess: event.OpAccess,
}

// activate begins a request's events. want matters for receives and probes only.
func (r *Request) activate(want Match) {
	if r.want = want; r.e.observesIncoming || r.e.observed && opOfKind[r.kind] == event.OpSend {
		r.e.recording.requests++
		r.serial = r.e.recording.requests
		r.report(event.Activate)
	}
}

// describe returns what is known of the request so far.
func (r *Request) describe(kind event.Kind) (*Conn, event.Event) {
	ev := event.Event{Kind: kind, Op: opOfKind[r.kind], Request: r.serial, Message: r.message}
	if r.status.Lane != nil {
		ev.Tag, ev.Len = r.status.Tag, r.status.Len
		return r.status.Lane.conn, ev
	}
	if ev.Tag, ev.Ignore, ev.Len = r.want.Tag, r.want.Ignore, r.room(); r.lane == nil {
		return nil, ev
	}
	return r.lane.conn, ev
}

// note reports a step of a request that is observed. The check is meant to be inlined.
func (r *Request) note(kind event.Kind) {
	if r.serial != 0 {
		r.report(kind)
	}
}

func (r *Request) report(kind event.Kind) {
	failed := false
	switch kind {
	case event.TransferBegin:
		if r.transferring {
			kind = event.TransferContinue
		}
		r.transferring = true
	case event.Left:
		r.lane.conn.left++
	case event.Complete:
		op := opOfKind[r.kind]
		if failed = r.failed(); !failed && (op == event.OpSend || op == event.OpRecv) {
			if !r.transferring {
				r.report(event.TransferBegin)
			}
			r.report(event.TransferEnd)
		}
	case event.Notify:
		if r.notified {
			return
		}
		failed, r.notified = r.failed(), true
	}
	if !r.e.recording.wants.Has(kind) {
		return
	}
	c, ev := r.describe(kind)
	if ev.Failed = failed; kind == event.Left {
		ev.Seq = c.left
	}
	r.space.emit(c, ev)
}

func (r *Request) failed() bool { return r.err != nil && !errors.Is(r.err, errs.ErrTruncated) }

// notify is note for a caller that has seen the request complete without holding mu.
func (r *Request) notify() {
	if r.serial != 0 {
		r.e.lock()
		r.report(event.Notify)
		r.e.mu.Unlock()
	}
}

// reportEager reports a message that has gone to the link without a request.
func (l *Lane) reportEager(tag uint64, data []byte) {
	r := l.newSend(kindSend, tag, data)
	r.activate(Match{})
	r.note(event.Left)
	r.sent()
	r.note(event.Notify)
	r.Release()
}

// reportSearch reports that a new receive has looked for a waiting message, and found
// msg unless that is nil.
func (r *Request) reportSearch(msg *message) {
	r.report(event.SearchUnexpectedBegin)
	if msg != nil {
		r.reportTaking(msg)
	}
	r.report(event.SearchUnexpectedEnd)
}

// reportTaking comes before take, which may complete the request.
func (r *Request) reportTaking(msg *message) {
	if !r.canTake(msg.length, msg.loaned != nil) {
		return
	}
	r.status, r.message = msg.status(), msg.serial
	r.note(event.MatchUnexpected)
	msg.report(event.RemoveUnexpected, r.serial, false)
	msg.serial = 0
}

// reportRemoval is for a message that no observed receive has taken.
func (m *message) reportRemoval(discarded bool) {
	if m.serial != 0 {
		m.report(event.RemoveUnexpected, 0, discarded)
		m.serial = 0
	}
}

func (m *message) report(kind event.Kind, request uint64, discarded bool) {
	m.lane.space.emit(m.lane.conn, event.Event{Kind: kind, Op: event.OpRecv, Failed: discarded, Request: request, Message: m.serial, Tag: m.entry.Tag(), Len: m.length})
}

// arrival is an event of the message that is being accepted.
func (l *Lane) arrival(kind event.Kind, tag uint64, length int) event.Event {
	return event.Event{Kind: kind, Op: event.OpRecv, Message: l.conn.e.recording.messages, Tag: tag, Len: length}
}

func (l *Lane) reportArrival(tag uint64, length int) {
	c := l.conn
	c.e.recording.messages++
	c.arrived++
	ev := l.arrival(event.Arrived, tag, length)
	ev.Seq = c.arrived
	l.space.emit(c, ev)
	l.space.emit(c, l.arrival(event.SearchPostedBegin, tag, length))
}

// reportClaim ends the search with r, the receive that takes the message, or with none.
func (l *Lane) reportClaim(r *Request, tag uint64, length int) {
	if r != nil {
		ev := l.arrival(event.MatchPosted, tag, length)
		ev.Request, r.message = r.serial, ev.Message
		l.space.emit(l.conn, ev)
	}
	l.space.emit(l.conn, l.arrival(event.SearchPostedEnd, tag, length))
}

// unpost takes a receive out of its queue.
func (r *Request) unpost(q *matching.Posted[*Request]) {
	if q.Remove(&r.posted); r.kind != kindProbe {
		r.note(event.RemovePosted)
	}
}

// reportAccess is called without mu.
func (op *windowOp) reportAccess() {
	c := op.w.c
	sent := op.length
	if len(op.in) == 0 {
		sent = 0
	}
	c.main.space.Emit(c, event.Event{Kind: event.Access, Op: event.OpAccess, Len: sent, Fetched: len(op.out)})
}

package engine

import (
	"fmt"
	"slices"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/rendezvous"
)

// HandlerFunc takes a message that came in lane l. data is valid until it returns.
type HandlerFunc func(l *Lane, tag uint64, data []byte)

type handler struct {
	match Match
	fn    HandlerFunc
}

// handling is the state of an engine's handlers, of which one runs at a time.
type handling struct {
	running bool
	runs    uint64
	scratch []byte // the payload of a message that met no queue
	// One message at a time may be pulled for a handler beyond the node's
	// budget. Lanes with another wait here.
	forcing  bool
	deferred list[Lane]
	watchdog watchdog
}

// Handle gives fn the messages that no posted receive wants, those that wait
// already included. After remove returns, fn is given no more.
func (s *Space) Handle(m Match, fn HandlerFunc) (remove func()) {
	e, h := s.e, &handler{m, fn}
	e.lock()
	defer e.unlock()
	if e.refusal == nil && !s.closed {
		s.handlers = append(s.handlers, h)
		e.turns.wanted++
		s.offerBacklogs()
	}
	return func() {
		e.lock()
		defer e.unlock()
		if i := slices.Index(s.handlers, h); i >= 0 {
			s.handlers = slices.Delete(s.handlers, i, i+1)
			e.turns.wanted--
			s.offerBacklogs()
			s.answerProbes()
		}
	}
}

func (s *Space) offerBacklogs() {
	if s.unexpected.Len() == 0 {
		return
	}
	for _, c := range s.e.conns {
		if l := c.lanes[s]; l != nil && l.unread != 0 {
			l.offerBacklog()
		}
	}
}

// offerBacklog has the driver look for messages in l that handlers want.
func (l *Lane) offerBacklog() {
	e := l.conn.e
	l.backlog = true
	if l.deliveringNode.list == &e.handling.deferred {
		l.deliveringNode.remove()
	}
	e.deliverable.push(&l.deliveringNode, l)
}

// handlerFor returns the earliest added handler that matches, or nil.
func (s *Space) handlerFor(tag uint64) *handler {
	for _, h := range s.handlers {
		if h.match.matches(tag) {
			return h
		}
	}
	return nil
}

// handlerAtOnce returns the handler that can take a new message without its
// being queued, or nil.
func (l *Lane) handlerAtOnce(tag uint64, length int, allowed bool) *handler {
	e := l.conn.e
	if !allowed || e.observesIncoming || l.backlog || e.handling.running || l.paused() || length > e.opts.MaxAlloc {
		return nil
	}
	return l.space.handlerFor(tag)
}

// deliver gives one lane's turn of queued messages to handlers.
func (e *Engine) deliver() {
	l := e.deliverable.pop()
	// The turn is longer than a link's, so that the queue empties and messages
	// meet none again.
	for n := 0; n < 4*turnFrames && !e.handling.running; n++ {
		m := l.nextForHandler()
		if m == nil {
			l.backlog = false
			return
		}
		if m.length > e.opts.MaxAlloc {
			l.conn.refuseForHandler(m.length)
			return
		}
		// A paused lane pulls too: the peer's may be paused by this very message.
		if m.transfer != nil {
			m.transfer.pullForHandler()
			return
		}
		if l.paused() {
			return
		}
		tag := m.entry.Tag()
		m.unqueue() // which offers the lane again
		h := l.space.handlerFor(tag)
		if m.loaned != nil {
			h = h.copying()
		}
		l.runHandlers(h, tag, m.payload()[:m.length:m.length], 0)
		m.recycle()
	}
}

// nextForHandler returns the lane's earliest message that a handler matches.
func (l *Lane) nextForHandler() (first *message) {
	if l.unread == 0 {
		return nil
	}
	for _, h := range l.space.handlers {
		if m := l.space.find(l, h.match); m != nil && (first == nil || m.entry.Before(&first.entry)) {
			first = m
		}
	}
	return first
}

func (c *Conn) refuseForHandler(length int) {
	c.lose(fmt.Errorf("%w for a handler: %d bytes, and MaxAlloc is %d: raise SPINDLE_MAX_ALLOC", errs.ErrTooLarge, length, c.e.opts.MaxAlloc))
	// Handlers must not go on behind the gap.
	c.discardUnread()
}

// pullForHandler asks for a message that the lane's handlers wait for, whatever
// the connection's budget says.
func (t *inbound) pullForHandler() {
	l := t.lane
	e := l.conn.e
	if t.State() != rendezvous.Announced || t.sync && l.paused() {
		return
	}
	if l.settle(); chargeFor(t.Len()) > max(e.budget.bytes, l.room()) {
		if e.handling.forcing {
			l.deliveringNode.remove()
			e.handling.deferred.push(&l.deliveringNode, l)
			return
		}
		e.handling.forcing, t.msg.forced = true, true
	}
	t.pullIntoBudget()
}

func (e *Engine) endForcedPull() {
	e.handling.forcing = false
	for l := e.handling.deferred.pop(); l != nil; l = e.handling.deferred.pop() {
		l.offerBacklog()
	}
}

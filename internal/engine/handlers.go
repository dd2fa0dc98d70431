package engine

import (
	"fmt"
	"runtime/debug"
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
	if e.refusal == nil {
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
	l.backlog = true
	l.conn.e.deliverable.push(&l.deliveringNode, l)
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
	if !allowed || l.backlog || e.handling.running || l.paused() || length > e.opts.MaxAlloc {
		return nil
	}
	return l.space.handlerFor(tag)
}

// private copies a payload out of the link, where the peer could change it under
// a handler, and where it may be unmapped while the handler runs.
func (e *Engine) private(data []byte) []byte {
	e.handling.scratch = append(e.handling.scratch[:0], data...)
	return e.handling.scratch[:len(data):len(data)]
}

// deliver gives one lane's turn of queued messages to handlers.
func (e *Engine) deliver() {
	l := e.deliverable.pop()
	for n := 0; n < turnFrames && !e.handling.running && !l.paused(); n++ {
		m := l.nextForHandler()
		if m == nil {
			l.backlog = false
			return
		}
		if m.length > e.opts.MaxAlloc {
			l.conn.refuseForHandler(m.length)
			return
		}
		if m.transfer != nil {
			m.transfer.pullForHandler()
			return
		}
		tag := m.entry.Tag()
		m.unqueue() // which offers the lane again
		e.runHandler(l.space.handlerFor(tag), l, tag, m.payload()[:m.length:m.length])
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
	if t.State() != rendezvous.Announced {
		return
	}
	if l.settle(); chargeFor(t.Len()) > max(e.budget.bytes, l.room()) {
		if e.handling.forcing {
			l.deliveringNode.remove()
			e.handling.deferred.push(&l.deliveringNode, l)
			return
		}
		e.handling.forcing, t.forced = true, true
	}
	t.pullIntoBudget()
}

func (e *Engine) endForcedPull() {
	e.handling.forcing = false
	for l := e.handling.deferred.pop(); l != nil; l = e.handling.deferred.pop() {
		l.offerBacklog()
	}
}

// runHandler releases mu while h runs.
func (e *Engine) runHandler(h *handler, l *Lane, tag uint64, data []byte) {
	e.handling.running = true
	e.handling.runs++
	if !e.handling.watchdog.set {
		e.startWatchdog()
	}
	e.mu.Unlock()
	e.callHandler(h, l, tag, data)
	e.lock()
	e.handling.running = false
}

func (e *Engine) callHandler(h *handler, l *Lane, tag uint64, data []byte) {
	returned := false
	defer func() {
		if !returned {
			e.handlerFailed(recover(), l, tag)
		}
	}()
	h.fn(l, tag, data)
	returned = true
}

// handlerFailed logs a panic. Without one, the handler is ending its goroutine,
// as testing.T.Fatal does, and the engine has to do without that driver.
func (e *Engine) handlerFailed(panicked any, l *Lane, tag uint64) {
	event := e.opts.Logger.Error().Str("peer", l.conn.peer).Str("space", l.space.name).Uint64("tag", tag).Bytes("stack", debug.Stack())
	if panicked != nil {
		event.Str("panic", fmt.Sprint(panicked)).Msg("a handler panicked; its message is dropped")
		return
	}
	event.Msg("a handler ended its goroutine; its message is dropped")
	e.lock()
	e.handling.running = false
	e.driver = nil
	e.rouse()
	e.mu.Unlock()
}

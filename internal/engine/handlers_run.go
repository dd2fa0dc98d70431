package engine

import (
	"fmt"
	"runtime/debug"

	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// private copies a payload out of the link, where the peer could change it under
// a handler, and where it may be unmapped while the handler runs.
func (e *Engine) private(data []byte) []byte {
	n := len(data)
	if n > len(e.handling.scratch) {
		e.handling.scratch = make([]byte, min(2*n, plugins.MaxFrame))
	}
	copy(e.handling.scratch, data)
	return e.handling.scratch[:n:n]
}

// runHandlers gives one message to h, and then up to more that follow it on the
// link, for as long as nothing but h has a claim to them. That is the fast path
// of handlers. mu is released during each call. It returns the frame that ended
// the run, if one did, for the caller to accept.
func (l *Lane) runHandlers(h *handler, tag uint64, data []byte, more int) *plugins.Frame {
	c, s := l.conn, l.space
	e := c.e
	driver, inside := e.driver, false
	defer func() {
		if inside {
			e.handlerFailed(recover(), l, tag)
		}
	}()
	for ; ; more-- {
		e.handling.running = true
		e.handling.runs++
		if !e.handling.watchdog.set {
			e.startWatchdog()
		}
		inside = true
		e.mu.Unlock()
		h.fn(l, tag, data)
		if !e.mu.TryLock() {
			e.contend()
		}
		inside, e.handling.running = false, false

		if more == 0 || e.driver != driver || driver.ready || !c.hot || c.outgoing || c.closing || s.slow ||
			l.backlog || l.paused() || s.posted.Len() != 0 || len(s.handlers) == 0 || s.handlers[0] != h {
			return nil
		}
		f, _ := c.link.Recv() // an error is final, so the next turn finds it
		if f == nil {
			return nil
		}
		raceReceive()
		n := len(f.Data)
		credit := l.loan.bytes - n - wire.MessageCharge
		if tag = f.Arg; f.Op != l.inOp || !h.match.matches(tag) || credit < l.loan.low || n > e.opts.MaxAlloc {
			return f
		}
		l.loan.bytes = credit
		c.received.add(n)
		data = e.private(f.Data)
	}
}

// handlerFailed logs a panic, and takes mu again. Without a panic the handler is
// ending its goroutine, as testing.T.Fatal does: then mu is left free, and the
// engine has to do without that driver.
func (e *Engine) handlerFailed(panicked any, l *Lane, tag uint64) {
	event := e.opts.Logger.Error().Str("peer", l.conn.peer).Str("space", l.space.name).Uint64("tag", tag).Bytes("stack", debug.Stack())
	if panicked != nil {
		event.Str("panic", fmt.Sprint(panicked)).Msg("a handler panicked; its message is dropped")
	} else {
		event.Msg("a handler ended its goroutine; its message is dropped")
	}
	e.lock()
	e.handling.running = false
	if panicked == nil {
		e.driver = nil
		e.rouse()
		e.mu.Unlock()
	}
}

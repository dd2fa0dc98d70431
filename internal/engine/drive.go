package engine

import (
	"context"
	"runtime"

	"github.com/spindle-go/spindle/internal/cpu"
)

// clockPolls is how many empty polls go between two readings of the clock.
const clockPolls = 16

// drive is the duty cycle. It polls for w until w is ready, ctx ends, another
// goroutine takes over, or it is time to sleep.
func (e *Engine) drive(ctx context.Context, w *waiter) {
	e.driver = w
	var wait wait
	for polls, paid := 1, false; e.driver == w; polls++ {
		worked := e.progress()
		if worked {
			paid = true
			e.idle.found(&wait, e)
		}
		if w.ready || e.turns.yieldTo(w, worked) {
			break
		}
		if !worked && !wait.begun {
			e.beginWait(&wait, w, paid)
		}
		if worked || wait.polling() && polls%clockPolls != 0 {
			if !worked {
				cpu.Pause()
			} else if polls%4 == 0 && !e.checkIn(ctx, w) {
				break
			}
		} else if !e.checkIn(ctx, w) || e.rest(&wait, w) {
			break
		}
		if e.contenders.Load() != 0 {
			e.stepAside()
		}
	}
	if e.driver == w {
		e.driver = nil
	}
	if !w.ready {
		e.setTick(!e.quiet())
	}
}

// checkIn does the chores that need the clock, and reports whether ctx lives.
func (e *Engine) checkIn(ctx context.Context, w *waiter) bool {
	now := e.now()
	e.enrol(ctx, w, now)
	e.keepUp(now)
	return ctx.Err() == nil
}

// progress serves every hot link once, and reports whether anything happened.
func (e *Engine) progress() bool {
	worked := e.serveLinks(nil, true)
	if e.deliverable.len != 0 && !e.handling.running {
		e.deliver()
		worked = true
	}
	return worked
}

func (e *Engine) serveLinks(except *Conn, handle bool) (worked bool) {
	if e.commands.Load() != nil {
		e.obey()
	}
	if worked = e.copying.len != 0; worked {
		e.copyOn()
	}
	// The list can change under a handler. A link that is skipped because of
	// that is served next time.
	for i := 0; i < len(e.hot); i++ {
		if c := e.hot[i]; c != except && c.serve(handle) {
			worked = true
		}
	}
	return worked
}

func (c *Conn) serve(handle bool) bool {
	worked := c.receive(handle)
	if c.outgoing {
		worked = c.transmit() || worked
		c.letGoIfDone()
	}
	return worked
}

// stepAside lets the goroutines that wait for mu have it.
func (e *Engine) stepAside() {
	const patience = 64
	e.mu.Unlock()
	for i := 0; e.contenders.Load() != 0; i++ {
		if i == patience || e.upkeep.oneProc() {
			runtime.Gosched() // it has parked, and may be next in line on this thread
			break
		}
		cpu.Pause()
	}
	e.lock()
}

// heat makes sure that c's link is polled.
func (e *Engine) heat(c *Conn) {
	if !c.hot && c.link != nil {
		c.link.Disarm()
		c.hot, c.activity.heardAt = true, 0
		e.hot = append(e.hot, c)
	}
}

// cool arms c's link and stops polling it, unless it has work.
func (e *Engine) cool(c *Conn) bool {
	if c.outgoing && !c.stalled && !c.onlyReaping {
		return false
	}
	c.tx.Lock()
	armed := c.link.Arm(c.stalled)
	c.activity.sentWhenArmed = c.sent.messages
	c.tx.Unlock()
	if armed {
		e.drop(c)
	}
	return armed
}

func (e *Engine) drop(c *Conn) {
	for i := len(e.hot) - 1; c.hot; i-- {
		if e.hot[i] == c {
			last := len(e.hot) - 1
			e.hot[i], e.hot[last] = e.hot[last], nil
			e.hot, c.hot = e.hot[:last], false
		}
	}
}

// sleep arms every link, and reports whether nothing is left to poll for.
func (e *Engine) sleep() bool {
	for len(e.hot) != 0 {
		if !e.cool(e.hot[len(e.hot)-1]) {
			return false
		}
	}
	return !e.busy()
}

// busy reports whether a driver would find something to do.
func (e *Engine) busy() bool {
	return len(e.hot) != 0 || e.commands.Load() != nil || e.copying.len != 0 || e.deliverable.len != 0 && !e.handling.running
}

// quiet reports whether the engine can do without a driver and without a tick.
func (e *Engine) quiet() bool { return !e.busy() && e.announced.len == 0 }

package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle/internal/cpu"
)

// This file decides who drives: blocked callers take turns, and the poller
// stands in when there is none.

const (
	// followPolls is how long a caller watches for another driver to finish its
	// work before it parks.
	followPolls    = 128
	maxFollowSkips = 512
	// A waiter that has seen this many calls come and go back to back is not
	// woken to drive between them any more.
	staleCalls = 1024
	// Calls further apart than this leave the links armed, not the tick set.
	sparseGap      = int64(500 * time.Microsecond)
	maxFreeWaiters = 256
)

// The states of a waiter that is not the driver.
const (
	following uint32 = iota
	parked
	signalled
)

// waiter is a blocked caller, or the poller.
type waiter struct {
	ready    bool  // what it waits for has happened
	expects  *Conn // where that is likely to come from
	since    uint64
	woken    bool            // it was signalled after it had parked, so it needs a processor
	runnable bool            // and it is counted in turns.runnable
	ends     <-chan struct{} // its context's Done while it is in the list
	state    atomic.Uint32
	wake     chan struct{}
	node     node[waiter]
	enrolment
}

type turns struct {
	// wanted counts those who depend on a driver: waiters in the list,
	// handlers, and Done channels.
	wanted                     int
	waiters                    list[waiter]
	signalled                  int  // waiters on their way back to mu
	runnable                   int  // of those, the ready ones that need a processor
	released                   bool // a Done channel has been closed since the last wait began
	followSkips, followBackoff int
	keptWaiting                uint64 // Engine.calls when somebody last had to wait for the tick
	leftAt                     int64
	context                    contextWatch
	free                       []*waiter
}

func (e *Engine) newWaiter() *waiter {
	t := &e.turns
	var w *waiter
	if n := len(t.free); n != 0 {
		w, t.free = t.free[n-1], t.free[:n-1]
	} else {
		w = &waiter{wake: make(chan struct{}, 1)}
	}
	w.ready, w.since = false, e.calls
	return w
}

func (e *Engine) releaseWaiter(w *waiter) {
	w.entry.remove()
	clear(w.requests)
	w.requests, w.ctx = w.requests[:0], nil
	if w.expects = nil; len(e.turns.free) < maxFreeWaiters {
		e.turns.free = append(e.turns.free, w)
	}
}

// await returns when w is ready, or with ctx's error. It releases mu meanwhile.
func (e *Engine) await(ctx context.Context, w *waiter) error {
	for {
		follow := e.driver != nil && !e.pollerDrives() && !e.handling.running
		// A waiter that has been woken will see to the polling. Left to the last of
		// many, one flush serves all that they have sent.
		if !follow && e.turns.runnable == 0 {
			e.drive(ctx, w)
		}
		if !w.ready && ctx.Err() == nil {
			e.park(ctx, w, follow && e.worthFollowing())
		}
		if w.ready {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// worthFollowing reports whether a caller should watch the driver before it
// parks. That pays only while each has a core to itself.
func (e *Engine) worthFollowing() bool {
	t := &e.turns
	if t.followSkips > 0 {
		t.followSkips--
		return false
	}
	return e.idle.eager && !e.upkeep.oneProc()
}

func (e *Engine) pollerDrives() bool { return e.driver == &e.poller.self }

// park waits until w is signalled or ctx ends.
func (e *Engine) park(ctx context.Context, w *waiter, follow bool) {
	t := &e.turns
	e.enrol(ctx, w, e.now())
	t.waiters.push(&w.node, w)
	t.wanted++
	w.state.Store(following)
	done := e.watchContext(ctx, w)
	e.mu.Unlock()

	for i := 0; follow && i < followPolls && w.state.Load() == following; i++ {
		cpu.Pause()
	}
	parks := w.state.CompareAndSwap(following, parked)
	if parks {
		if done == nil {
			<-w.wake
		} else {
			select {
			case <-w.wake:
			case <-done:
			}
		}
	}

	e.lock()
	if follow && parks {
		t.followBackoff = min(2*t.followBackoff+1, maxFollowSkips)
		t.followSkips = t.followBackoff / 2
	} else if follow {
		t.followBackoff /= 4
	}
	if w.node.listed() {
		w.node.remove()
		t.wanted--
	} else {
		t.signalled--
	}
	if w.runnable {
		t.runnable--
	}
	if len(w.wake) != 0 {
		<-w.wake
	}
	w.woken, w.runnable, w.ends = false, false, nil
}

func (e *Engine) signal(w *waiter) {
	w.node.remove()
	e.turns.wanted--
	e.turns.signalled++
	if w.woken = w.state.Swap(signalled) == parked; w.woken {
		w.wake <- struct{}{}
	}
}

// satisfy tells w that one of its requests is complete.
func (e *Engine) satisfy(w *waiter) {
	w.ready = true
	if w.node.listed() {
		e.signal(w)
	}
	if w.woken && !w.runnable {
		w.runnable = true
		e.turns.runnable++
	}
}

// yieldTo reports whether the driver w should stop for a goroutine that has been
// woken. That one waits for a processor, most likely w's own, and will see to
// the polling.
func (t *turns) yieldTo(w *waiter, worked bool) bool {
	if w.wake == nil { // the poller
		return t.signalled != 0
	}
	return t.runnable != 0 && !worked
}

// rouse gets a driver going at once if there is work and none is at it.
func (e *Engine) rouse() {
	if !e.busy() || e.driver != nil && !e.handling.running {
		return
	}
	t := &e.turns
	switch {
	case t.signalled != 0:
	case t.waiters.len != 0:
		e.signal(t.waiters.tail.value)
	default:
		e.kick()
	}
}

// handOver is called by a goroutine that leaves the engine, if others may depend
// on a driver or the tick is not set.
func (e *Engine) handOver() {
	if e.driver != nil || e.quiet() {
		return
	}
	t := &e.turns
	if !e.ticking || !e.idle.spins {
		sparse := !e.idle.spins
		if !sparse && e.opts.Poll != PollSpin {
			now := e.now()
			sparse, t.leftAt = now-t.leftAt > sparseGap, now
		}
		if sparse && e.sleep() && e.quiet() {
			return
		}
		e.setTick(true)
	}
	if t.wanted == 0 || t.signalled != 0 {
		return
	}
	since := t.keptWaiting
	if t.waiters.len != 0 {
		since = max(since, t.waiters.tail.value.since)
	}
	if e.calls-since < staleCalls {
		e.rouse()
	}
}

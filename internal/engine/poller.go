package engine

import (
	"context"
	"fmt"
	"runtime"
	"time"
)

// tickInterval is how soon the poller takes over from callers that have left
// links hot. It looks in by itself so that back-to-back calls wake nobody.
const tickInterval = time.Millisecond

// poller is the goroutine that drives when no caller does.
type poller struct {
	self    waiter
	kicks   chan struct{}
	tick    *time.Timer
	exited  chan struct{}
	stopped bool
	pinned  bool // to its thread, for the length of a spin
}

func (e *Engine) startPoller() error {
	p := &e.poller
	p.kicks, p.exited = make(chan struct{}, 1), make(chan struct{})
	p.tick = time.NewTimer(tickInterval)
	p.tick.Stop()
	started := make(chan error, 1)
	go e.runPoller(started)
	return <-started
}

func (e *Engine) kick() {
	select {
	case e.poller.kicks <- struct{}{}:
	default:
	}
}

// setTick starts or stops the tick. One that is already on its way may still
// come, which does no harm.
func (e *Engine) setTick(on bool) {
	if on == e.ticking {
		return
	}
	if e.ticking = on; on {
		e.poller.tick.Reset(tickInterval)
	} else {
		e.poller.tick.Stop()
	}
}

func (e *Engine) runPoller(started chan<- error) {
	p := &e.poller
	var err error
	if len(e.opts.CPUs) != 0 {
		// It is never unlocked, so the thread ends with the goroutine and no
		// other inherits the affinity.
		runtime.LockOSThread()
		if err = setAffinity(e.opts.CPUs); err != nil {
			err = fmt.Errorf("spindle: pin the poller to CPUs %v: %w: check SPINDLE_CPUS", e.opts.CPUs, err)
		}
	}
	if started != nil {
		if started <- err; err != nil {
			return
		}
	}

	stopped := false
	defer func() {
		if stopped {
			p.tick.Stop()
			close(p.exited)
		} else { // a handler has ended this goroutine
			p.pinned = false
			go e.runPoller(nil)
		}
	}()
	for beats := uint64(0); !stopped; {
		ticked := false
		select {
		case <-p.kicks:
		case <-p.tick.C:
			if now := e.upkeep.beats.Load(); now != beats {
				beats = now
				p.tick.Reset(tickInterval)
				continue
			}
			ticked = true
		}
		stopped = e.standIn(ticked)
		beats = e.upkeep.beats.Load()
	}
}

// standIn drives unless a caller does, and reports whether the engine is closed.
func (e *Engine) standIn(ticked bool) (stopped bool) {
	p := &e.poller
	e.lock()
	if ticked {
		e.ticking = false
	}
	if e.driver == nil && !p.stopped {
		runs, wanted := e.handling.runs, e.turns.wanted
		e.drive(context.Background(), &p.self)
		// A tick alone proves nothing: the caller may only have lost its core, and
		// waking the poller after each call makes that likelier.
		if ticked && (e.handling.runs != runs || e.turns.wanted < wanted) {
			e.turns.keptWaiting = e.calls
		}
		if p.pinned {
			p.pinned = false
			runtime.UnlockOSThread()
		}
	}
	e.setTick(!e.quiet())
	stopped = p.stopped
	e.mu.Unlock()
	return stopped
}

// pin keeps the poller on its thread while it spins. It lets go before it
// sleeps, because waking a locked goroutine takes two threads instead of one.
// With one processor it has to give way too often for that to pay.
func (p *poller) pin(oneProc bool) {
	if !p.pinned && !oneProc {
		p.pinned = true
		runtime.LockOSThread()
	}
}

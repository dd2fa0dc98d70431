package engine

import (
	"bytes"
	"runtime"
	"time"
)

// The watchdog reports a handler that has run for this many checks in a row.
// It looks from outside, so that running a handler reads no clock.
const (
	watchdogInterval = 100 * time.Millisecond
	slowChecks       = 10
	maxStackBytes    = 16 << 20
)

// watchdog runs only while handlers do.
type watchdog struct {
	set    bool
	timer  *time.Timer
	runs   uint64 // at the last check
	checks int
}

func (e *Engine) startWatchdog() {
	w := &e.handling.watchdog
	w.set = true
	if w.timer == nil {
		w.timer = time.AfterFunc(watchdogInterval, e.checkHandler)
	} else {
		w.timer.Reset(watchdogInterval)
	}
}

func (e *Engine) stopWatchdog() {
	if w := &e.handling.watchdog; w.timer != nil {
		w.timer.Stop()
	}
}

func (e *Engine) checkHandler() {
	e.lock()
	w := &e.handling.watchdog
	slow := false
	if w.runs != e.handling.runs {
		w.runs, w.checks = e.handling.runs, 0
	} else if e.handling.running {
		w.checks++
		slow = w.checks == slowChecks
		e.rouse() // a caller that waits behind it can poll for itself
	}
	if w.set = e.handling.running && !e.poller.stopped; w.set {
		w.timer.Reset(watchdogInterval)
	}
	e.mu.Unlock()
	if slow {
		e.opts.Logger.Warn().Bytes("stack", handlerStacks()).Msg("a handler has run for over a second; handlers must not block")
	}
}

// handlerStacks returns the stacks of the goroutines that are in a handler.
func handlerStacks() []byte {
	all := make([]byte, 64<<10)
	n := runtime.Stack(all, true)
	for ; n == len(all) && n < maxStackBytes; n = runtime.Stack(all, true) {
		all = make([]byte, 4*n)
	}
	var found [][]byte
	for stack := range bytes.SplitSeq(all[:n], []byte("\n\n")) {
		if bytes.Contains(stack, []byte("engine.(*Lane).runHandlers")) {
			found = append(found, stack)
		}
	}
	return bytes.Join(found, []byte("\n\n"))
}

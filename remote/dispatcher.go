package remote

import (
	"sync"
	"time"
)

const (
	// dispatcherLinger is the time between two looks at whether a resident
	// goroutine has had work. It leaves within two of them.
	dispatcherLinger = 50 * time.Millisecond
	// dispatcherThroughput is that of Proto.Actor's default dispatcher.
	dispatcherThroughput = 300
)

// Dispatcher runs actors on a resident goroutine, where Proto.Actor's default
// starts a new one, and grows its stack, whenever a mailbox wakes. Give it to
// [actor.WithDispatcher].
//
// Actors may share one and may block: while the resident is busy, others get a
// goroutine of their own. The resident leaves after a tenth of a second without
// work, so there is nothing to close.
type Dispatcher struct {
	mu    sync.Mutex
	state residence
	work  chan func() // the resident's; only a waiting one is sent any, so one fits
	used  bool        // since the last look at whether the resident is idle
}

type residence uint8

const (
	away residence = iota
	waiting
	working
)

// NewDispatcher returns a dispatcher. It has no goroutine until it has work.
func NewDispatcher() *Dispatcher { return &Dispatcher{} }

// Throughput is the number of messages after which an actor yields the processor.
func (*Dispatcher) Throughput() int { return dispatcherThroughput }

// Schedule runs f on another goroutine, and never blocks.
func (d *Dispatcher) Schedule(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch d.state {
	case working:
		go f()
		return
	case away:
		d.work = make(chan func(), 1)
		go d.reside(d.work)
		time.AfterFunc(dispatcherLinger, d.dismissIfIdle)
	}
	d.state, d.used = working, true
	d.work <- f
}

// reside waits on its channel alone: a select with a timer would put that into
// the scheduler's heap, and take it out again, for each message.
func (d *Dispatcher) reside(work <-chan func()) {
	for f := range work {
		f()
		d.mu.Lock()
		d.state = waiting
		d.mu.Unlock()
	}
}

func (d *Dispatcher) dismissIfIdle() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.state == waiting && !d.used {
		d.state = away
		close(d.work)
		return
	}
	d.used = false
	time.AfterFunc(dispatcherLinger, d.dismissIfIdle)
}

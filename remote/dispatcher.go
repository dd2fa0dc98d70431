package remote

import (
	"sync"
	"time"
)

const (
	// dispatcherLinger is how long a resident goroutine stays without work, at
	// least; it leaves before twice that.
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
	work chan func() // holds one at most: only a waiting resident is sent any

	mu    sync.Mutex
	state residence
}

type residence uint8

const (
	away residence = iota
	waiting
	working
)

// NewDispatcher returns a dispatcher. It has no goroutine until it has work.
func NewDispatcher() *Dispatcher { return &Dispatcher{work: make(chan func(), 1)} }

// Throughput is the number of messages after which an actor yields the processor.
func (*Dispatcher) Throughput() int { return dispatcherThroughput }

// Schedule runs f on another goroutine, and never blocks.
func (d *Dispatcher) Schedule(f func()) {
	d.mu.Lock()
	was := d.state
	d.state = working
	d.mu.Unlock()
	switch was {
	case away:
		go d.reside(f)
	case waiting:
		d.work <- f
	case working:
		go f()
	}
}

func (d *Dispatcher) reside(f func()) {
	// A ticker, since a timer would have to be reset for each message.
	tick := time.NewTicker(dispatcherLinger)
	defer tick.Stop()
	for f != nil {
		f()
		d.mu.Lock()
		d.state = waiting
		d.mu.Unlock()
		f = d.next(tick.C)
	}
}

// next returns the next work, or nil once two ticks have passed without any.
func (d *Dispatcher) next(tick <-chan time.Time) func() {
	for range 2 {
		select {
		case f := <-d.work:
			return f
		case <-tick:
		}
	}
	d.mu.Lock()
	leaves := d.state == waiting
	if leaves {
		d.state = away
	}
	d.mu.Unlock()
	if leaves {
		return nil
	}
	return <-d.work
}

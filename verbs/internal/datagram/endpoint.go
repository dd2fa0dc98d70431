package datagram

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// endpoint is a port and its links.
type endpoint struct {
	port    Port
	limits  Limits
	born    time.Time
	deliver func([]byte) // e.dispatch, made once
	// polled says that an engine has called Recv since the last Arm or tick.
	polled atomic.Bool

	mu      sync.Mutex
	err     error
	links   map[uint64]*link
	vacant  sync.Cond // links has become empty
	work    []*link   // to be served before mu is released
	pool    pool
	crowd   crowd
	scratch [headerSize]byte
	queued  bool          // the port needs a Push
	jammed  bool          // the port has refused a datagram in this round of serve
	batchAt time.Duration // when the datagrams being delivered were found

	background
}

func newEndpoint(port Port) *endpoint {
	limits := port.Limits()
	e := &endpoint{
		port: port, limits: limits, born: time.Now(), links: map[uint64]*link{},
		pool: newPool(limits.MTU), crowd: crowd{depth: limits.Depth},
	}
	e.deliver, e.vacant.L = e.dispatch, &e.mu
	e.start()
	return e
}

// now is never 0, which stands for no deadline.
func (e *endpoint) now() time.Duration { return time.Since(e.born) + 1 }

func (e *endpoint) enlist(l *link) {
	if !l.enlisted {
		l.enlisted = true
		e.work = append(e.work, l)
	}
}

func (e *endpoint) unlock() {
	e.serve()
	e.mu.Unlock()
}

// serve serves the links that have been enlisted. Those for which the port has no
// room stay so, in their order, and the timer sees to it that they get a turn.
func (e *endpoint) serve() {
	if len(e.work) == 0 && !e.queued {
		return
	}
	now := e.now()
	stalled := e.work[:0]
	e.jammed = false
	for _, l := range e.work {
		if l.enlisted = !l.serve(now); l.enlisted {
			stalled = append(stalled, l)
		}
	}
	clear(e.work[len(stalled):])
	if e.work = stalled; len(stalled) != 0 {
		e.wakeBy(now + tick)
	}
	if e.queued {
		e.queued = false
		if err := e.port.Push(); err != nil {
			e.fail(err)
			e.serve()
		}
	}
}

// drain takes in what has arrived, and reports whether that was all. It stops
// after a queue's worth, so that a flood cannot keep the lock for ever.
func (e *endpoint) drain() bool {
	for first := e.arrivals; e.err == nil; {
		e.batchAt = 0
		more, err := e.port.Receive(e.deliver)
		if err != nil {
			e.fail(err)
		}
		if !more {
			break
		}
		if e.serve(); e.arrivals-first >= uint64(e.limits.Depth) {
			return false
		}
	}
	return true
}

func (e *endpoint) dispatch(datagram []byte) {
	e.arrivals++
	h, ok := parseHeader(datagram)
	if !ok {
		return
	}
	if l := e.links[h.link]; l != nil && l.route != nil {
		if e.batchAt == 0 {
			e.batchAt = e.now()
		}
		l.accept(&h, datagram[headerSize:], e.batchAt)
		e.enlist(l)
	}
}

// fail breaks every link, because the port is of no more use.
func (e *endpoint) fail(err error) {
	if e.err != nil {
		return
	}
	e.err = fmt.Errorf("the datagram port failed: %w", err)
	for _, l := range e.links {
		if l.err == nil {
			l.fail(e.err)
		}
	}
}

// schedule has the timer look at l by its earliest deadline.
func (e *endpoint) schedule(l *link) {
	due := l.in.due
	if due == 0 || l.out.due != 0 && l.out.due < due {
		due = l.out.due
	}
	if due == 0 {
		return
	}
	if !l.timed {
		l.timed = true
		e.timed = append(e.timed, l)
	}
	e.wakeBy(due)
}

// expire acts on the deadlines that have passed.
func (e *endpoint) expire(now time.Duration) {
	e.timed = slices.DeleteFunc(e.timed, func(l *link) bool {
		if l.in.due != 0 && l.in.due <= now {
			l.in.ackNow, l.in.due = true, 0
			e.enlist(l)
		}
		if l.out.due != 0 && l.out.due <= now {
			l.timeOut()
			e.enlist(l)
		}
		l.timed = l.in.due != 0 || l.out.due != 0
		e.schedule(l)
		return !l.timed
	})
}

// state reports whether the port works, and whether any link is left on it.
func (e *endpoint) state() (works, used bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err == nil, len(e.links) != 0
}

// close waits for the links, which have been closed, to finish lingering.
func (e *endpoint) close() error {
	e.mu.Lock()
	for len(e.links) != 0 {
		e.vacant.Wait()
	}
	e.mu.Unlock()
	e.stop()
	return e.port.Close()
}

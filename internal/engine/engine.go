// Package engine is a node's data plane: it moves messages between callers and
// links, and matches them on the way.
//
// Two kinds of lock guard it. Engine.mu guards everything unless a field says
// otherwise, the receiving half of every link included. Conn.tx guards the
// sending half of one link, and is all that an eager send takes. Who needs both
// takes mu first. A goroutine that polls keeps mu while it spins and steps
// aside when another asks for it, so neither path pays for more than one lock.
// No user code runs under either, and nothing blocks but one short copy in
// serveOnDevice.
//
// One goroutine at a time is the driver, which polls the hot links: a blocked
// caller if there is one, else the poller. Whenever mu is free, at least one of
// these holds, so work is never stranded: there is a driver; the poller's tick
// is set; or every link is armed and no chore is left.
package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/matching"
)

// Options are an engine's settings. Sizes are in bytes.
type Options struct {
	Poll PollMode
	// CPUs, if any, are where the poller is pinned.
	CPUs []int
	// ConnBudget and NodeBudget bound unmatched messages.
	ConnBudget, NodeBudget int
	// MaxAlloc bounds a message that the engine allocates for.
	MaxAlloc int
	// ReplyQueue bounds the copies that wait to be sent in one lane.
	ReplyQueue int
	// LoanBudget bounds the shared buffers of one connection's loans.
	LoanBudget int
	Logger     zerolog.Logger
}

// Engine moves the messages of one node.
type Engine struct {
	mu         sync.Mutex
	contenders atomic.Int32         // goroutines that wait for mu
	commands   atomic.Pointer[Conn] // lock-free; see commands.go

	driver  *waiter
	hot     []*Conn // the connections whose links are polled
	polls   int     // since the last beat
	calls   uint64  // blocking calls so far
	ticking bool
	// observed says that events are wanted; watched is the same, for reading without mu.
	observed, observesIncoming bool
	idle                       idlePolicy
	turns                      turns

	announced   list[inbound] // unmatched and not yet due to be pulled, oldest first
	deliverable list[Lane]    // may have messages for handlers
	hungry      list[Lane]    // wait for budget
	budget      budget
	freed       int // bytes since the hungry were last fed

	windows  map[windowKey]*Window
	retiring sync.WaitGroup // goroutines that give up views and windows
	copying  list[Request]  // receives of loaned messages
	copiers  map[device.Driver]*copier

	watched   atomic.Bool
	recording recording
	census    census

	handling handling
	upkeep   upkeep
	poller   poller
	watcher  watcher

	conns        map[matching.Source]*Conn // until drained
	lastSource   matching.Source
	spaces       map[string]*Space
	closedSpaces fifo[*Space] // those that are still remembered
	refusal      error        // why node-wide receives fail

	opts  Options
	epoch time.Time
}

var errNodeClosed = fmt.Errorf("%w: the node is closed", errs.ErrClosed)

// New starts an engine.
func New(o Options) (*Engine, error) {
	e := &Engine{
		opts:    o,
		epoch:   time.Now(),
		budget:  newBudget(o.NodeBudget),
		idle:    newIdlePolicy(o.Poll),
		conns:   map[matching.Source]*Conn{},
		spaces:  map[string]*Space{},
		windows: map[windowKey]*Window{},
		copiers: map[device.Driver]*copier{},
	}
	e.space("").opened = true
	e.upkeep.countProcs()
	if err := e.startPoller(); err != nil {
		return nil, err
	}
	return e, nil
}

// now returns nanoseconds on a monotonic clock.
func (e *Engine) now() int64 { return int64(time.Since(e.epoch)) }

func (e *Engine) lock() {
	if !e.mu.TryLock() {
		e.contend()
	}
}

func (e *Engine) contend() {
	e.contenders.Add(1)
	e.mu.Lock()
	e.contenders.Add(-1)
}

// unlock ends a call that may have left work behind.
func (e *Engine) unlock() {
	if !e.ticking || e.turns.wanted != 0 {
		e.handOver()
	}
	e.mu.Unlock()
}

// Owners returns those of the connections that have not ended.
func (e *Engine) Owners() []Owner {
	e.lock()
	defer e.mu.Unlock()
	var owners []Owner
	for _, c := range e.conns {
		if !c.ended {
			owners = append(owners, c.owner)
		}
	}
	return owners
}

// Refuse is the first step of closing a node: node-wide receives fail, now and
// from now on, and handlers get no more messages.
func (e *Engine) Refuse() {
	e.lock()
	defer e.unlock()
	e.refusal = errNodeClosed
	for _, s := range e.spaces {
		s.failReceives(matching.AnySource, errNodeClosed)
		e.turns.wanted -= len(s.handlers)
		s.handlers = nil
	}
}

// Close is the last step, after every link is closed. It drops unread messages,
// closes the windows, and waits for the engine's goroutines until ctx ends.
func (e *Engine) Close(ctx context.Context) error {
	e.Refuse()
	e.lock()
	for _, c := range e.conns {
		c.abort(errNodeClosed)
	}
	for e.copying.len != 0 {
		e.copyOn()
	}
	windows := slices.Collect(maps.Values(e.windows))
	set := e.watcher.set
	e.watcher.set = nil
	e.stopWatchdog()
	e.turns.context.forget()
	inHandler := e.handling.running
	e.poller.stopped = true
	e.poller.self.ready = true
	e.mu.Unlock()

	e.kick()
	if set != nil {
		set.Close()
	}
	failures := make([]error, len(windows))
	for i, w := range windows { // at once, since each may wait for a peer
		e.retiring.Go(func() { failures[i] = w.Close() })
	}
	e.retiring.Wait()
	e.stopCopiers()
	var giveUp <-chan struct{}
	if inHandler {
		giveUp = ctx.Done()
	}
	select {
	case <-e.poller.exited:
		return errors.Join(failures...)
	case <-giveUp:
		return fmt.Errorf("spindle: close: a handler has not returned: %w", ctx.Err())
	}
}

package stream

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// gate lets the calls of one direction in, and gets a blocked one out again. They
// all block under one context, which is replaced only after it has been
// cancelled, so a call costs neither a timer nor an allocation.
type gate struct {
	current atomic.Pointer[passage] // set under mu, and only while calls may pass

	mu       sync.Mutex
	shutErr  error
	expired  bool
	deadline time.Time // zero unless one is pending
	timer    *time.Timer
	firesAt  time.Time // zero unless the timer is set
}

type passage struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// enter returns the context to block under. A call that finds it cancelled enters
// again to learn why.
func (g *gate) enter() (context.Context, error) {
	if p := g.current.Load(); p != nil {
		return p.ctx, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.shutErr != nil:
		return nil, g.shutErr
	case g.expired:
		return nil, os.ErrDeadlineExceeded
	}
	ctx, cancel := context.WithCancel(context.Background())
	g.current.Store(&passage{ctx, cancel})
	return ctx, nil
}

// interrupt makes a blocked call enter again.
func (g *gate) interrupt() {
	if p := g.current.Swap(nil); p != nil {
		p.cancel()
	}
}

// shut fails all calls from now on. The first reason stays.
func (g *gate) shut(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shutErr == nil {
		g.shutErr = err
	}
	if g.timer != nil {
		g.timer.Stop()
	}
	g.interrupt()
}

func (g *gate) setDeadline(t time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expired, g.deadline = false, time.Time{}
	if !t.IsZero() && g.shutErr == nil {
		now := time.Now()
		g.deadline = now.Add(t.Sub(now)) // on the monotonic clock, even if t is not
		g.watch(now)
	}
}

// watch leaves alone a timer that fires early enough, since most deadlines are
// moved on long before they pass.
func (g *gate) watch(now time.Time) {
	switch left := g.deadline.Sub(now); {
	case left <= 0:
		g.expired, g.deadline = true, time.Time{}
		g.interrupt()
	case g.timer == nil:
		g.timer, g.firesAt = time.AfterFunc(left, g.fire), g.deadline
	case g.firesAt.IsZero() || g.deadline.Before(g.firesAt):
		g.firesAt = g.deadline
		g.timer.Reset(left)
	}
}

func (g *gate) fire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.firesAt = time.Time{}
	if !g.deadline.IsZero() && g.shutErr == nil {
		g.watch(time.Now())
	}
}

package inspect

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/event"
)

// maxQueued is how many events may wait for their callbacks.
const maxQueued = 1 << 16

// Hook is an active one. Its fields do not change, so a changed hook is another.
type Hook struct {
	Kind event.Kind
	// Conn, unless it is nil, and Spaces, unless that is, limit it.
	Conn    *engine.Conn
	Spaces  []*engine.Space
	Call    func(Delivery)
	Dropped *atomic.Uint64
}

// Delivery is an event on its way to a hook.
type Delivery struct {
	event.Event
	Conn *engine.Conn
	In   *engine.Space
	hook *Hook
}

// hooks runs callbacks on a goroutine of their own: in the engine they could neither wait
// nor call it.
type hooks struct {
	node   *Node
	active []*Hook // under Node.mu

	mu           sync.Mutex
	queue        []Delivery
	queued, done uint64
	running      chan struct{} // nil unless a goroutine empties the queue; closed at its end
	closed       bool          // no further event is queued
	progress     chan struct{} // closed when done rises, if somebody waits
}

// Swap replaces one active hook by another, without a gap. Either may be nil.
func (n *Node) Swap(old, next *Hook) {
	n.rewire(func() {
		hs := &n.hooks
		i := slices.Index(hs.active, old)
		switch {
		case i >= 0 && next != nil:
			hs.active[i] = next
		case i >= 0:
			hs.active = slices.Delete(hs.active, i, i+1)
		case next != nil:
			hs.active = append(hs.active, next)
		}
	})
}

// recorder is nil while no hook is active.
func (hs *hooks) recorder() engine.Recorder {
	if len(hs.active) == 0 {
		return nil
	}
	var byKind [event.Custom + 1][]*Hook
	for _, h := range hs.active {
		byKind[h.Kind] = append(byKind[h.Kind], h)
	}
	return func(ev *event.Event, c *engine.Conn, s *engine.Space) {
		if ev.Kind > event.Custom {
			return
		}
		for _, h := range byKind[ev.Kind] {
			if (h.Conn == nil || h.Conn == c) && (h.Spaces == nil || slices.Contains(h.Spaces, s)) {
				hs.enqueue(Delivery{Event: *ev, Conn: c, In: s, hook: h})
			}
		}
	}
}

func (hs *hooks) enqueue(d Delivery) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.closed {
		return
	}
	if hs.queued-hs.done >= maxQueued {
		d.hook.Dropped.Add(1)
		return
	}
	hs.queue = append(hs.queue, d)
	if hs.queued++; hs.running == nil {
		hs.running = make(chan struct{})
		go hs.deliver(nil)
	}
}

// deliver finishes a batch, and goes on until the queue has been empty for a moment.
func (hs *hooks) deliver(batch []Delivery) {
	// Starting a goroutine for each event would cost more than the event.
	const linger = 200 * time.Microsecond
	next, ended := 0, false
	defer func() {
		if ended {
			return
		}
		log := hs.node.Logger.Error().Bytes("stack", debug.Stack())
		if r := recover(); r != nil {
			log = log.Str("panic", fmt.Sprint(r))
		}
		log.Msg("a hook's callback has not returned; its event is dropped")
		hs.finished(next)
		go hs.deliver(batch[next:])
	}()
	for idle := false; ; {
		for next < len(batch) {
			next++
			batch[next-1].hook.Call(batch[next-1])
		}
		hs.finished(next)
		clear(batch)
		hs.mu.Lock()
		batch, hs.queue, next = hs.queue, batch[:0], 0
		if ended = (idle || hs.closed) && len(batch) == 0; ended {
			close(hs.running)
			hs.running, hs.queue = nil, nil
		}
		hs.mu.Unlock()
		if ended {
			return
		}
		if idle = len(batch) == 0; idle {
			time.Sleep(linger)
		}
	}
}

func (hs *hooks) finished(n int) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.done += uint64(n); hs.progress != nil {
		close(hs.progress)
		hs.progress = nil
	}
}

// FlushHooks waits until the callbacks of all earlier events have returned.
func (n *Node) FlushHooks(ctx context.Context) error {
	hs := &n.hooks
	hs.mu.Lock()
	for target := hs.queued; hs.done < target; hs.mu.Lock() {
		if hs.progress == nil {
			hs.progress = make(chan struct{})
		}
		progress := hs.progress
		hs.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	hs.mu.Unlock()
	return nil
}

// close waits for the goroutine, not only for the callbacks: none may outlive the node.
func (hs *hooks) close(ctx context.Context) error {
	hs.mu.Lock()
	running := hs.running
	hs.closed = true
	hs.mu.Unlock()
	if running == nil {
		return nil
	}
	if err := hs.node.awaitEnd(ctx, running); err != nil {
		return fmt.Errorf("spindle: close: a hook's callback has not returned: %w", err)
	}
	return nil
}

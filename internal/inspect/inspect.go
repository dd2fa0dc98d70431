// Package inspect is what lets tools look into any program: it hands the engine's events
// to hooks, counters and the trace writer, and answers for snapshots.
//
// The engine has a recorder only while one of those wants events. Node.mu is taken before
// the engine's lock, and a sink's own lock after it.
package inspect

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/settings"
	"github.com/spindle-go/spindle/snapshot"
)

// Options describe the node.
type Options struct {
	Engine   *engine.Engine
	Settings *settings.Values
	Logger   zerolog.Logger
	// ID is the node's.
	ID string
	// Transport names the plugin that carries a connection, and says whether that is suspended.
	Transport func(*engine.Conn) (plugin string, suspended bool)
}

// Node observes one node.
type Node struct {
	Options
	// world has the labels of the first group that the node has become a member of.
	world atomic.Pointer[event.Labels]
	hooks hooks

	profiler profiler
	traceDir string // absolute; empty without a trace

	mu    sync.Mutex
	sinks []event.Sink

	closers []func(context.Context) error // added while Open runs
	closing sync.Once
	hurry   context.CancelCauseFunc // ends the closers' context
	closed  chan struct{}
	failure error // set before closed is closed
}

// Open starts what the settings ask for.
func Open(o Options) (*Node, error) {
	n := &Node{Options: o}
	n.hooks.node = n
	n.closers = append(n.closers, n.hooks.close)
	for _, start := range []func() error{
		n.startTrace,
		n.openProfile, // after all that can fail, or closing would replace a profile by an empty one
		n.startSocket,
	} {
		if err := start(); err != nil {
			return nil, errors.Join(err, n.Close(context.Background()))
		}
	}
	return n, nil
}

// Close is called when the engine has stopped. It writes what is left to write. The first
// caller does that, and the context of any cuts it short.
func (n *Node) Close(ctx context.Context) error {
	// Nothing waits inside Do: its mutex heeds no context, and stops a synctest bubble's clock.
	var patience context.Context
	n.closing.Do(func() {
		patience, n.hurry = context.WithCancelCause(ctx)
		n.closed = make(chan struct{})
	})
	if patience != nil {
		for _, closer := range slices.Backward(n.closers) {
			n.failure = errors.Join(n.failure, closer(patience))
		}
		close(n.closed)
	}
	select {
	case <-n.closed:
	case <-ctx.Done():
	}
	n.hurry(ctx.Err())
	<-n.closed
	return n.failure
}

// closeGrace is how long a closer still waits when its time is up.
const closeGrace = 250 * time.Millisecond

// awaitEnd is how a closer waits for its goroutine.
func (n *Node) awaitEnd(ctx context.Context, ended <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, n.Settings.CloseTimeout)
	defer cancel()
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-ended:
		return nil
	case <-time.After(closeGrace):
		return context.Cause(ctx)
	}
}

// attach gives s all events from now on, and detach stops that. Both are idempotent.
func (n *Node) attach(s event.Sink) {
	n.rewire(func() {
		if !slices.Contains(n.sinks, s) {
			n.sinks = append(n.sinks, s)
		}
	})
}

func (n *Node) detach(s event.Sink) {
	n.rewire(func() { n.sinks = slices.DeleteFunc(n.sinks, func(other event.Sink) bool { return other == s }) })
}

// rewire makes a change to the sinks or the hooks, and gives the engine a recorder for them.
func (n *Node) rewire(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	sinks, hooks := slices.Clone(n.sinks), n.hooks.recorder()
	var wants event.Set
	for _, sink := range sinks {
		wants |= sink.Wants()
	}
	for _, h := range n.hooks.active {
		wants |= event.Incoming | event.SetOf(h.Kind)
	}
	n.Engine.SetRecorder(wants, func(ev *event.Event, c *engine.Conn, s *engine.Space) {
		for _, sink := range sinks {
			sink.Record(ev)
		}
		if hooks != nil {
			hooks(ev, c, s)
		}
	})
}

// Label says what a space is for.
func (n *Node) Label(s *engine.Space, l *event.Labels) {
	s.Info().SetLabels(l)
	if l.Group != "" && l.Group == l.World && l.Rank >= 0 {
		n.world.CompareAndSwap(nil, l)
	}
	s.Emit(nil, event.Event{Kind: event.Labelled})
}

// World returns the labels of the node's first group, or ones without a rank.
func (n *Node) World() *event.Labels {
	if l := n.world.Load(); l != nil {
		return l
	}
	return &event.Labels{Rank: snapshot.NoRank}
}

package actors

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
)

// maxEventBacklog is how many events may wait for a stuck subscriber. Past it,
// new connections go unannounced, from start to end, so events stay in pairs.
const maxEventBacklog = 1 << 16

// EventKind says what happened to a connection.
type EventKind uint8

// A connection has one Connected, and then one Closed or Lost.
const (
	Connected EventKind = iota
	Closed
	Lost
)

// Event is a change in a connection's state.
type Event struct {
	Kind EventKind
	Conn *Conn
	// Err is why the connection was lost.
	Err error
}

// events is the actor that runs subscribers, so that no other waits for them.
type events struct {
	node    *Node
	mailbox mailbox
	backlog atomic.Int64
	behind  atomic.Bool // the last Connected was dropped

	mu          sync.Mutex
	subscribers []*subscriber // replaced, never changed in place
}

type subscriber struct {
	receive func(Event)
	gone    atomic.Bool
}

// Subscribe calls f with each later event, one at a time and in order.
func (n *Node) Subscribe(f func(Event)) (unsubscribe func()) {
	e, s := &n.events, &subscriber{receive: f}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.subscribers = append(slices.Clone(e.subscribers), s)
	return func() {
		s.gone.Store(true)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.subscribers = slices.DeleteFunc(slices.Clone(e.subscribers), func(t *subscriber) bool { return t == s })
	}
}

// announce publishes c's Connected, and reports whether it did.
func (e *events) announce(c *Conn) bool {
	full := e.backlog.Load() >= maxEventBacklog
	if wasFull := e.behind.Swap(full); full && !wasFull {
		e.node.log.Warn().Int("waiting", maxEventBacklog).Msg("an event subscriber is stuck: new connections have no events")
	}
	if !full {
		e.publish(Event{Kind: Connected, Conn: c})
	}
	return !full
}

func (e *events) publish(event Event) {
	e.backlog.Add(1)
	e.mailbox.tell(event)
}

// Receive keeps one subscriber's panic from the others.
func (e *events) Receive(ctx actor.Context) {
	event, ok := ctx.Message().(Event)
	if !ok {
		return
	}
	e.backlog.Add(-1)
	deliver := func(f func(Event)) {
		_ = guard(e.node.log, "an event subscriber", func() error { // guard logs it
			f(event)
			return nil
		})
	}
	e.mu.Lock()
	subscribers := e.subscribers
	e.mu.Unlock()
	for _, s := range subscribers {
		if !s.gone.Load() {
			deliver(s.receive)
		}
	}
	deliver(e.node.opts.Publish)
}

package actors

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/secure"
	"github.com/spindle-go/spindle/internal/settings"
)

// abortGrace is how long a Shutdown whose context has ended waits for what it
// aborted to be released. Only stuck code of a user or plugin uses it up.
const abortGrace = 500 * time.Millisecond

// Options configures a Node.
type Options struct {
	Settings *settings.Values
	// Engine becomes the node's to close.
	Engine *engine.Engine
	Logger zerolog.Logger
	// Insecure allows listening beyond loopback.
	Insecure bool
	// Security is nil without a key or certificates.
	Security *secure.Config
	// System is the user's, or nil for one of the node's own.
	System *actor.ActorSystem
	// Publish gets each event after the node's subscribers have.
	Publish func(Event)
}

// Node is the handle on a node actor, which the first Listen or Dial spawns.
type Node struct {
	opts     Options
	log      *zerolog.Logger
	id       string
	system   func() *actor.ActorSystem
	plugins  []*plugin // in the order of Settings.Plugins
	events   events
	registry registry
	timers   sync.Mutex
	conns    atomic.Int64  // counted against MaxConns
	serials  atomic.Uint64 // of all that it has ever had
	// listening has each listener under the ways to write its address. It only
	// serves to explain why an address is in use.
	listening sync.Map

	// life ends when the node begins to close, and with it every handshake.
	life    context.Context
	endLife context.CancelCauseFunc
	// patience ends when the context of any Shutdown does.
	patience    context.Context
	endPatience context.CancelFunc

	mu      sync.Mutex // orders the spawning of the actor with the end of life
	spawned bool
	mailbox mailbox

	// The node actor writes these two, then closes linksClosed and, last, stopped.
	connErrs    []error
	cutShort    bool
	linksClosed chan struct{}
	stopped     chan struct{}

	// finish writes stuck, then closes done.
	stuck error
	done  chan struct{}
}

// NewNode starts nothing and opens no plugin.
func NewNode(opts Options) *Node {
	n := &Node{
		opts:        opts,
		id:          rand.Text(),
		linksClosed: make(chan struct{}),
		stopped:     make(chan struct{}),
		done:        make(chan struct{}),
	}
	n.log = &n.opts.Logger
	n.system = sync.OnceValue(n.newSystem)
	n.life, n.endLife = context.WithCancelCause(context.Background())
	n.patience, n.endPatience = context.WithCancel(context.Background())
	n.events.node = n
	for _, p := range opts.Settings.Plugins {
		n.plugins = append(n.plugins, &plugin{node: n, settings: p, opened: make(chan struct{})})
	}
	return n
}

// Life ends when the node begins to close.
func (n *Node) Life() context.Context { return n.life }

// spawn makes a the actor of c, under the node actor. If the node is closing it
// returns false, and a never runs.
func (n *Node) spawn(c child, a actor.Actor) bool {
	if !n.start() {
		return false
	}
	reply := make(chan bool, 1)
	n.mailbox.tell(adopt{props: c.box().props(a, *n.log), child: c, reply: reply})
	select {
	case ok := <-reply:
		return ok
	case <-n.linksClosed:
		return len(reply) > 0 && <-reply
	}
}

func (n *Node) start() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.life.Err() != nil {
		return false
	}
	if !n.spawned {
		props := n.mailbox.props(newNodeActor(n), *n.log).Configure(actor.WithGuardian(stopOnFailure{}))
		n.system().Root.SpawnPrefix(props, "spindle")
		n.spawned = true
	}
	return true
}

// beforeStart calls f, and keeps the node actor from being spawned meanwhile.
func (n *Node) beforeStart(f func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.life.Err() != nil:
		return errNodeClosed
	case n.spawned:
		return errs.ErrStarted
	}
	return f()
}

// inTurn runs a timer's call on the engine. All timers fire together, and
// thousands of them at the engine's lock would keep messages from it.
func (n *Node) inTurn(f func()) {
	n.timers.Lock()
	defer n.timers.Unlock()
	f()
}

// takeSlot counts a connection against MaxConns.
func (n *Node) takeSlot() error {
	for limit := int64(n.opts.Settings.MaxConns); ; {
		count := n.conns.Load()
		if count >= limit {
			return fmt.Errorf("node %q is at its limit of %d connections: raise SPINDLE_MAX_CONNS there", n.opts.Settings.Name, limit)
		}
		if n.conns.CompareAndSwap(count, count+1) {
			return nil
		}
	}
}

// Shutdown closes the listeners, connections, plugins and engine. When ctx ends
// first, it aborts the connections and returns ctx's error.
func (n *Node) Shutdown(ctx context.Context) error {
	n.beginClose()
	select {
	case <-n.done:
	case <-ctx.Done():
		n.endPatience()
		if !awaitBriefly(n.done) || n.cutShort || n.stuck != nil {
			return ctx.Err()
		}
	}
	return errors.Join(errors.Join(n.connErrs...), n.stuck)
}

func (n *Node) beginClose() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.life.Err() == nil {
		n.endLife(errNodeClosed)
		n.opts.Engine.Refuse()
		go n.finish(n.spawned)
	}
}

// finish runs apart from the callers of Shutdown, so that it goes on when they
// have stopped waiting.
func (n *Node) finish(spawned bool) {
	defer close(n.done)
	defer n.endPatience()
	if spawned {
		n.mailbox.tell(closeOrderly{})
		select {
		case <-n.linksClosed:
		case <-n.patience.Done():
			n.mailbox.tell(abortAll{})
			<-n.linksClosed
		}
	} else {
		close(n.linksClosed)
		for _, p := range n.plugins {
			p.close()
		}
		close(n.stopped)
	}

	ctx, cancel := context.WithTimeout(context.Background(), max(n.opts.Settings.CloseTimeout, abortGrace))
	defer cancel()
	n.stuck = n.opts.Engine.Close(ctx)
	select {
	case <-n.stopped:
	case <-ctx.Done():
		if !isClosed(n.stopped) {
			n.stuck = errors.Join(n.stuck,
				fmt.Errorf("spindle: close: an event subscriber or a plugin has not returned: %w", ctx.Err()))
		}
	}
}

// awaitBriefly reports whether done is closed within abortGrace.
func awaitBriefly(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(abortGrace):
		return isClosed(done)
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

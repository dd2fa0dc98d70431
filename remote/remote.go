package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle"
)

// closeTimeout is how long Close waits for what is queued.
const closeTimeout = 10 * time.Second

var (
	errShutDown = fmt.Errorf("the remote has shut down: %w", spindle.ErrClosed)
	errTooLate  = errors.New("too late: call remote.Start before anything on the node listens or dials (Listen, Dial or Declare, also by rpc, stream or pubsub)")
)

// Remote connects one node's actor system to those of other nodes. Its methods
// are safe from many goroutines.
type Remote struct {
	node        *spindle.Node
	space       *spindle.Space
	listener    *spindle.Listener // nil without one
	system      *actor.ActorSystem
	root        *actor.RootContext // without the middleware that users may give system.Root
	config      Config
	log         zerolog.Logger
	address     string
	incarnation incarnation
	// installed is never set in a remote whose Start is refused. That one must
	// leave the space alone, for the node may have another.
	installed atomic.Bool

	serials    atomic.Uint64 // of watches and spawn requests
	counters   counters
	losses     [fates]loss
	missing    missing
	silenceLog zerolog.Logger // for peers that leave a hello unanswered
	events     events
	activator  activator

	life    context.Context
	endLife context.CancelCauseFunc
	// running gains a goroutine only from one that it counts, or under mu before
	// closing is set.
	running sync.WaitGroup
	done    chan struct{}

	// Senders hold mu for reading until their message is in an outbox, so a route
	// never changes under one. It is taken before an outbox's lock.
	mu      sync.RWMutex
	closing bool
	routes  map[string]*route
	dials   int
	peers   map[*spindle.Conn]*peer
	nodes   map[incarnation]*otherNode
	lost    []token // of the connections that ended last
}

// Start takes the place of Proto.Actor's remote for node.System(), and listens
// at addr. With an empty addr there is no listener: the node gets an address of
// its own that peers reach over the connections that it has made.
//
// Start must come before the node's first Listen, Dial or Declare and before any
// actor is spawned in the system, since those would have no address. It fails
// otherwise. A node has one remote in its life.
func Start(node *spindle.Node, addr string) (*Remote, error) {
	return StartWith(node, addr, Config{})
}

// StartWith is Start with settings.
func StartWith(node *spindle.Node, addr string, config Config) (*Remote, error) {
	if node == nil {
		return nil, errors.New("remote: start: the node is nil")
	}
	config, err := config.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("remote: start: %w", err)
	}
	config.Codecs = slices.Clone(config.Codecs)
	r := &Remote{
		node:   node,
		space:  node.Space(spaceName),
		system: node.System(),
		root:   actor.NewRootContext(node.System(), nil),
		config: config,
		log:    node.Logger().With().Str("package", "remote").Logger(),
		done:   make(chan struct{}),
		routes: map[string]*route{},
		peers:  map[*spindle.Conn]*peer{},
		nodes:  map[incarnation]*otherNode{},
	}
	rand.Read(r.incarnation[:])
	r.activator.init(config.Kinds)
	r.initLosses()
	r.life, r.endLife = context.WithCancelCause(node.Context())
	unsubscribe := node.Subscribe(r.onEvent)
	deadLetters := r.system.EventStream.Subscribe(r.missing.onEvent)
	context.AfterFunc(r.life, func() {
		unsubscribe()
		r.system.EventStream.Unsubscribe(deadLetters)
		r.windDown()
		if r.installed.Load() {
			r.turnAway()
		}
	})
	if r.listener, err = node.Prepare(addr, r.install); err != nil {
		r.endLife(errShutDown)
		return nil, fmt.Errorf("remote: start: %w", r.explain(err))
	}
	return r, nil
}

// explain puts Node.Prepare's refusal of a node that is in use in terms of Start.
func (r *Remote) explain(err error) error {
	if !errors.Is(err, spindle.ErrStarted) {
		return err
	}
	if address := r.system.Address(); address != noHost {
		return errSecondRemote(address)
	}
	return errTooLate
}

func errSecondRemote(address string) error {
	return fmt.Errorf("a node has one remote in its life, and this one's actor system has had one at %q", address)
}

// install gives the actor system its address and resolver. Proto.Actor reads
// both without a lock, so no actor may be running.
func (r *Remote) install(listening string) error {
	registry := r.system.ProcessRegistry
	if registry.Address != noHost {
		return errSecondRemote(registry.Address)
	}
	if id, ok := anyActor(registry); ok {
		return fmt.Errorf("too late: actor %q has been spawned, and has no address: start the remote first", id)
	}
	if r.address = listening; listening == "" {
		r.address = newPrivateAddress()
	}
	registry.Address = r.address
	// Were ids to start at 1 again after a restart, an old PID, or the late answer
	// to an old request, would find a stranger.
	atomic.StoreUint64(&registry.SequenceID, 1<<59+mathrand.Uint64N(1<<58))
	registry.RegisterAddressResolver(func(*actor.PID) (actor.Process, bool) { return (*process)(r), true })
	r.installed.Store(true)
	return nil
}

func anyActor(registry *actor.ProcessRegistryValue) (id string, found bool) {
	for _, bucket := range registry.LocalPIDs.LocalPIDs {
		bucket.IterCb(func(key string, value any) {
			if _, ok := value.(*actor.ActorProcess); ok {
				id, found = key, true
			}
		})
	}
	return id, found
}

// onEvent gives each of the node's connections a reader. One receive on the whole
// space would do to find the remotes among them, but the engine would then wake
// its goroutine to poll each time that a reader stops to deliver.
func (r *Remote) onEvent(e spindle.Event) {
	if c, ok := e.(spindle.Connected); ok && r.installed.Load() {
		_, _ = r.peerOn(c.Conn) // it fails only when closing
	}
}

// windDown is called when life has ended, which every goroutine heeds.
func (r *Remote) windDown() {
	r.mu.Lock()
	r.closing = true
	r.mu.Unlock()
	r.running.Wait()
	close(r.done)
}

// turnAway empties the space for as long as the node outlives the remote. What
// stayed there would use up a shared connection's budget, and keep one that has
// ended counted against the node's MaxConns.
func (r *Remote) turnAway() {
	for ctx := r.node.Context(); ctx.Err() == nil; {
		// Any other failure is that of one peer's unfinished message.
		status, err := r.space.Recv(ctx, spindle.AnyTag, nil)
		if errors.Is(err, spindle.ErrTruncated) && status.Tag == tagHello {
			_ = r.space.On(status.Conn).TrySend(tagGoodbye, []byte(errShutDown.Error())) // else the caller times out
		}
	}
}

// Address is the address in the PIDs of this node's actors.
func (r *Remote) Address() string { return r.address }

// Attach greets the remote at the other end of conn, and returns the address
// under which its actors are reached. Messages for that address then travel on
// conn, unless the two nodes had a connection for them already. The other side
// need not call Attach, but may. The remote never closes conn.
//
// If no remote answers, Attach fails when ctx ends or after Config.DialTimeout.
// It panics if conn is of another node.
func (r *Remote) Attach(ctx context.Context, conn *spindle.Conn) (address string, err error) {
	if conn == nil {
		return "", errors.New("remote: attach: the connection is nil")
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.DialTimeout)
	defer cancel()
	p, err := r.peerOn(conn)
	if err == nil {
		err = p.meet(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("remote: attach to %q: %w", conn.PeerName(), err)
	}
	return p.address(), nil
}

// Shutdown closes the listener, sends what is queued, tells the peers, and closes
// the connections that the remote dialled. Watchers on both sides get Terminated,
// and later messages for other nodes are dead letters. The node and its actors go
// on, but cannot have another remote.
//
// Nil says that all that was queued has reached its node.
// If ctx ends first, the rest becomes dead letters and ctx's error is returned.
// Closing the node ends the remote too, without waiting for the queues.
func (r *Remote) Shutdown(ctx context.Context) error {
	lost := &r.losses[unreachable].count
	before := lost.Load()
	r.mu.Lock()
	r.closing = true
	r.mu.Unlock()
	var err error
	if r.listener != nil {
		err = r.listener.Close()
	}
	err = errors.Join(err, r.flush(ctx))
	r.endLife(errShutDown)
	select {
	case <-r.done:
		// Only now is the queue of a node that has just been lost sure to be counted.
		if n := lost.Load() - before; n != 0 {
			err = errors.Join(err, fmt.Errorf("%d queued messages became dead letters: %w", n, spindle.ErrPeerLost))
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("remote: shut down: %w", err)
	}
	return nil
}

// Close is Shutdown with a limit of ten seconds.
func (r *Remote) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return r.Shutdown(ctx)
}

// flush waits for the dials first, since each hands its queue to a peer.
func (r *Remote) flush(ctx context.Context) error {
	r.mu.RLock()
	routes := slices.Collect(maps.Values(r.routes))
	r.mu.RUnlock()
	for _, rt := range routes {
		if err := rt.awaitDial(ctx); err != nil {
			return err
		}
	}
	r.mu.RLock()
	peers := slices.Collect(maps.Values(r.peers))
	r.mu.RUnlock()
	errs := make([]error, len(peers))
	var flushing sync.WaitGroup
	for i, p := range peers {
		flushing.Go(func() { errs[i] = p.flush(ctx) })
	}
	flushing.Wait()
	return errors.Join(errs...)
}

package engine

import (
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/cpu"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/matching"
	"github.com/spindle-go/spindle/plugins"
)

// Owner is the control plane's side of a connection. Its methods are called
// under the engine's lock: they must neither block nor call the engine.
type Owner interface {
	// Ended is called once, when the engine has let go of the link, which the
	// owner then closes. err is nil after an orderly close by either side.
	Ended(err error)
	// Drained is called once, when the connection has ended and no unread message is
	// left. If none is at the end it precedes Ended. See also [Engine.FinishEnding].
	Drained()
	// Wanted is called once, if something is to be sent before the first Start.
	Wanted()
	// Unlinked says that the engine has let go of the link, and waits for Start
	// with another. cause is nil after a pause by either side.
	Unlinked(cause error)
}

// ConnOptions describe a connection.
type ConnOptions struct {
	Owner Owner
	// Peer names the other side in errors and logs.
	Peer, PeerID string
}

// Conn is the data plane's side of a connection.
type Conn struct {
	// Set once.
	e      *Engine
	main   *Lane
	source matching.Source
	owner  Owner
	peer   string

	// Written under both mu and tx, so either serves for reading.
	link   plugins.Link // nil before Start, between links and after the end
	filler plugins.Filler
	passer plugins.FilePasser // these two are nil unless the peer is extended
	card   *card
	clear  bool // nothing needs to leave ahead of an eager message

	eagerBytes atomic.Int64 // the link's eager limit

	// A sender and the driver are often on different cores.
	_      [cpu.LineBytes]byte
	tx     sync.Mutex
	sent   traffic // under tx
	held   bool    // under tx: the link holds frames, and the engine has been told
	lender lender  // under tx
	_      [cpu.LineBytes]byte

	received traffic
	frames   uint64         // received, other than eager messages
	next     *plugins.Frame // taken from the link by runHandlers, for receive to accept
	hot      bool
	outgoing bool // transmit has something to do
	stalled  bool // and the link has no room for it
	// onlyReaping says that all it has to do is to look for the card's completions.
	onlyReaping bool
	throttled   bool // the link is not read until GPUs have caught up
	activity    activity

	lanes    map[*Space]*Lane
	inLanes  []*Lane // by the peer's number for the space; nil where that is free
	outLanes []*Lane // by ours
	numbers  numbers
	budget   budget
	unread   int // messages in the unexpected queues

	stage    uint8 // of putInTurn
	controls controls
	ready    list[Lane]    // have sends that could leave
	blocked  list[Lane]    // would, but for a fence or a buffer that is not mapped yet
	streams  list[Request] // pulled, taking turns
	copies   list[Request] // accepted but not gone, oldest first
	flushes  flushes

	outbound map[uint64]*Request // announced, by id
	inbound  map[uint64]*inbound
	current  *inbound // the transfer that got the last data
	lastID   uint64   // of our transfers
	lastCopy uint64
	pulling  int    // inbound transfers that have been pulled
	pieces   uint64 // rises with their progress
	progress uint64 // rises with that of any transfer or queued send

	// Windows and loans.
	extended     bool           // the peer knows their frames
	access       *access        // nil before the first Attach
	fences       list[windowOp] // posted writes that later messages wait for
	lastFence    uint64
	attachments  map[uint16]*attachment
	answers      answers
	borrowed     []*peerBuffer // by slot
	peerBuffers  atomic.Int32  // mapped, with those that have left their slots
	warnedOfView bool

	info          *event.Peer
	left, arrived uint64 // messages, while observed

	started, wanted, peerRenewed bool
	pause
	closure
	watch watching
	gpu   deviceTraffic

	// The command queue; see commands.go.
	command     atomic.Uint32
	nextCommand *Conn
}

type traffic struct{ messages, bytes uint64 }

func (t *traffic) add(n int) {
	t.messages++
	t.bytes += uint64(n)
}

func (t *traffic) include(other traffic) {
	t.messages += other.messages
	t.bytes += other.bytes
}

// NewConn makes a connection that has no link yet.
func (e *Engine) NewConn(o ConnOptions) *Conn {
	c := &Conn{
		e: e, owner: o.Owner, peer: o.Peer, info: &event.Peer{Name: o.Peer, ID: o.PeerID},
		lastID: wire.FirstCount, flushes: flushes{pings: wire.FirstCount, pongs: wire.FirstCount},
		budget:   newBudget(e.opts.ConnBudget),
		lanes:    map[*Space]*Lane{},
		outbound: map[uint64]*Request{},
		inbound:  map[uint64]*inbound{},
	}
	e.lock()
	defer e.mu.Unlock()
	for e.lastSource++; e.lastSource == matching.AnySource || e.conns[e.lastSource] != nil; {
		e.lastSource++
	}
	c.source = e.lastSource
	e.conns[c.source] = c

	// Both sides know the default space as number 0.
	c.main = c.lane(e.space(""))
	c.main.named, c.main.clear = true, true
	c.main.op = wire.Op(wire.Eager, 0, 0)
	c.main.inOp = c.main.op
	c.inLanes, c.outLanes = []*Lane{c.main}, []*Lane{c.main}
	return c
}

// Extend says, before the first Start, that the peer has offered wire.Feature.
func (c *Conn) Extend() {
	c.e.lock()
	defer c.e.mu.Unlock()
	c.extended = true
}

// Start gives the connection a link, and starts that. Messages of up to eagerLimit
// bytes are sent on it unannounced.
func (c *Conn) Start(link plugins.Link, eagerLimit int) {
	link.Start((*waker)(c))
	e := c.e
	e.lock()
	defer e.mu.Unlock()
	if c.ended {
		return
	}
	c.tx.Lock()
	c.link, c.started = link, true
	c.held = true // it may have frames of an earlier link to send again
	c.eagerBytes.Store(int64(min(eagerLimit, plugins.MaxFrame)))
	c.filler, _ = link.(plugins.Filler)
	if c.extended {
		c.passer, _ = link.(plugins.FilePasser)
		c.card = newCard(link)
	}
	c.tx.Unlock()
	c.reattach()
	e.heat(c)
	c.transmit()
	e.rouse()
}

func (c *Conn) eagerLimit() int { return int(c.eagerBytes.Load()) }

// Owner returns the owner that the connection was made with.
func (c *Conn) Owner() Owner { return c.owner }

// Lane returns the connection's lane in the default space.
func (c *Conn) Lane() *Lane { return c.main }

// Package relink makes a sequence of links look like one that never breaks. It
// keeps each frame until the peer has acknowledged it, and sends the rest again
// on the next link. Only a connection with Reconnect has one.
//
// Frames are counted, not numbered. Each side opens a link by acknowledging what
// it has received so far, and sends nothing else there before it has the other's
// count. So every frame is delivered exactly once, in order.
package relink

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

const (
	// keepBytes bounds what is kept, beyond one frame.
	keepBytes = 4 << 20
	// ackBytes of frames are acknowledged at a time.
	ackBytes = 128 << 10
	// idleAckBytes are enough when the link is idle.
	idleAckBytes = 1 << 10
	// chunkBytes is the size of the frames that bulk data is cut into.
	chunkBytes = 128 << 10
)

var (
	ackOp = wire.Op(wire.Ack, 0, 0)
	byeOp = wire.Op(wire.Bye, 0, 0)

	errBye = errors.New("it has aborted the connection")
)

// Link is a plugins.Link whose Recv reports a break of the link below as
// errs.ErrBroken. It can then be given another with Use, and started again.
type Link struct {
	inner plugins.Link

	// The receiving half's.
	unacked int // bytes received since the last acknowledgement
	failure error

	received atomic.Uint64 // frames
	chores   atomic.Bool   // pump has something to do

	// mu guards the rest, and the sending half of inner: both of our halves use it.
	mu      sync.Mutex
	kept    journal
	synced  bool // the peer's count has come on this link
	ackOwed bool
	held    bool // inner holds frames that the engine does not know of
	refused bool // the last Full was ours, not inner's
}

// New returns a Link that has yet to be given one.
func New() *Link {
	l := &Link{kept: journal{first: wire.FirstCount}}
	l.received.Store(wire.FirstCount)
	return l
}

// Use replaces the link below, which stays the caller's to close.
func (l *Link) Use(inner plugins.Link) {
	l.inner, l.synced, l.ackOwed, l.held = inner, false, true, false
	l.chores.Store(true)
}

// Position is how far the two streams of frames have come.
type Position struct {
	received, acknowledged uint64
	// Unacknowledged says that frames of ours may not have arrived.
	Unacknowledged bool
}

// Position is called between two links.
func (l *Link) Position() Position {
	return Position{received: l.received.Load(), acknowledged: l.kept.first, Unacknowledged: l.kept.frames != 0}
}

// Start starts the link below.
func (l *Link) Start(w plugins.Waker) { l.inner.Start(w) }

// Send takes a frame only when the link below does.
func (l *Link) Send(h plugins.Header, data []byte) plugins.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pump(); !l.open() {
		l.refused = true
		return plugins.Full
	}
	l.refused = false
	result := l.inner.Send(h, data)
	if result != plugins.Full {
		l.kept.add(h, data)
	}
	return result
}

// open reports whether a new frame would be the next in line, and can be kept.
func (l *Link) open() bool { return l.synced && !l.kept.behind() && l.kept.size() < keepBytes }

// SendBulk sends an ordinary frame, since the peer must count what we count.
func (l *Link) SendBulk(h plugins.Header, data []byte) int {
	data = data[:min(len(data), chunkBytes)]
	if l.Send(h, data) == plugins.Full {
		return 0
	}
	return len(data)
}

// Flush reports whether every frame has gone to the present link, and left it.
func (l *Link) Flush() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pump()
	flushed := l.inner.Flush()
	l.refused = flushed && !l.open()
	return flushed && l.synced && !l.kept.behind()
}

// pump sends an acknowledgement that is owed, and frames that the peer has missed.
func (l *Link) pump() {
	if !l.chores.Load() {
		return
	}
	put := func(h plugins.Header, data []byte) bool {
		l.held = true
		return l.inner.Send(h, data) != plugins.Full
	}
	if l.ackOwed && put(plugins.Header{Op: ackOp, Arg: l.received.Load()}, nil) {
		l.ackOwed = false
	}
	for l.synced && !l.ackOwed && l.kept.behind() && put(l.kept.next()) {
		l.kept.advance()
	}
	l.held = l.held && !l.inner.Flush()
	l.chores.Store(l.ackOwed || l.held || l.synced && l.kept.behind())
}

// Recv returns the next frame that is not this package's own.
func (l *Link) Recv() (*plugins.Frame, error) {
	// A peer that sends nothing else must not keep the engine here.
	for n := 0; n < 64 && l.failure == nil; n++ {
		if l.chores.Load() {
			l.mu.Lock()
			l.pump()
			l.mu.Unlock()
		}
		f, err := l.inner.Recv()
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w: %w", errs.ErrBroken, err)
		case f == nil:
			return nil, nil
		case f.Op == ackOp:
			l.failure = l.acknowledged(f.Arg)
		case f.Op == byeOp:
			l.failure = errBye
		default:
			l.received.Add(1)
			if l.unacked += entryBytes + len(f.Data); l.unacked >= ackBytes {
				l.acknowledge()
			}
			return f, nil
		}
	}
	return nil, l.failure
}

func (l *Link) acknowledge() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unacked, l.ackOwed = 0, true
	l.chores.Store(true)
	l.pump()
}

func (l *Link) acknowledged(count uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.kept.dropTo(count) {
		return errors.New("it has acknowledged frames that were never sent")
	}
	if !l.synced {
		l.synced = true
		l.kept.rewind()
		l.chores.Store(true)
	}
	return nil
}

// Arm also waits for room on behalf of the chores.
func (l *Link) Arm(room bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pump()
	if l.failure != nil || room && l.refused && l.open() {
		return false
	}
	// A refusal of ours ends with an acknowledgement, which wakes as any frame does.
	return l.inner.Arm(room && !l.refused || l.chores.Load())
}

// Disarm disarms the link below.
func (l *Link) Disarm() { l.inner.Disarm() }

// Trim lets the peer drop what it keeps, and gives back memory.
func (l *Link) Trim() {
	if t, ok := l.inner.(plugins.Trimmer); ok {
		t.Trim()
	}
	// An answer to every heartbeat could take the place of our own on a full link.
	if l.unacked >= idleAckBytes {
		l.acknowledge()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept.shrink()
}

// Close tells the peer, if the link below has room, that there is no point in
// waiting for another. It does not close that link.
func (l *Link) Close() error {
	l.inner.Send(plugins.Header{Op: byeOp}, nil)
	l.inner.Flush()
	return nil
}

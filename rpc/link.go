package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

// closeWait bounds the orderly close of a connection that no call needs any more.
const closeWait = time.Second

var (
	errVersion = errors.New("another version of rpc")
	errGoodbye = errors.New("the server has stopped")
)

// lastSession numbers links in the whole process, so that those of different
// clients on one connection differ.
var lastSession atomic.Uint32

// link is the client's side of a session. It is retired when it takes no more
// calls, and over when no more answers will come.
type link struct {
	config                    *ClientConfig
	node                      *spindle.Node
	requests, replies, bodies *spindle.Conn
	dialled                   bool
	id                        callID

	retiring   atomic.Bool
	retired    chan struct{}
	whyRetired error // written before retired is closed

	ending  atomic.Bool
	over    chan struct{}
	whyOver error  // written before ending is set
	started []byte // likewise: the server's goodbye, or nil without one

	mu      sync.Mutex
	slots   []*slot
	free    []*slot
	waiting int           // callers that want a slot
	freed   chan struct{} // a token for one of them
	unused  chan struct{} // closed once the link is retired and all slots are free
}

// slot is the place of one call in flight. It is taken until the call is answered
// or the link is over, even if the caller has gone.
type slot struct {
	id callID

	mu      sync.Mutex
	pending *spindle.Request // what the call waits for, so that end can cancel it
}

func newLink(c *Client, conn *spindle.Conn, dialled bool) *link {
	return &link{
		config: &c.config, node: c.node, dialled: dialled, id: newCallID(lastSession.Add(1), 0, 0),
		requests: c.node.Space(requestSpace).On(conn),
		replies:  c.node.Space(replySpace).On(conn),
		bodies:   c.node.Space(bodySpace).On(conn),
		retired:  make(chan struct{}), over: make(chan struct{}), unused: make(chan struct{}),
		freed: make(chan struct{}, c.config.MaxCalls),
	}
}

// notice receives the next message about the whole session.
func (l *link) notice(ctx context.Context) (kind, []byte, error) {
	buf := make([]byte, maxSlots)
	status, err := l.replies.Recv(ctx, l.id.match(), buf)
	if v := versionOf(status.Tag); err == nil && v != version {
		err = fmt.Errorf("%w: it speaks %d, and this program %d", errVersion, v, version)
	}
	return kindOf(status.Tag), buf[:status.N], err
}

// serve follows the session to its end, and then lets go of the connection.
func (l *link) serve(life context.Context) {
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	go func() {
		select {
		case <-l.over: // a call has found a violation
			cancel()
		case <-ctx.Done():
		}
	}()
	k, data, err := l.notice(ctx)
	if err == nil && k == kindDraining {
		l.retire(errDraining)
		k, data, err = l.notice(ctx)
	}
	saidGoodbye := err == nil && k == kindGoodbye
	switch {
	case saidGoodbye:
		l.end(errGoodbye, data)
	case life.Err() != nil:
		l.end(errors.New("the client was closed"), nil)
	case err == nil:
		l.end(errMalformed, nil)
	default:
		l.end(fmt.Errorf("the connection has ended: %w", err), nil)
	}
	// Closing discards the replies that callers have yet to pick up.
	select {
	case <-l.unused:
	case <-life.Done():
	}
	l.leave(!saidGoodbye)
	<-l.unused
}

// leave closes a dialled connection. On a shared one, if the server may still have
// the session, it ends that and throws away what comes until the goodbye.
func (l *link) leave(open bool) {
	if l.dialled {
		ctx, cancel := context.WithTimeout(context.Background(), closeWait)
		defer cancel()
		_ = l.requests.Shutdown(ctx) // nothing that matters is on its way
		return
	}
	if !open {
		return
	}
	l.requests.PostSend(l.id.tag(kindLeave), nil)
	go func() {
		for {
			status, err := l.replies.Recv(l.node.Context(), l.id.matchSession(), nil)
			if err != nil && !errors.Is(err, spindle.ErrTruncated) || kindOf(status.Tag) == kindGoodbye {
				return
			}
		}
	}()
}

func (l *link) isRetired() bool { return l.retiring.Load() }

func (l *link) retire(why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.retiring.Swap(true) {
		l.whyRetired = why
		close(l.retired)
		l.noteUnused()
	}
}

func (l *link) noteUnused() {
	if l.retiring.Load() && len(l.free) == len(l.slots) {
		close(l.unused)
	}
}

// end wakes the calls that have no answer yet.
func (l *link) end(why error, started []byte) {
	l.retire(why)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ending.Load() {
		return
	}
	l.whyOver, l.started = why, started
	l.ending.Store(true)
	close(l.over)
	for _, s := range l.slots {
		s.mu.Lock()
		if s.pending != nil {
			s.pending.Cancel()
		}
		s.mu.Unlock()
	}
}

// neverStarted reports whether a link that is over has proof that id did not run.
func (l *link) neverStarted(id callID) bool {
	return l.started != nil && (id.slot() >= len(l.started) || l.started[id.slot()] != id.turn())
}

// acquire waits for a slot. It returns nil if ctx ends or the link is retired.
func (l *link) acquire(ctx context.Context) *slot {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.retiring.Load() {
		if len(l.free) == 0 && len(l.slots) < l.config.MaxCalls {
			s := &slot{id: newCallID(l.id.session(), 0, len(l.slots))}
			l.slots, l.free = append(l.slots, s), append(l.free, s)
		}
		if n := len(l.free) - 1; n >= 0 {
			s := l.free[n]
			l.free = l.free[:n]
			s.id = newCallID(s.id.session(), s.id.turn()%255+1, s.id.slot())
			return s
		}
		if ctx.Err() != nil {
			break
		}
		l.waiting++
		l.mu.Unlock()
		select {
		case <-l.freed:
		case <-l.retired:
		case <-ctx.Done():
		}
		l.mu.Lock()
		l.waiting--
	}
	return nil
}

func (l *link) release(s *slot) {
	l.mu.Lock()
	l.free = append(l.free, s)
	if l.waiting != 0 && len(l.freed) < cap(l.freed) {
		l.freed <- struct{}{}
	}
	l.noteUnused()
	l.mu.Unlock()
}

// await is r.Wait, but the end of the link cancels r.
func (l *link) await(ctx context.Context, s *slot, r *spindle.Request) (spindle.Status, error) {
	s.mu.Lock()
	s.pending = r
	s.mu.Unlock()
	if l.ending.Load() {
		r.Cancel()
	}
	status, err := r.Wait(ctx)
	s.mu.Lock()
	s.pending = nil
	s.mu.Unlock()
	return status, err
}

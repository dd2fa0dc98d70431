package actors

import (
	"container/list"
	"context"
	"sync"
)

// backlog is a listener's connections that have not been accepted, oldest
// first. Each is live or has unread messages, so MaxConns and the node's budget
// bound it. The engine's lock may be held around mu, and never inside it.
type backlog struct {
	mu      sync.Mutex
	places  list.List // of *place
	closed  bool
	changed chan struct{} // closed at the next change; nil if nobody waits
}

// place is one connection's turn. A nil place does nothing.
type place struct {
	backlog *backlog
	element *list.Element
	conn    *Conn
	isReady bool
}

// reserve gives c a turn, which holds up later ones until it is ready or left.
func (b *backlog) reserve(c *Conn) *place {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	p := &place{backlog: b, conn: c}
	p.element = b.places.PushBack(p)
	return p
}

func (p *place) ready() {
	if p != nil {
		p.backlog.change(func() { p.isReady = true })
	}
}

// leave is harmless if the turn has been taken.
func (p *place) leave() {
	if p != nil {
		p.backlog.change(func() { p.backlog.places.Remove(p.element) })
	}
}

func (b *backlog) close() {
	b.change(func() {
		b.closed = true
		for b.places.Len() > 0 {
			b.places.Remove(b.places.Front())
		}
	})
}

func (b *backlog) change(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

func (b *backlog) take(ctx context.Context) (*Conn, error) {
	for ctx.Err() == nil {
		c, changed := b.tryTake()
		switch {
		case c != nil:
			return c, nil
		case changed == nil:
			return nil, errListenerClosed
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// tryTake returns a connection, or what to wait for, or neither once closed.
func (b *backlog) tryTake() (*Conn, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, nil
	}
	if front := b.places.Front(); front != nil && front.Value.(*place).isReady {
		return b.places.Remove(front).(*place).conn, nil
	}
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return nil, b.changed
}

package memory

import (
	"context"
	"net"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// backlog is how many sockets may wait for Accept. Further dials wait.
const backlog = 128

// addr is a place. A dialled socket's own is the listener's, "#" and a number.
type addr string

func (addr) Network() string  { return name }
func (a addr) String() string { return name + "://" + string(a) }

func opError(op string, at addr, err error) error {
	return &net.OpError{Op: op, Net: name, Addr: at, Err: err}
}

// Listen opens a place. One that is taken gives EADDRINUSE.
func (p *Plugin) Listen(place string) (net.Listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.places[place] != nil {
		return nil, opError("listen", addr(place), unix.EADDRINUSE)
	}
	l := &listener{p: p, place: addr(place)}
	l.changed.L = &p.mu
	p.places[place] = l
	return l, nil
}

// Dial connects to a place without waiting for Accept. Where nobody listens it
// gives ECONNREFUSED.
func (p *Plugin) Dial(ctx context.Context, place string) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		l := p.places[place]
		switch {
		case ctx.Err() != nil:
			return nil, opError("dial", addr(place), ctx.Err())
		case l == nil:
			return nil, opError("dial", addr(place), unix.ECONNREFUSED)
		case len(l.waiting) < backlog:
			p.serial++
			ours, theirs := newSockets(addr(place+"#"+strconv.FormatUint(p.serial, 10)), l.place)
			l.waiting = append(l.waiting, theirs)
			l.changed.Broadcast()
			return ours, nil
		}
		stop := context.AfterFunc(ctx, func() { broadcast(&l.changed) })
		l.changed.Wait()
		stop()
	}
}

// broadcast takes the lock, so that it cannot slip in between a waiter's test
// and its Wait.
func broadcast(c *sync.Cond) {
	c.L.Lock()
	defer c.L.Unlock()
	c.Broadcast()
}

// listener's fields are guarded by the plugin's lock.
type listener struct {
	p       *Plugin
	place   addr
	changed sync.Cond
	waiting []*socket
	closed  bool
}

func (l *listener) Addr() net.Addr { return l.place }

func (l *listener) Accept() (net.Conn, error) {
	l.p.mu.Lock()
	defer l.p.mu.Unlock()
	for len(l.waiting) == 0 {
		if l.closed {
			return nil, opError("accept", l.place, net.ErrClosed)
		}
		l.changed.Wait()
	}
	s := l.waiting[0]
	l.waiting[0], l.waiting = nil, l.waiting[1:]
	l.changed.Broadcast()
	return s, nil
}

func (l *listener) Close() error {
	l.p.mu.Lock()
	defer l.p.mu.Unlock()
	if l.closed {
		return opError("close", l.place, net.ErrClosed)
	}
	for _, s := range l.waiting {
		_ = s.Close() // nobody else has had it
	}
	l.closed, l.waiting = true, nil
	delete(l.p.places, string(l.place))
	l.changed.Broadcast()
	return nil
}

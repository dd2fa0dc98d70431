package stream

import (
	"errors"
	"net"
	"slices"

	"github.com/spindle-go/spindle"
)

// backlog is how many streams may wait for one listener's Accept.
const backlog = 1024

type listener struct {
	hub     *hub
	bound   *spindle.Listener // nil for an empty address
	addr    address
	waiting chan *Conn    // sent to under hub.mu, and only while done is open
	done    chan struct{} // closed under hub.mu
}

// Listen takes the streams of the connections that come to addr, which is an
// address as for [spindle.Node.Listen]. With an empty addr it listens nowhere, and
// takes the streams of all the node's other connections, whoever dialled; a node
// has one such listener at most.
//
// Accept returns a [*Conn]. While 1,024 streams wait for it, dials fail with
// [ErrLimit]. Close refuses those that wait, and leaves accepted ones alone.
func Listen(node *spindle.Node, addr string) (net.Listener, error) {
	h, err := hubOf(node)
	l := &listener{hub: h, addr: address(addr), waiting: make(chan *Conn, backlog), done: make(chan struct{})}
	switch {
	case err != nil:
	case addr == "":
		err = l.becomeFallback()
	default:
		err = l.bind()
	}
	if err != nil {
		return nil, l.opError("listen", bare("listen", err))
	}
	h.start()
	return l, nil
}

func (l *listener) becomeFallback() error {
	h := l.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fallback != nil {
		return errors.New("the node has a stream listener with an empty address already")
	}
	h.fallback = l
	return nil
}

func (l *listener) bind() error {
	h := l.hub
	h.mu.Lock()
	h.binding++
	h.mu.Unlock()
	bound, err := h.node.Listen(string(l.addr))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.binding--
	if err == nil {
		l.bound, l.addr = bound, address(bound.Addr())
		h.listeners = append(h.listeners, l)
	}
	return err
}

// admit queues a new stream for its listener. The caller holds mu.
func (h *hub) admit(s *session, carrier *spindle.Conn, id streamID, chunk int) refusal {
	if s.home == nil {
		if i := slices.IndexFunc(h.listeners, func(l *listener) bool { return l.bound.Took(carrier) }); i >= 0 {
			s.home = h.listeners[i]
		} else if h.binding != 0 {
			return refusedBinding
		}
	}
	l := s.home
	if l == nil {
		l = h.fallback
	}
	switch {
	case l == nil || l.closed():
		return refusedNoListener
	case !s.hasRoom(id):
		return refusedNoRoom
	case len(l.waiting) == backlog:
		return refusedBacklog
	}
	c := newConn(s, id, chunk)
	s.add(c)
	s.tell(id.tag(kindAccept), nil)
	l.waiting <- c
	return admitted
}

func (l *listener) closed() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	life := l.hub.node.Context()
	if life.Err() == nil {
		select {
		case c := <-l.waiting:
			return c, nil
		case <-l.done:
			return nil, l.opError("accept", net.ErrClosed)
		case <-life.Done():
		}
	}
	return nil, l.opError("accept", errNodeClosed)
}

func (l *listener) Close() error {
	if !l.withdraw() {
		return l.opError("close", net.ErrClosed)
	}
	var err error
	if l.bound != nil {
		err = l.bound.Close()
	}
	for {
		select {
		case c := <-l.waiting:
			_ = c.close(kindRefuse, refusedUnaccepted.encode()) // fails only the second time
		default:
			return l.opError("close", err)
		}
	}
}

// withdraw stops admitting streams, and reports false if that had been done.
func (l *listener) withdraw() bool {
	h := l.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.closed() {
		return false
	}
	close(l.done)
	h.listeners = slices.DeleteFunc(h.listeners, func(other *listener) bool { return other == l })
	if h.fallback == l {
		h.fallback = nil
	}
	return true
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) opError(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: network, Addr: l.addr, Err: err}
}

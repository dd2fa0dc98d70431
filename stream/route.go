package stream

import (
	"context"
	"time"
)

// linger is how long a connection that Dial has made outlives its last stream, so
// that short streams in a row share a handshake.
const linger = 500 * time.Millisecond

// route is the connection that dials to one address share. Its fields are set
// before ready is closed.
type route struct {
	addr    string
	ready   chan struct{}
	session *session
	err     error // nil without a session if the dialler gave up, and another should try
}

// connect returns the session for addr, which the caller releases. It is reused if
// this call has not made its connection.
func (h *hub) connect(ctx context.Context, addr string) (s *session, reused bool, err error) {
	for {
		h.mu.Lock()
		r := h.routes[addr]
		switch {
		case r == nil:
			r = &route{addr: addr, ready: make(chan struct{})}
			h.routes[addr] = r
			h.mu.Unlock()
			s, err = h.establish(ctx, r)
			return s, false, err
		case r.session != nil:
			r.session.users++
			h.mu.Unlock()
			return r.session, true, nil
		}
		h.mu.Unlock()
		select {
		case <-r.ready:
			if r.err != nil {
				return nil, false, r.err
			}
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

func (h *hub) establish(ctx context.Context, r *route) (*session, error) {
	conn, err := h.node.Dial(ctx, r.addr)
	h.mu.Lock()
	defer h.mu.Unlock()
	defer close(r.ready)
	if err != nil {
		delete(h.routes, r.addr)
		if h.node.Context().Err() != nil {
			err = errNodeClosed
		}
		// A dial can fail by its deadline a moment before the context says so.
		if deadline, ok := ctx.Deadline(); ctx.Err() == nil && (!ok || time.Now().Before(deadline)) {
			r.err = err
		}
		return nil, err
	}
	s := h.session(h.main.On(conn))
	s.route, r.session = r, s
	s.users++
	return s, nil
}

// unroute keeps later dials off the connection. The caller holds hub.mu.
func (s *session) unroute() {
	if r := s.route; r != nil && s.hub.routes[r.addr] == r {
		delete(s.hub.routes, r.addr)
	}
}

// release ends one use of the connection.
func (s *session) release() {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	switch s.users--; {
	case s.users != 0 || s.route == nil:
	case s.idle == nil:
		s.idle = time.AfterFunc(linger, s.closeIfUnused)
	default:
		s.idle.Reset(linger)
	}
}

// closeIfUnused closes a connection that has ended too, since unread messages in
// any space would keep its place in the node.
func (s *session) closeIfUnused() {
	h := s.hub
	h.mu.Lock()
	unused := s.users == 0
	if unused && s.outbox.busy() { // Close would fail its posted sends
		unused = false
		s.idle.Reset(linger)
	}
	if unused {
		s.unroute()
	}
	h.mu.Unlock()
	if !unused {
		return
	}
	wasOpen := s.lane.Err() == nil
	if err := s.lane.Close(); err != nil && wasOpen {
		log := h.node.Logger()
		log.Warn().Str("package", "stream").Err(err).Str("addr", s.route.addr).Msg("the last bytes of closed streams may not have arrived")
	}
}

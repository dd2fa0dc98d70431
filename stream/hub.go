package stream

import (
	"context"
	"errors"
	"sync"

	"github.com/spindle-go/spindle"
)

// hubs has the hub of each open node that has used the package.
var hubs = struct {
	sync.Mutex
	of map[*spindle.Node]*hub
}{of: map[*spindle.Node]*hub{}}

// hub is what the streams of one node share, and its handlers.
type hub struct {
	node         *spindle.Node
	main, sweeps *spindle.Space
	eagerBytes   int // within the eager limit of every plugin that a connection may get
	started      sync.Once

	// Handlers take mu, so it is never held across a call that blocks.
	mu        sync.Mutex
	sessions  map[*spindle.Conn]*session // by lane
	routes    map[string]*route          // by address
	listeners []*listener                // those with an address
	fallback  *listener                  // the one without
	binding   int                        // calls of Listen that may have an address already
	lastID    streamID
}

func hubOf(node *spindle.Node) (*hub, error) {
	if node == nil {
		return nil, errors.New("the node is nil")
	}
	if node.Context().Err() != nil {
		return nil, errNodeClosed
	}
	hubs.Lock()
	defer hubs.Unlock()
	if h := hubs.of[node]; h != nil {
		return h, nil
	}
	h := &hub{
		node: node, main: node.Space(mainSpace), sweeps: node.Space(sweepSpace),
		sessions: map[*spindle.Conn]*session{}, routes: map[string]*route{},
		eagerBytes: maxChunkBytes,
	}
	for _, p := range node.Plugins() {
		if p.Allowed {
			h.eagerBytes = min(h.eagerBytes, p.EagerLimit)
		}
	}
	hubs.of[node] = h
	context.AfterFunc(node.Context(), func() {
		hubs.Lock()
		defer hubs.Unlock()
		delete(hubs.of, node)
	})
	return h, nil
}

// start adds the handlers. A first Listen calls it last, so that the dials which
// have waited for it find its listener.
func (h *hub) start() {
	h.started.Do(func() {
		h.main.Handle(handlerKinds, h.handle)
		h.sweeps.Handle(spindle.AnyTag, h.handleSweep)
	})
}

// session returns the session on lane, and starts it if need be. The caller holds mu.
func (h *hub) session(lane *spindle.Conn) *session {
	s := h.sessions[lane]
	if s == nil {
		s = &session{hub: h, lane: lane, sweeps: make(chan struct{}, 1), streams: map[streamID]*Conn{}}
		s.holdup.lane = h.sweeps.On(lane)
		h.sessions[lane] = s
		go s.serve()
	}
	return s
}

// forget is called when the connection of s has ended.
func (h *hub) forget(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sessions, s.lane)
	s.unroute()
}

func (h *hub) handle(m spindle.Message) {
	k, id := parseTag(m.Tag)
	lane := h.main.On(m.Conn)
	if k == kindOpen {
		h.handleOpen(lane, id, m)
		return
	}
	var c *Conn
	h.mu.Lock()
	if s := h.sessions[lane]; s != nil {
		c = s.streams[id]
	}
	h.mu.Unlock()
	switch {
	case c == nil: // the message has crossed the stream's end
	case k == kindCredit:
		c.out.credited(m.Data)
	case k == kindStop:
		c.stopped()
	}
}

func (h *hub) handleOpen(lane *spindle.Conn, id streamID, m spindle.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.session(lane)
	if id&openedHere != 0 || s.streams[id] != nil {
		return // an answer would be taken for a message of another stream
	}
	s.outbox.heard(m)
	chunk, why := parseOpen(m.Data)
	if why == admitted {
		why = h.admit(s, m.Conn, id, chunk)
	}
	if why != admitted {
		s.tell(id.tag(kindRefuse), why.encode())
	}
}

func (h *hub) handleSweep(m spindle.Message) {
	lane := h.main.On(m.Conn)
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.sessions[lane]; s != nil {
		select {
		case s.sweeps <- struct{}{}:
		default:
		}
	}
}

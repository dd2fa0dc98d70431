package rpc

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle"
)

// serving has the nodes on which a server receives. Two would take each other's
// requests.
var serving sync.Map

// Server answers calls on all the connections of a node, whoever listened or
// dialled, and leaves them open. Its methods are safe from many goroutines.
type Server struct {
	node     *spindle.Node
	config   ServerConfig
	log      zerolog.Logger
	requests *spindle.Space
	handlers atomic.Pointer[map[string]*handler] // replaced under mu
	monitor  monitor
	backlogs backlogs

	life     context.Context // of the receiver
	stop     context.CancelFunc
	received chan struct{} // closed when the last receiver has left
	drained  chan struct{} // closed when draining and no handler runs

	// mu also guards all callers, sessions and calls. It is not held while user
	// code runs, nor across anything that blocks.
	mu        sync.Mutex
	started   bool
	draining  bool
	unwatch   func() bool // the node's closing
	listeners []*spindle.Listener
	callers   map[*spindle.Conn]*caller
	running   int
	fetching  int       // long requests on their way
	queue     list.List // of *call; empty unless running is at its limit
}

// NewServer returns a server that has no methods and does not serve yet.
func NewServer(node *spindle.Node, config ServerConfig) (*Server, error) {
	if node == nil {
		return nil, errNoNode
	}
	if err := config.resolve(); err != nil {
		return nil, err
	}
	s := &Server{
		node: node, config: config, log: loggerOf(node), requests: node.Space(requestSpace),
		received: make(chan struct{}), drained: make(chan struct{}), callers: map[*spindle.Conn]*caller{},
	}
	s.backlogs.byConn = map[*spindle.Conn]*backlog{}
	s.handlers.Store(&map[string]*handler{})
	return s, nil
}

// Listen begins to serve, and takes connections at addr. It returns the address
// that clients dial, and does not block. With an empty addr there is no listener
// of the server's own. It may be called again for further addresses.
//
// One server at a time serves on a node. It stops when the node closes.
func (s *Server) Listen(addr string) (string, error) {
	var listener *spindle.Listener
	if addr != "" {
		var err error
		if listener, err = s.node.Listen(addr); err != nil {
			return "", fmt.Errorf("rpc: %w", err)
		}
		addr = listener.Addr()
	}
	if err := s.start(listener); err != nil {
		if listener != nil {
			_ = listener.Close()
		}
		return "", err
	}
	return addr, nil
}

func (s *Server) start(listener *spindle.Listener) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining || s.node.Context().Err() != nil {
		return newError(ErrClosed, "the server has been shut down")
	}
	if !s.started {
		if _, taken := serving.LoadOrStore(s.node, s); taken {
			return errors.New("rpc: the node has a server already: register the methods there, or shut it down first")
		}
		s.started = true
		s.life, s.stop = context.WithCancel(s.node.Context())
		s.unwatch = context.AfterFunc(s.node.Context(), func() { _ = s.Close() })
		s.monitor.init(s.receive)
		go s.receive()
	}
	if listener != nil {
		s.listeners = append(s.listeners, listener)
	}
	return nil
}

// Shutdown drains the server. It closes its listeners, tells the clients to go
// elsewhere, and returns when the calls that had started have been answered and
// each client has been told which those were. Clients retry all the others.
//
// If ctx ends first, Shutdown cancels the handlers that still run and returns
// ctx's error without waiting for them. Their callers get [ErrOutcomeUnknown].
func (s *Server) Shutdown(ctx context.Context) error {
	if !s.beginDrain() {
		return nil
	}
	select {
	case <-s.drained:
	case <-ctx.Done():
	}

	s.mu.Lock()
	finished := s.running == 0
	callers := slices.Collect(maps.Values(s.callers))
	for _, from := range callers {
		s.endSessions(from)
	}
	s.mu.Unlock()
	s.unwatch()
	s.stop()
	<-s.received
	serving.CompareAndDelete(s.node, s)

	for _, from := range callers {
		finished = from.out.flush(ctx) && finished
	}
	if finished {
		return nil
	}
	return ctx.Err()
}

// Close is Shutdown without waiting for handlers or clients. It returns nil.
func (s *Server) Close() error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.Shutdown(ctx) // it can only report that ctx has ended
	return nil
}

// beginDrain lets no further call start, and reports whether s has ever served.
func (s *Server) beginDrain() bool {
	s.mu.Lock()
	if !s.draining {
		s.draining = true
		for _, from := range s.callers {
			for _, ss := range from.sessions {
				from.out.send(ss.id.tag(kindDraining), nil)
			}
		}
		for s.queue.Len() != 0 {
			s.dismiss(s.queue.Front().Value.(*call), kindDraining, nil)
		}
		if s.running == 0 {
			close(s.drained)
		}
	}
	started, listeners := s.started, s.listeners
	s.mu.Unlock()
	for _, l := range listeners {
		_ = l.Close()
	}
	return started
}

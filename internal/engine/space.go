package engine

import (
	"fmt"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/matching"
)

// Match selects messages by tag. Bits set in Ignore are wildcards.
type Match struct{ Tag, Ignore uint64 }

func (m Match) matches(tag uint64) bool { return (m.Tag^tag)&^m.Ignore == 0 }

// Status describes a message. Lane is its connection's default lane.
type Status struct {
	Lane   *Lane
	Tag    uint64
	N, Len int
}

// Space is a set of matching queues, shared by all connections.
//
// Its receiving methods take a lane of the space to receive from, or nil to
// receive from any connection.
type Space struct {
	e          *Engine
	posted     matching.Posted[*Request]
	probes     matching.Posted[*Request]
	unexpected matching.Unexpected[*message]
	handlers   []*handler // in the order they were added
	slow       bool       // the fast paths are not to be taken: it is closed, or observed
	recent     *Lane      // where a node-wide receive expects its message

	name    string
	invalid error // why it cannot be used: for its name, or because it is closed
	closed  bool
	opened  bool // by the program, not only by a peer
	lanes   int

	info      event.Space
	datatypes datatypes
}

// Space opens the space with that name, unless it has been closed.
func (e *Engine) Space(name string) *Space {
	e.lock()
	defer e.mu.Unlock()
	s := e.space(name)
	s.opened = s.opened || !s.closed
	return s
}

func (e *Engine) space(name string) *Space {
	s := e.spaces[name]
	if s == nil {
		s = &Space{e: e, name: name, slow: e.observesIncoming, info: event.Space{Name: name}}
		if len(name) > wire.MaxSpaceName {
			s.invalid = fmt.Errorf("spindle: the name of space %.20q... has %d bytes; the limit is %d", name, len(name), wire.MaxSpaceName)
		}
		e.spaces[name] = s
	}
	return s
}

// Name returns the space's name.
func (s *Space) Name() string { return s.name }

// Engine returns the engine that the space is of.
func (s *Space) Engine() *Engine { return s.e }

// Open reports whether the space has not been closed.
func (s *Space) Open() bool {
	s.e.lock()
	defer s.e.mu.Unlock()
	return !s.closed
}

// On returns c's lane in this space, which must be of c's engine.
func (s *Space) On(c *Conn) *Lane {
	if c.e != s.e {
		panic("spindle: Space.On: the connection belongs to another node")
	}
	s.e.lock()
	defer s.e.mu.Unlock()
	l := c.lane(s)
	l.dropIfSpent()
	return l
}

// forget is called for each lane that its connection gives up, so that a space
// which only peers have named does not outlive them.
func (s *Space) forget(l *Lane) {
	if s.recent == l {
		s.recent = nil
	}
	s.lanes--
	s.dropIfUnused()
}

func (s *Space) dropIfUnused() {
	if s.lanes == 0 && !s.opened && s.e.spaces[s.name] == s {
		delete(s.e.spaces, s.name)
	}
}

// failReceives ends the posted receives and probes that name src.
func (s *Space) failReceives(src matching.Source, err error) {
	for _, q := range [...]*matching.Posted[*Request]{&s.posted, &s.probes} {
		if q.Len() == 0 {
			continue
		}
		for _, r := range q.OfSource(src) {
			r.unpost(q)
			r.complete(err)
		}
	}
}

func pattern(from *Lane, m Match) matching.Pattern {
	p := matching.Pattern{Tag: m.Tag, Ignore: m.Ignore}
	if from != nil {
		p.Source = from.conn.source
	}
	return p
}

// exhausted returns why no more messages will come, if that is so.
func (s *Space) exhausted(from *Lane) error {
	switch {
	case s.invalid != nil:
		return s.invalid
	case from != nil:
		return from.conn.recvErr
	}
	return s.e.refusal
}

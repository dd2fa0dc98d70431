package engine

import (
	"fmt"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/matching"
)

// maxClosedSpaces is how many closed spaces are remembered, so that late messages
// for them are discarded and do not wait.
const maxClosedSpaces = 4096

// Close fails the space's calls, and discards its messages from now on.
func (s *Space) Close() {
	e := s.e
	e.lock()
	defer e.unlock()
	if s.closed || s.name == "" {
		return
	}
	s.closed, s.slow, s.recent = true, true, nil
	s.invalid = fmt.Errorf("%w: space %q was closed here", errs.ErrClosed, s.name)
	e.turns.wanted -= len(s.handlers)
	s.handlers = nil
	s.failReceives(matching.AnySource, s.invalid)
	for _, c := range e.conns {
		if l := c.lanes[s]; l != nil {
			s.failReceives(c.source, s.invalid)
			l.close()
		}
	}
	// This comes second since it transmits, which would begin sends that have to fail.
	for s.unexpected.Len() != 0 {
		s.sink().take(s.unexpected.Find(matching.Pattern{Ignore: ^uint64(0)}).Value)
	}
	s.posted, s.probes = matching.Posted[*Request]{}, matching.Posted[*Request]{}
	s.unexpected = matching.Unexpected[*message]{}
	if e.closedSpaces.push(s); e.closedSpaces.len() > maxClosedSpaces {
		oldest := e.closedSpaces.pop()
		oldest.opened = false
		oldest.dropIfUnused()
	}
}

// sink returns a receive without room, which nobody waits for. The sender of a
// large message so hears that no byte of it is wanted.
func (s *Space) sink() *Request { return newRequest(kindRecv, s, nil, nil) }

// close ends the sending half of a lane whose space has been closed.
func (l *Lane) close() {
	c, err := l.conn, l.space.invalid
	c.tx.Lock()
	l.clear = false
	c.tx.Unlock()
	if c.ended {
		return
	}
	l.failUnbegun(err)
	for _, r := range c.outbound {
		if r.lane == l {
			c.failUnbegun(r, err)
		}
	}
	if l.named && c.numbers.mayRetire {
		c.numbers.retiring++
	}
	l.readyNode.remove()
	c.ready.push(&l.readyNode, l)
	l.dropIfSpent()
	c.transmit()
}

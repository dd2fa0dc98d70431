package stream

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

const (
	// maxStreams is how many streams each side may open on one connection.
	maxStreams = 1024
	// growthBytes is what the windows of one connection may grow by, together.
	growthBytes = 8 << 20
)

// session is this side's share of one connection. It lives as long as that does.
type session struct {
	hub    *hub
	lane   *spindle.Conn // in mainSpace
	sweeps chan struct{} // has an element while a sweep is due
	growth atomic.Int64  // of growthBytes, in use
	outbox outbox
	holdup holdup

	// hub.mu guards these.
	streams map[streamID]*Conn // until their last messages have passed
	opened  [2]int             // how many of them, by the id's lowest bit
	home    *listener          // the one with an address that took the connection
	users   int                // streams that are not closed, and whatever else needs the connection
	route   *route             // nil unless Dial has made the connection
	idle    *time.Timer
}

// serve sweeps when the peer asks for it, until the connection ends. Streams
// outlive that: they can still read what has arrived.
func (s *session) serve() {
	for {
		select {
		case <-s.sweeps:
			s.sweep()
		case <-s.lane.Done():
			s.hub.forget(s)
			return
		}
	}
}

func (s *session) sweep() {
	s.hub.mu.Lock()
	streams := slices.Collect(maps.Values(s.streams))
	s.hub.mu.Unlock()
	scratch := make([]byte, maxChunkBytes)
	for _, c := range streams {
		c.sweep(scratch)
	}
}

// hasRoom reports whether the side that opened id may have another stream. The
// caller holds hub.mu, as for add.
func (s *session) hasRoom(id streamID) bool { return s.opened[id&openedHere] < maxStreams }

func (s *session) add(c *Conn) {
	s.streams[c.id] = c
	s.opened[c.id&openedHere]++
	s.users++
}

// remove is called when both of c's directions have ended.
func (s *session) remove(c *Conn) {
	s.growth.Add(int64(firstWindowBytes - c.in.window))
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	delete(s.streams, c.id)
	s.opened[c.id&openedHere]--
}

// widen returns by how much a window may grow: n bytes or none.
func (s *session) widen(n int) int {
	if n != 0 && s.growth.Add(int64(n)) > growthBytes {
		s.growth.Add(int64(-n))
		return 0
	}
	return n
}

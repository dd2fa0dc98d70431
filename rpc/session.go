package rpc

import (
	"fmt"

	"github.com/spindle-go/spindle"
)

// maxSessions is the most clients that one connection carries.
const maxSessions = 1024

// caller is a connection on which a client has said hello.
type caller struct {
	conn     *spindle.Conn
	bodies   *spindle.Conn
	onSocket bool // so a reply that is sent alone costs a system call
	out      outbox
	sessions map[uint32]*session
	waiting  int // bytes of requests that have not started
}

// session is the server's side of a client's link. A request runs only in a
// session that has not ended, and a session's goodbye says which calls started:
// so a client may send any other again, whatever is still on its way here.
type session struct {
	caller   *caller
	id       callID
	calls    []*call // by slot, until they are answered
	started  []uint8 // by slot: the turn of its last request if that started, else 0
	replying int     // replies being sent outside the lock, which the goodbye follows
	ended    bool
}

// greet answers a hello.
func (s *Server) greet(conn *spindle.Conn, tag spindle.Tag) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, id := s.callerOn(conn), newCallID(idOf(tag).session(), 0, 0)
	switch {
	case versionOf(tag) != version:
		from.out.send(id.tag(kindReject), fmt.Appendf(nil, "it speaks version %d of rpc, not %d", version, versionOf(tag)))
	case from.sessions[id.session()] != nil:
		s.expel(from.sessions[id.session()], "a second hello")
	case s.draining:
		from.out.send(id.tag(kindDraining), nil)
	case len(from.sessions) == maxSessions:
		from.out.send(id.tag(kindReject), fmt.Appendf(nil, "the connection has its limit of %d clients", maxSessions))
	default:
		from.sessions[id.session()] = &session{caller: from, id: id}
		from.out.send(id.tag(kindWelcome), nil)
	}
}

func (s *Server) callerOn(conn *spindle.Conn) *caller {
	from := s.callers[conn]
	if from == nil {
		from = &caller{conn: conn, onSocket: conn.Plugin() == "tcp", bodies: s.node.Space(bodySpace).On(conn), sessions: map[uint32]*session{}}
		from.out.conn, from.out.log = s.node.Space(replySpace).On(conn), &s.log
		s.callers[conn] = from
		go s.watch(from)
	}
	return from
}

// watch cancels a connection's calls when it ends.
func (s *Server) watch(from *caller) {
	select {
	case <-from.conn.Done():
	case <-s.life.Done():
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endSessions(from)
	delete(s.callers, from.conn)
}

func (s *Server) endSessions(from *caller) {
	for _, ss := range from.sessions {
		s.endSession(ss)
	}
}

func (s *Server) expel(ss *session, violation string) {
	s.log.Warn().Str("peer", ss.caller.conn.PeerName()).Str("violation", violation).Msg("a client broke the protocol; its calls are cancelled")
	s.endSession(ss)
}

func (s *Server) endSession(ss *session) {
	ss.ended = true
	delete(ss.caller.sessions, ss.id.session())
	for _, c := range ss.calls {
		if c != nil {
			s.forget(c)
			c.end()
		}
	}
	ss.goodbyeIfDue()
}

func (ss *session) goodbyeIfDue() {
	if ss.ended && ss.replying == 0 {
		ss.caller.out.send(ss.id.tag(kindGoodbye), ss.started)
	}
}

// claim notes a new request, and reports whether its slot is free.
func (ss *session) claim(id callID) bool {
	for len(ss.calls) <= id.slot() {
		ss.calls, ss.started = append(ss.calls, nil), append(ss.started, 0)
	}
	if ss.calls[id.slot()] != nil || id.turn() == 0 {
		return false
	}
	ss.started[id.slot()] = 0
	return true
}

// find returns the call with that id if it is still to be answered, or nil.
func (ss *session) find(id callID) *call {
	if id.slot() < len(ss.calls) {
		if c := ss.calls[id.slot()]; c != nil && c.id == id {
			return c
		}
	}
	return nil
}

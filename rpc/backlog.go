package rpc

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle"
)

// This file keeps the receiver from waiting for a sender. A message that has been
// announced and is not whole yet starts a backlog for its connection, and the later
// ones join it, so that a cancel never overtakes its request.

// maxBacklog is far more messages than clients that keep to their slots send
// without an answer.
const maxBacklog = 1 << 16

// arrival is a message in a backlog.
type arrival struct {
	receive *spindle.Request
	data    []byte // nil if it was thrown away for lack of room
}

type backlog struct {
	arrivals []arrival // the first stays until it has been dealt with
	bytes    int
}

type backlogs struct {
	count atomic.Int32 // of byConn; only the receiver raises it

	mu     sync.Mutex
	byConn map[*spindle.Conn]*backlog
}

// collect takes the message that a probe has found, and reports whether it is in
// r.in. If not, it is in a backlog or gone.
func (s *Server) collect(r *receiver, found spindle.Status) (spindle.Status, bool) {
	if r.conn != found.Conn {
		r.conn, r.requests = found.Conn, s.requests.On(found.Conn)
	}
	if s.backlogs.count.Load() != 0 && s.joinBacklog(r, found) {
		return found, false
	}
	receive := r.requests.PostRecv(spindle.Match{Tag: found.Tag}, r.in[:])
	select {
	case <-receive.Done():
		return outcome(receive)
	default:
	}
	receive.Cancel() // too late for this message, but no other is awaited if it is withdrawn
	b := &backlog{arrivals: []arrival{{receive, r.in[:]}}, bytes: maxShort}
	r.in = newBuffer()
	s.backlogs.mu.Lock()
	s.backlogs.byConn[found.Conn] = b
	s.backlogs.count.Add(1)
	s.backlogs.mu.Unlock()
	go s.clearBacklog(found.Conn, b)
	return found, false
}

// outcome waits for a receive, at most until its connection ends, and reports
// whether it has a message.
func outcome(receive *spindle.Request) (spindle.Status, bool) {
	status, err := receive.Wait(context.Background())
	receive.Release()
	return status, err == nil || errors.Is(err, spindle.ErrTruncated)
}

// joinBacklog reports false if the message's connection has no backlog.
func (s *Server) joinBacklog(r *receiver, found spindle.Status) bool {
	s.backlogs.mu.Lock()
	defer s.backlogs.mu.Unlock()
	b := s.backlogs.byConn[found.Conn]
	if b == nil {
		return false
	}
	var a arrival
	if b.bytes < s.config.MaxBuffered && len(b.arrivals) < maxBacklog {
		a.data = make([]byte, min(found.Len, maxShort))
	}
	a.receive = r.requests.PostRecv(spindle.Match{Tag: found.Tag}, a.data)
	a.receive.Cancel() // as in collect
	if len(b.arrivals) > maxBacklog {
		return true
	}
	b.arrivals, b.bytes = append(b.arrivals, a), b.bytes+len(a.data)
	if len(b.arrivals) > maxBacklog {
		s.log.Warn().Str("peer", found.Conn.PeerName()).Msg("a client keeps sending behind a message that it does not finish; its connection is aborted")
		go found.Conn.Abort()
	}
	return true
}

// clearBacklog deals with b's messages as they become whole. It may outlast the
// server, so that a hello is still answered.
func (s *Server) clearBacklog(conn *spindle.Conn, b *backlog) {
	s.backlogs.mu.Lock()
	defer s.backlogs.mu.Unlock()
	for len(b.arrivals) != 0 {
		a := b.arrivals[0]
		s.backlogs.mu.Unlock()
		if status, ok := outcome(a.receive); ok {
			if c := s.take(new(receiver), status, a.data); c != nil {
				go s.work(c, nil)
			}
		}
		s.backlogs.mu.Lock()
		b.arrivals[0] = arrival{}
		b.arrivals, b.bytes = b.arrivals[1:], b.bytes-len(a.data)
	}
	delete(s.backlogs.byConn, conn)
	s.backlogs.count.Add(-1)
}

package rpc

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spindle-go/spindle"
)

// This file is the server's fast path: from a request to its reply.

// receiver is the state of the one goroutine that takes a server's messages. If
// the monitor replaces it, it keeps all this for the handler that it is in.
type receiver struct {
	in, out *[maxShort]byte
	recent  *session
	spare   call
	misses  int // looks ahead in a row that found nothing

	conn, requests *spindle.Conn // the last message's connection, and the same in requestSpace
}

func (s *Server) receive() {
	r := &receiver{in: newBuffer(), out: newBuffer()}
	for {
		// Recv would wait for the sender of a message that is not whole yet.
		found, err := s.requests.Probe(s.life, spindle.AnyTag)
		if err != nil {
			close(s.received)
			return
		}
		status, ok := s.collect(r, found)
		if !ok {
			continue
		}
		c := s.take(r, status, r.in[:])
		if c == nil || s.handOff(r, c) {
			continue
		}
		if c.session.caller.onSocket {
			s.lookAhead(r)
		}
		if !s.runHere(r, c) {
			return
		}
	}
}

// handOff gives c a goroutine if its method's pace calls for one.
func (s *Server) handOff(r *receiver, c *call) bool {
	slow := c.handler.pace.slow()
	if c.handler.onPoller || !slow && !c.handler.pace.heavy() {
		return false
	}
	_, err := s.requests.TryProbe(spindle.AnyTag)
	alone := err != nil
	if alone && !slow {
		return false
	}
	go s.work(c, r.in)
	r.in = newBuffer()
	if alone {
		runtime.Gosched() // or the handler would wait for another processor to wake
	}
	return true
}

// lookAhead takes in the requests that have arrived behind this one. A receive that
// finds its message taken in does not flush the link, so their replies leave in one
// system call. Looking costs one too, so it is rare while it finds nothing.
func (s *Server) lookAhead(r *receiver) {
	const eagerLooks, rareLooks = 4, 32
	if r.misses++; r.misses > eagerLooks && r.misses%rareLooks != 0 {
		return
	}
	if _, err := s.requests.TryProbe(spindle.AnyTag); err == nil {
		r.misses = 0
	}
}

// runHere runs c, and reports whether this goroutine is still the receiver.
func (s *Server) runHere(r *receiver, c *call) bool {
	start, pace := now(), &c.handler.pace
	s.monitor.enter(pace, start)
	s.run(c, r.out, start)
	return s.monitor.leave(pace, start)
}

// take deals with one message, and returns a call that has begun, or nil. in
// is the buffer that it was received in, or nil if there was no room for one.
func (s *Server) take(r *receiver, status spindle.Status, in []byte) (c *call) {
	id, k := idOf(status.Tag), kindOf(status.Tag)
	if k == kindHello {
		s.greet(status.Conn, status.Tag)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ss := r.recent
	if ss == nil || ss.ended || ss.caller.conn != status.Conn || ss.id.session() != id.session() {
		from := s.callers[status.Conn]
		if from == nil || from.sessions[id.session()] == nil {
			return nil // it has had its goodbye, perhaps from an earlier server
		}
		ss = from.sessions[id.session()]
		r.recent = ss
	}

	var h head
	switch {
	case versionOf(status.Tag) != version:
		s.expel(ss, "a change of version")
	case k == kindLeave:
		s.endSession(ss)
	case k == kindCancel, k == kindExpire:
		if c := ss.find(id); c != nil {
			s.cancel(c, k == kindExpire)
		}
	case k != kindShort && k != kindLong:
		s.expel(ss, "a message of an unknown kind")
	case !ss.claim(id):
		s.expel(ss, "a request in a slot that is not free")
	case in == nil:
		ss.caller.out.send(id.tag(kindBusy), nil)
	case status.N != status.Len || !h.parse(k, in[:status.N:status.N]):
		ss.caller.out.send(id.tag(kindError), encodeError(newError(ErrInvalid, "%w", errMalformed)))
	default:
		return s.admit(ss, id, k, &h, &r.spare)
	}
	return nil
}

// work runs c on a goroutine of its own. in is the buffer of its request, or nil.
func (s *Server) work(c *call, in *[maxShort]byte) {
	out := newBuffer()
	s.run(c, out, now())
	buffers.Put(out)
	if in != nil {
		buffers.Put(in)
	}
}

// run calls the handler and answers, however that ends.
func (s *Server) run(c *call, out *[maxShort]byte, start time.Duration) {
	returned := false
	defer func() {
		if !returned {
			s.answer(c, kindError, encodeError(s.panicked(c, recover())))
		}
	}()
	k := kindShort
	reply, err := c.handler.serve(c, c.request, out[:0])
	c.handler.pace.took(now() - start)
	switch {
	case err != nil:
		k, reply = kindError, encodeHandlerError(err) // which runs the user's code too
	case len(reply) > s.config.MaxMessage:
		k, reply = kindError, encodeError(tooLarge("reply", len(reply), "ServerConfig", s.config.MaxMessage))
	case len(reply) > maxShort:
		k = kindLong
	}
	returned = true
	s.answer(c, k, reply)
}

func (s *Server) panicked(c *call, value any) error {
	text := "the handler ended its goroutine"
	if value != nil {
		text = fmt.Sprint(value)
	}
	s.log.Error().Str("method", c.handler.name).Str("peer", c.session.caller.conn.PeerName()).
		Str("panic", text).Bytes("stack", debug.Stack()).Msg("a handler panicked")
	return newError(ErrPanic, "%s", text)
}

// answer sends the outcome of a call that has run, unless it has been dismissed.
func (s *Server) answer(c *call, k kind, reply []byte) {
	ss := c.session
	s.mu.Lock()
	if c.unanswered() {
		ss.calls[c.id.slot()] = nil
		ss.replying++
		s.mu.Unlock()
		if out := &ss.caller.out; k == kindLong {
			out.send(c.id.tag(kindLong), appendLength(nil, len(reply)))
			out.post(c.id.tag(kindBody), reply)
		} else {
			out.send(c.id.tag(k), reply)
		}
		s.mu.Lock()
		ss.replying--
		ss.goodbyeIfDue()
	}
	c.request = nil
	next := s.vacate()
	s.mu.Unlock()
	c.end()
	if next != nil {
		go s.work(next, nil)
	}
}

package rpc

import (
	"bytes"
	"container/list"
	"context"
	"time"

	"github.com/spindle-go/spindle"
)

// This file decides whether a request starts, waits here or goes back to its
// client. All but fetch is called with Server.mu held.

// strayWait is how long the body of a call whose session has ended is waited for,
// to be thrown away.
const strayWait = 10 * time.Second

// expiryLead is how far ahead a call's deadline may be for its client's word that it
// has passed to be left to the clock here.
const expiryLead = time.Second

// call is a request on the server, and its handler's context.
type call struct {
	lazyContext
	session  *session
	id       callID
	handler  *handler
	metadata []byte
	request  []byte

	queued   *list.Element
	fetching *spindle.Request // the receive of a long request's body
}

func (c *call) Value(key any) any {
	switch key.(type) {
	case callKey:
		return c
	case outgoingKey:
		return nil
	}
	return c.lazyContext.Value(key)
}

// unanswered reports whether the client still waits for c.
func (c *call) unanswered() bool { return c.session.calls[c.id.slot()] == c }

// admit takes a well-formed request, and returns its call if that is to run now.
// spare, which is not in use, serves for a handler that borrows its context.
func (s *Server) admit(ss *session, id callID, k kind, h *head, spare *call) *call {
	from, method := ss.caller, (*s.handlers.Load())[string(h.method)]
	full := s.running == s.config.MaxConcurrent
	waits := full || k == kindLong
	switch {
	case s.draining:
		from.out.send(id.tag(kindDraining), nil)
		return nil
	case method == nil:
		from.out.send(id.tag(kindError), encodeError(newError(ErrUnknownMethod, "the server has no %q", string(h.method))))
		return nil
	case h.length > s.config.MaxMessage:
		from.out.send(id.tag(kindError), encodeError(tooLarge("request", h.length, "ServerConfig", s.config.MaxMessage)))
		return nil
	case s.clogged(from), waits && from.waiting >= s.config.MaxBuffered, full && s.queue.Len()+s.fetching >= s.config.MaxQueue:
		from.out.send(id.tag(kindBusy), nil)
		return nil
	}

	c := spare
	if method.onPoller && !waits {
		*c = call{metadata: h.metadata}
	} else if c = new(call); len(h.metadata) != 0 {
		c.metadata = bytes.Clone(h.metadata)
	}
	c.session, c.id, c.handler, c.request = ss, id, method, h.body
	if h.timeout != 0 {
		c.deadline = time.Now().Add(h.timeout)
	}
	ss.calls[id.slot()] = c
	switch {
	case !waits:
		s.begin(c)
		return c
	case k == kindLong:
		charge := len(c.metadata) + h.length + messageCharge
		from.waiting += charge
		s.fetching++
		go s.fetch(c, h.length, charge)
	default:
		c.request = bytes.Clone(c.request)
		s.enqueue(c)
	}
	return nil
}

// clogged reports whether a connection has to take its replies before it gets more.
func (s *Server) clogged(from *caller) bool {
	return from.out.bytes.Load() >= int64(s.config.MaxBuffered)
}

// begin is the point after which a call is never retried.
func (s *Server) begin(c *call) {
	s.running++
	c.session.started[c.id.slot()] = c.id.turn()
}

func (c *call) charge() int { return len(c.metadata) + len(c.request) + messageCharge }

func (s *Server) enqueue(c *call) {
	c.queued = s.queue.PushBack(c)
	c.session.caller.waiting += c.charge()
}

func (s *Server) dequeue(c *call) {
	s.queue.Remove(c.queued)
	c.queued = nil
	c.session.caller.waiting -= c.charge()
}

// vacate ends a handler's hold on the limit, and returns the call that has begun
// in its place, or nil.
func (s *Server) vacate() *call {
	if s.running--; s.draining && s.running == 0 {
		close(s.drained)
	}
	for s.queue.Len() != 0 {
		c := s.queue.Front().Value.(*call)
		if err := c.Err(); err != nil {
			s.dismiss(c, kindError, encodeError(err))
		} else if s.clogged(c.session.caller) {
			s.dismiss(c, kindBusy, nil)
		} else {
			s.dequeue(c)
			s.begin(c)
			return c
		}
	}
	return nil
}

// forget frees c's slot. If its handler runs, the reply will be dropped.
func (s *Server) forget(c *call) {
	c.session.calls[c.id.slot()] = nil
	if c.queued != nil {
		s.dequeue(c)
	}
	if c.fetching != nil {
		c.fetching.Cancel()
	}
}

// dismiss answers c in its handler's place.
func (s *Server) dismiss(c *call, k kind, data []byte) {
	s.forget(c)
	c.session.caller.out.send(c.id.tag(k), data)
}

// cancel answers at once, so that a handler which ignores its context does not
// hold the client's slot.
func (s *Server) cancel(c *call, expired bool) {
	s.dismiss(c, kindError, encodeError(ErrCanceled))
	// A deadline that is about to pass gives the right error. One that is not, as
	// after a request that was long on its way, must not keep the handler going.
	if !expired || c.deadline.IsZero() || time.Until(c.deadline) > expiryLead {
		c.end()
	}
}

// fetch receives a long request's body, and then runs or queues the call. Until
// then the call holds memory only, so a slow transfer keeps no handler out.
func (s *Server) fetch(c *call, length, charge int) {
	from, match := c.session.caller, spindle.Match{Tag: c.id.tag(kindBody)}
	body := make([]byte, length)
	var status spindle.Status
	var err error

	s.mu.Lock()
	if c.unanswered() {
		// Posted first, so that a body is never left behind by its cancel.
		receive := from.bodies.PostRecv(match, body)
		c.fetching = receive
		from.out.send(c.id.tag(kindProceed), nil)
		s.mu.Unlock()
		status, err = receive.Wait(context.Background())
		s.mu.Lock()
	}
	from.waiting -= charge
	s.fetching--
	c.fetching, c.request = nil, body
	runs, stray := false, err != nil && c.session.ended
	switch {
	case !c.unanswered():
	case s.draining, err != nil && from.conn.Err() != nil:
		s.dismiss(c, kindDraining, nil)
	case err != nil || status.Len != length:
		s.dismiss(c, kindError, encodeError(newError(ErrInvalid, "the request's body is not of the length announced")))
	case s.running == s.config.MaxConcurrent:
		s.enqueue(c)
	default:
		s.begin(c)
		runs = true
	}
	s.mu.Unlock()

	if runs {
		s.work(c, nil)
	} else if stray {
		ctx, cancel := context.WithTimeout(s.node.Context(), strayWait)
		defer cancel()
		_, _ = from.bodies.Recv(ctx, match, nil)
	}
}

func tooLarge(what string, length int, config string, limit int) *Error {
	return newError(ErrTooLarge, "the %s has %d bytes, and %s.MaxMessage is %d", what, length, config, limit)
}

package engine

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/plugins"
)

// recvQueued is the rest of Recv, which holds mu, when the fast path does not
// serve.
func (s *Space) recvQueued(ctx context.Context, from *Lane, m Match, buf []byte) (Status, error) {
	if msg := s.find(from, m); msg != nil && msg.transfer == nil && msg.loaned == nil && !s.slow {
		st := msg.status()
		st.N = copy(buf, msg.payload())
		msg.discard()
		s.e.unlock()
		return st, truncation(st)
	}
	r := newRequest(kindRecv, s, from, buf)
	r.post(m)
	return r.result(ctx)
}

// recvBehind is the rest of Recv when it has found a frame that needs the full
// treatment. The receive is posted first, since the frame may well be for it.
func (s *Space) recvBehind(ctx context.Context, from *Lane, m Match, buf []byte, c *Conn, f *plugins.Frame) (Status, error) {
	r := newRequest(kindRecv, s, from, buf)
	r.post(m)
	c.acceptBehind(f)
	return r.result(ctx)
}

func (c *Conn) acceptBehind(f *plugins.Frame) {
	c.accept(f, false)
	if c.outgoing {
		c.transmit()
	}
}

// result ends a blocking call: it waits for r, releases mu and recycles r.
func (r *Request) result(ctx context.Context) (Status, error) {
	r.finish(ctx)
	r.e.unlock()
	st, err := r.status, r.err
	r.Release()
	return st, err
}

// PostRecv starts a receive.
func (s *Space) PostRecv(from *Lane, m Match, buf []byte) *Request {
	return newRequest(kindRecv, s, from, buf).start(m)
}

func (r *Request) start(m Match) *Request {
	e := r.e
	e.lock()
	r.post(m)
	e.unlock()
	return r
}

// RecvMessage receives a message into memory that it allocates. It returns the
// lane that the message came in.
func (s *Space) RecvMessage(ctx context.Context, from *Lane, m Match) (*Lane, Status, []byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, Status{}, nil, err
	}
	r := newRequest(kindRecvAlloc, s, from, nil)
	s.e.lock()
	s.e.calls++
	r.post(m)
	lane := r.awaitLane(ctx)
	st, data, err := r.status, r.buf, r.err
	r.Release()
	if err != nil {
		data = nil
	}
	return lane, st, data, err
}

// awaitLane waits for a receive and releases mu. It returns the lane that the
// message came in.
func (r *Request) awaitLane(ctx context.Context) (lane *Lane) {
	r.finish(ctx)
	if st := r.status; st.Lane != nil {
		if lane = r.lane; lane == nil {
			lane = st.Lane.conn.lane(r.space)
			lane.dropIfSpent()
		}
	}
	r.e.unlock()
	return lane
}

func (s *Space) find(from *Lane, m Match) *message {
	if s.unexpected.Len() == 0 || from == nil && s.e.refusal != nil {
		return nil
	}
	if entry := s.unexpected.Find(pattern(from, m)); entry != nil {
		return entry.Value
	}
	return nil
}

// post matches a new receive to a message that waits, or else queues it.
func (r *Request) post(m Match) {
	s := r.space
	r.activate(m)
	msg := s.find(r.lane, m)
	if r.serial != 0 {
		r.reportSearch(msg)
	}
	if msg != nil {
		s.posted.Stamp(&r.posted, pattern(r.lane, m))
		r.take(msg)
	} else if err := s.exhausted(r.lane); err != nil {
		r.complete(err)
	} else {
		s.posted.Add(&r.posted, pattern(r.lane, m))
		r.note(event.InsertPosted)
	}
}

// repost returns a receive to its place after its message was withdrawn.
func (r *Request) repost() {
	s, p := r.space, r.posted.Pattern()
	r.status, r.message = Status{}, 0
	if r.abandoned != nil {
		r.complete(r.abandoned)
	} else if msg := s.find(r.lane, Match{p.Tag, p.Ignore}); msg != nil {
		if r.serial != 0 || msg.serial != 0 { // or the message would pass for discarded
			r.reportTaking(msg)
		}
		r.take(msg)
	} else if err := s.exhausted(r.lane); err != nil {
		r.complete(err)
	} else {
		s.posted.Restore(&r.posted)
		r.note(event.InsertPosted)
	}
}

// take gives a waiting message to r, which is not queued.
func (r *Request) take(msg *message) {
	if !r.match(msg.lane, msg.entry.Tag(), msg.length, msg.loaned != nil) {
		return
	}
	if p := msg.loaned; p != nil {
		msg.loaned = nil
		msg.discard()
		r.takeLoaned(p)
		return
	}
	if t := msg.transfer; t != nil {
		t.redirect(r)
		return
	}
	r.inherit(msg, msg.length)
	msg.discard()
	r.received()
}

// match prepares r for a message. It reports false if r has failed instead, and
// the message stays for another receive.
func (r *Request) match(l *Lane, tag uint64, length int, loaned bool) bool {
	c := l.conn
	r.status = Status{Lane: c.main, Tag: tag, Len: length}
	l.space.recent = l
	if r.kind == kindRecv {
		return true
	}
	r.owned.release() // it may have been matched to a message that was withdrawn
	if r.owned = nil; r.kind == kindBorrow && loaned {
		return true
	}
	if limit := r.e.opts.MaxAlloc; !r.canTake(length, loaned) {
		r.complete(fmt.Errorf("%w: %d bytes from %q, and MaxAlloc is %d: take it with Recv, or raise SPINDLE_MAX_ALLOC", errs.ErrTooLarge, length, c.peer, limit))
		return false
	}
	if r.kind == kindBorrow {
		r.owned = newBuffer(length)
		r.buf = r.owned.bytes[:length:length]
	} else {
		r.buf = make([]byte, length)
	}
	return true
}

func (r *Request) canTake(length int, loaned bool) bool {
	return r.kind == kindRecv || r.kind == kindBorrow && loaned || length <= r.e.opts.MaxAlloc
}

// received completes a receive whose buffer has been filled.
func (r *Request) received() {
	r.status.N = min(r.room(), r.status.Len)
	r.complete(truncation(r.status))
}

func truncation(st Status) error {
	if st.N == st.Len {
		return nil
	}
	return fmt.Errorf("%w: %d bytes were sent, and the buffer holds %d", errs.ErrTruncated, st.Len, st.N)
}

// claim removes and returns the earliest posted receive that takes a new
// message, or nil.
func (l *Lane) claim(tag uint64, length int, loaned bool) *Request {
	observed := l.conn.e.observesIncoming
	if observed {
		l.reportArrival(tag, length)
	}
	for q := &l.space.posted; q.Len() != 0; {
		entry := q.Find(l.conn.source, tag)
		if entry == nil {
			break
		}
		r := entry.Value
		if r.unpost(q); r.match(l, tag, length, loaned) {
			if observed {
				l.reportClaim(r, tag, length)
			}
			return r
		}
	}
	if l.space.closed {
		if observed {
			l.reportClaim(nil, tag, length)
		}
		r := l.space.sink()
		r.match(l, tag, length, loaned)
		return r
	}
	return nil
}

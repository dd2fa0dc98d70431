package stream

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle"
)

// maxPosted is far above what the streams of a connection can have to tell a peer
// that keeps to the protocol.
const maxPosted = 64 * maxStreams

// outbox has the small messages that could not leave at once.
type outbox struct {
	// origin is any message that came in the lane. A Reply to it never blocks, and
	// unlike a posted send it survives the node's Close.
	origin atomic.Pointer[spindle.Message]

	mu       sync.Mutex
	posted   []*spindle.Request // those that Reply could not take
	dirty    bool               // something was queued since the flusher last looked
	flushing bool
}

func (o *outbox) heard(m spindle.Message) {
	if o.origin.Load() == nil {
		origin := m
		origin.Data = nil
		o.origin.Store(&origin)
	}
}

// send sends a message, and waits if it has to.
func (s *session) send(ctx context.Context, tag spindle.Tag, data []byte) error {
	// Of a longer one TrySend would queue a copy, whose wait no holdup would see.
	if len(data) <= s.hub.eagerBytes {
		if err := s.lane.TrySend(tag, data); err == nil || !errors.Is(err, spindle.ErrWouldBlock) {
			return err
		}
	}
	defer s.holdup.leave(s.holdup.enter())
	return s.lane.Send(ctx, tag, data)
}

// tell sends a small message behind all earlier ones, and never blocks. It has no
// error to report: the end of the connection shows in every Read and Write.
func (s *session) tell(tag spindle.Tag, body []byte) {
	if !errors.Is(s.lane.TrySend(tag, body), spindle.ErrWouldBlock) {
		return
	}
	o := &s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if origin := o.origin.Load(); origin == nil || origin.Reply(tag, body) != nil {
		if k, _ := parseTag(tag); k == kindCredit && len(o.posted) >= maxPosted {
			return // the peer sends on credit that it cannot have seen, and will run out
		}
		o.posted = append(o.posted, s.lane.PostSend(tag, slices.Clone(body)))
	}
	if o.dirty = true; !o.flushing {
		o.flushing = true
		go s.flush()
	}
}

// flush stands for the queued messages as a waiting sender, until they have left.
func (s *session) flush() {
	o := &s.outbox
	for {
		o.mu.Lock()
		posted, dirty := o.posted, o.dirty
		o.posted, o.dirty, o.flushing = nil, false, dirty
		o.mu.Unlock()
		if !dirty {
			return
		}
		period := s.holdup.enter()
		// These fail only with the connection.
		_ = spindle.WaitAll(context.Background(), posted...)
		_ = s.lane.Flush(context.Background())
		s.holdup.leave(period)
	}
}

func (o *outbox) busy() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.flushing
}

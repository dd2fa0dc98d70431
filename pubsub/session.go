package pubsub

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

// lastID numbers the sessions of the process, so no two on a connection collide.
var lastID atomic.Uint64

// session is a subscription from its hello to its end. A Subscriber has a new one
// after each break.
type session struct {
	id         uint64
	lane, acks *spindle.Conn
	ctx        context.Context // ends when nothing more will be read
	cancel     context.CancelFunc

	// mu lets release cancel the receive that Recv waits for. Receives are posted,
	// because a blocking one would need a context that merges the caller's with ctx.
	mu     sync.Mutex
	posted *spindle.Request

	// The bye waits for the requests under way. A hello behind it would start a
	// subscription that nobody reads or ends.
	requests sync.WaitGroup // added to under mu, while ctx lasts
	greeted  bool           // the hello has left; requests orders the read
	left     chan struct{}  // closed when a borrowed connection has no more of it

	// These are the reader's.
	decoder     decoder
	window      uint64
	read, acked progress
	scratch     pair
}

func newSession(life context.Context, node *spindle.Node, conn *spindle.Conn) *session {
	s := &session{id: lastID.Add(1) & idMask, lane: node.Space(mainSpace).On(conn), acks: node.Space(ackSpace).On(conn)}
	s.left = make(chan struct{})
	s.ctx, s.cancel = context.WithCancel(life)
	return s
}

// within runs a request, and ends it with the session or after the timeout.
func (s *session) within(ctx context.Context, timeout time.Duration, request func(context.Context) error) error {
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return errEnded
	}
	s.requests.Add(1)
	s.mu.Unlock()
	defer s.requests.Done()

	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := request(limited)
	switch {
	case err == nil || limited.Err() == nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case s.ctx.Err() != nil:
		return errEnded
	}
	return unanswered(s.lane, timeout)
}

func unanswered(conn *spindle.Conn, timeout time.Duration) error {
	return fmt.Errorf("%w has answered on the %v within %v", ErrNoPublisher, conn, timeout)
}

func otherVersion(ver int) error {
	return fmt.Errorf("%w: the publisher speaks version %d, and this subscriber version %d", ErrProtocol, ver, version)
}

var errEnded = errors.New("the subscription has ended")

func (s *session) hello(ctx context.Context, w wish) error {
	if err := s.lane.Send(ctx, makeTag(kindHello, s.id), w.encode()); err != nil {
		return err
	}
	s.greeted = true
	k, payload, err := s.receive(ctx)
	if err != nil {
		return err
	}
	window, _, ok := parsePair(payload)
	if k != kindWelcome || !ok || window == 0 || window > maxWindowBytes {
		return malformed("welcome")
	}
	s.window = window
	return nil
}

// change has one caller at a time.
func (s *session) change(ctx context.Context, w wish) error {
	if err := s.lane.Send(ctx, makeTag(kindChange, s.id), w.encode()); err != nil {
		return err
	}
	for answer := new(pair); ; {
		st, err := s.lane.Recv(ctx, matchLike(kindChanged, classMask, s.id), answer[:])
		serial, why, ok := parsePair(answer[:st.N])
		switch ver, k, _ := parseTag(st.Tag); {
		case err != nil && !errors.Is(err, spindle.ErrTruncated):
			return err
		case ver != version:
			return otherVersion(ver)
		case err != nil || !ok || k != kindChanged:
			return malformed("answer")
		case why != 0:
			return errEnded
		case serial == w.serial:
			return nil
		}
		// That answered a call which gave up waiting.
	}
}

// fill gives the decoder its next frame.
func (s *session) fill(ctx context.Context) error {
	if s.read.frames-s.acked.frames >= ackFrames || 2*(s.read.bytes-s.acked.bytes) >= s.window {
		if err := s.acknowledge(ctx); err != nil {
			return err
		}
	}
	k, payload, err := s.receive(ctx)
	if err != nil {
		return err
	}
	if k != kindGap {
		s.read.add(len(payload))
	}
	return s.decoder.accept(k, payload)
}

// acknowledge fails only with ctx: what has arrived on a connection that has ended
// is still to be read.
func (s *session) acknowledge(ctx context.Context) error {
	tag, payload := makeTag(kindAck, s.id), s.scratch.set(s.read.frames, s.read.bytes)
	if err := s.acks.TrySend(tag, payload); errors.Is(err, spindle.ErrWouldBlock) {
		both, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		if s.acks.Send(both, tag, payload) != nil && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	s.acked = s.read
	return nil
}

// receive returns the next frame, or an end as its error. If ctx ends, the receive
// stays posted for the next call.
func (s *session) receive(ctx context.Context) (kind, []byte, error) {
	buffer := s.decoder.buffer()
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return 0, nil, errEnded
	}
	if s.posted == nil {
		s.posted = s.lane.PostRecv(matchLike(kindBatch, classMask, s.id), buffer)
	}
	request := s.posted
	s.mu.Unlock()

	st, err := request.Wait(ctx)
	if err != nil && ctx.Err() != nil {
		return 0, nil, ctx.Err()
	}
	s.mu.Lock()
	s.posted = nil
	s.mu.Unlock()
	request.Release()

	switch ver, k, _ := parseTag(st.Tag); {
	case err != nil && !errors.Is(err, spindle.ErrTruncated):
		return 0, nil, err
	case ver != version:
		return 0, nil, otherVersion(ver)
	case err != nil:
		return 0, nil, fmt.Errorf("%w: a frame of %d bytes", ErrProtocol, st.Len)
	case k == kindEnd:
		why, missed, ok := parsePair(buffer[:st.N])
		if !ok {
			return 0, nil, malformed("end")
		}
		s.decoder.dropped += missed
		return 0, nil, reason(why).err()
	default:
		return k, buffer[:st.N], nil
	}
}

// release follows the end of ctx. It waits for the publisher until the timeout.
func (s *session) release(dialled bool, timeout time.Duration) {
	s.mu.Lock()
	if s.posted != nil {
		s.posted.Cancel()
	}
	s.mu.Unlock()

	// A node that closes ends these calls itself, and the connection in order.
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if dialled {
		// The publisher sees the connection end, in whichever way.
		_ = s.lane.Shutdown(ctx)
		return
	}
	go s.leave()
	select {
	case <-s.left:
	case <-ctx.Done():
	}
}

// leave says bye on a connection that lives on, and takes every frame up to the
// farewell. Only the connection's end cuts it short: without the bye a publisher
// would wait for this subscriber, and late frames would stay in the budget.
func (s *session) leave() {
	defer close(s.left)
	if s.requests.Wait(); !s.greeted {
		return
	}
	ctx := context.Background()
	_ = s.lane.Send(ctx, makeTag(kindBye, s.id), nil) // if it fails, so will a receive
	for {
		st, err := s.lane.Recv(ctx, matchLike(kindFarewell, directionMask, s.id), nil)
		if _, k, _ := parseTag(st.Tag); k == kindFarewell || err != nil && !errors.Is(err, spindle.ErrTruncated) {
			return
		}
	}
}

package pubsub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle"
)

var (
	errSubscriberClosed = fmt.Errorf("pubsub: subscriber: %w", spindle.ErrClosed)
	errSecondRecv       = errors.New("pubsub: receive: another Recv is under way: give each goroutine a subscriber of its own")
)

// Message is a message as a subscriber receives it.
type Message struct {
	// Topic may be kept.
	Topic string
	// Data is valid until the next call of Recv.
	Data []byte
	// Dropped counts the messages for this subscriber, of any topic, that the
	// publisher dropped between the previous message and this one.
	Dropped uint64
	// Last says that this is a last value, published before it was asked for.
	Last bool
}

// Subscriber receives the messages of one publisher. Recv is for one goroutine at
// a time; the other methods are safe from many, also during a Recv.
type Subscriber struct {
	node    *spindle.Node
	addr    string
	conn    *spindle.Conn // nil if it dials
	options Options

	life    context.Context // its cause is the final error
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	renewed chan renewal
	turn    chan struct{} // held by the Add or Remove under way

	mu     sync.Mutex
	wish   wish
	latest *session

	failed <-chan struct{} // establish's; left of the latest attempt that failed

	receiving atomic.Bool // held by the Recv under way
	reading   *session    // Recv's; nil after a break
}

// Subscribe dials the publisher at addr, and returns once that has the
// subscription: whatever is published from then on and matches a pattern comes to
// Recv. ctx has no hold on the subscriber after that. The pattern ">" matches every
// topic; with no pattern nothing comes until [Subscriber.Add].
func Subscribe(ctx context.Context, node *spindle.Node, addr string, options Options, patterns ...string) (*Subscriber, error) {
	s, err := start(ctx, &Subscriber{node: node, addr: addr}, options, patterns)
	if err != nil {
		return nil, fmt.Errorf("pubsub: subscribe at %q: %w", addr, err)
	}
	return s, nil
}

// SubscribeOn is Subscribe on a connection of node's, which it never closes. It
// subscribes again if the publisher is replaced, but ends with the connection.
func SubscribeOn(ctx context.Context, node *spindle.Node, conn *spindle.Conn, options Options, patterns ...string) (*Subscriber, error) {
	if conn == nil {
		return nil, errors.New("pubsub: subscribe on a nil connection")
	}
	s, err := start(ctx, &Subscriber{node: node, conn: conn}, options, patterns)
	if err != nil {
		return nil, fmt.Errorf("pubsub: subscribe on the %v: %w", conn, err)
	}
	return s, nil
}

func start(ctx context.Context, s *Subscriber, options Options, patterns []string) (_ *Subscriber, err error) {
	if s.node == nil {
		return nil, errNoNode
	}
	if s.conn != nil && !owns(s.node, s.conn) {
		return nil, errors.New("it is a connection of another node")
	}
	if s.options, err = options.resolve(); err != nil {
		return nil, err
	}
	if s.wish.filter, err = newFilter(patterns); err != nil {
		return nil, err
	}
	s.wish.lastValue = options.LastValue
	s.renewed, s.turn = make(chan renewal), make(chan struct{}, 1)
	s.life, s.end = context.WithCancelCause(s.node.Context())
	first, err := s.establish(ctx, options.AwaitPublisher)
	if err != nil {
		s.end(err)
		return nil, err
	}
	s.reading = first
	s.workers.Go(func() { s.keep(first) })
	return s, nil
}

// owns reports whether conn is node's. Only the panic of Space.On tells.
func owns(node *spindle.Node, conn *spindle.Conn) (ok bool) {
	defer func() { ok = recover() == nil }()
	node.Space(mainSpace).On(conn)
	return
}

// Recv returns the next message. If it returns ctx's error, nothing was consumed.
//
// After a break it returns [ErrBreak] once, behind the messages that had arrived,
// and may be called again. Any other error is final. Where the publisher ended the
// subscription, the Message beside the error counts in Dropped what it left unsent.
//
// A call made while another is under way is refused, and has no effect.
func (s *Subscriber) Recv(ctx context.Context) (Message, error) {
	if !s.receiving.CompareAndSwap(false, true) {
		return Message{}, errSecondRecv
	}
	defer s.receiving.Store(false)
	for {
		if err := ctx.Err(); err != nil {
			return Message{}, err
		}
		if s.life.Err() != nil {
			return Message{}, s.final()
		}
		r := s.reading
		switch {
		case r == nil:
			s.resume(ctx)
		case r.decoder.ready():
			m, err := r.decoder.next()
			if err != nil {
				return s.interrupt(err)
			}
			return m, nil
		default:
			if err := r.fill(ctx); err != nil && !errors.Is(err, ctx.Err()) {
				return s.interrupt(err)
			}
		}
	}
}

// interrupt ends the session that Recv reads.
func (s *Subscriber) interrupt(cause error) (Message, error) {
	r := s.reading
	m := Message{Dropped: r.decoder.dropped}
	if cause = inWords(cause); s.hopeless(cause) {
		s.end(fmt.Errorf("pubsub: receive: %w", cause))
	}
	r.cancel()
	if s.reading = nil; s.life.Err() != nil {
		return m, s.final()
	}
	return m, fmt.Errorf("pubsub: %w: %w", ErrBreak, cause)
}

// resume waits for the session that follows a break.
func (s *Subscriber) resume(ctx context.Context) {
	select {
	case next := <-s.renewed:
		if s.reading = next.session; next.err != nil {
			s.end(fmt.Errorf("pubsub: subscribe again: %w", next.err))
		}
	case <-ctx.Done():
	case <-s.life.Done():
	}
}

func (s *Subscriber) final() error { return context.Cause(s.life) }

// Add adds patterns, and returns once the publisher has them. With
// Options.LastValue, the topics that no pattern matched before send their last
// values first.
//
// After [ErrTopic] nothing has changed. After ctx's error or [ErrNoPublisher] the
// change may or may not be in force: call again to be sure. After [ErrBreak] it takes
// effect with the new subscription, unless Recv has yet to report a final error.
func (s *Subscriber) Add(ctx context.Context, patterns ...string) error {
	return s.change(ctx, func(present []string) []string { return append(present, patterns...) })
}

// Remove takes away patterns, spelt as they were added, and is otherwise like Add.
// Messages that were published before it returned may still be received.
func (s *Subscriber) Remove(ctx context.Context, patterns ...string) error {
	gone, err := newFilter(patterns)
	if err != nil {
		return fmt.Errorf("pubsub: change patterns: %w", err)
	}
	return s.change(ctx, func(present []string) []string {
		return slices.DeleteFunc(present, func(pattern string) bool { return gone.patterns[pattern] })
	})
}

func (s *Subscriber) change(ctx context.Context, edit func([]string) []string) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	f, err := newFilter(edit(slices.Collect(maps.Keys(s.wish.filter.patterns))))
	if err != nil {
		return fmt.Errorf("pubsub: change patterns: %w", err)
	}
	s.mu.Lock()
	s.wish.filter = f
	s.wish.serial++
	w, latest := s.wish, s.latest
	s.mu.Unlock()

	err = latest.within(ctx, s.options.Timeout, func(ctx context.Context) error { return latest.change(ctx, w) })
	if errors.Is(err, ErrProtocol) {
		s.end(fmt.Errorf("pubsub: change patterns: %w", err))
	}
	switch {
	case err == nil || errors.Is(err, ctx.Err()):
		return err
	case s.life.Err() != nil:
		return s.final()
	case errors.Is(err, ErrNoPublisher) || s.hopeless(err):
		return fmt.Errorf("pubsub: change patterns: %w", err)
	}
	return fmt.Errorf("pubsub: change patterns: %w: %w", ErrBreak, inWords(err))
}

// Close ends the subscription and discards unread messages. Calls that wait, and
// later ones, fail with [spindle.ErrClosed]. It waits for the publisher to take
// note, Options.Timeout at most, and returns nil. A publisher that takes longer is
// told all the same.
func (s *Subscriber) Close() error {
	s.end(errSubscriberClosed)
	s.workers.Wait()
	return nil
}

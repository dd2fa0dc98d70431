package pubsub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/spindle-go/spindle"
)

const firstBackoff = 10 * time.Millisecond

// renewal is the outcome of subscribing again.
type renewal struct {
	session *session
	err     error
}

// keep replaces each session that ends, whether or not anybody is in Recv. It stays
// one session ahead at most, since Recv has to finish the one before.
func (s *Subscriber) keep(present *session) {
	for present != nil {
		select {
		case <-present.lane.Done():
		case <-present.ctx.Done():
		}
		next, err := s.establish(s.life, true)
		select {
		case s.renewed <- renewal{next, err}:
			present = next
		case <-s.life.Done():
			return
		}
	}
}

// establish opens a session. If it is patient, it tries until that is hopeless.
func (s *Subscriber) establish(ctx context.Context, patient bool) (*session, error) {
	pauses := backoff.ExponentialBackOff{
		InitialInterval:     min(firstBackoff, s.options.MaxBackoff),
		RandomizationFactor: 0.5,
		Multiplier:          2,
		MaxInterval:         s.options.MaxBackoff,
	}
	log := loggerOf(s.node)
	// After a break even the first attempt waits, or all subscribers would come at once.
	var failure error
	began := time.Now()
	for pause := s.latest != nil; ; pause = true {
		if pause {
			select {
			case <-time.After(pauses.NextBackOff()):
			case <-ctx.Done():
			case <-s.life.Done():
			}
		}
		if s.life.Err() != nil {
			return nil, s.final()
		}
		next, err := s.open(ctx)
		starting := errors.Is(err, errOpening) && time.Since(began) < s.options.Timeout
		switch {
		case err == nil:
			return next, nil
		case errors.Is(err, errSilent) && failure != nil:
			return nil, fmt.Errorf("%w (before that: %w)", err, failure)
		case ctx.Err() != nil && failure != nil:
			return nil, fmt.Errorf("%w, after: %w", ctx.Err(), failure)
		case ctx.Err() != nil || s.hopeless(err) || !patient && !starting:
			return nil, err
		}
		failure = err
		log.Debug().Err(err).Str("addr", s.addr).Msg("cannot subscribe yet")
	}
}

// hopeless reports whether subscribing again is wrong, or cannot help.
func (s *Subscriber) hopeless(err error) bool {
	if errors.Is(err, ErrPublisherClosed) {
		return false
	}
	return errors.Is(err, ErrSlow) || errors.Is(err, ErrProtocol) || errors.Is(err, spindle.ErrUnauthorized) ||
		errors.Is(err, spindle.ErrNoPlugin) ||
		s.conn != nil && s.conn.Err() != nil || s.conn == nil && errors.Is(err, spindle.ErrBadAddress)
}

// connect returns the connection for an attempt. A borrowed one has to be rid of
// the attempt before, or they would pile up at a peer that does not answer.
func (s *Subscriber) connect(ctx context.Context) (*spindle.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.conn == nil {
		return s.node.Dial(ctx, s.addr)
	}
	if s.failed != nil {
		select {
		case <-s.failed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(s.options.Timeout):
			return nil, unanswered(s.conn, s.options.Timeout)
		}
	}
	return s.conn, nil
}

// open makes one attempt.
func (s *Subscriber) open(ctx context.Context) (*session, error) {
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	next := newSession(s.life, s.node, conn)
	s.workers.Go(func() {
		<-next.ctx.Done()
		next.release(s.conn == nil, s.options.Timeout)
	})
	err = next.within(ctx, s.options.Timeout, func(ctx context.Context) error {
		// Add and Remove go to the latest session, so this one has to catch up with
		// them before it becomes that.
		s.mu.Lock()
		for request := next.hello; ; request = next.change {
			w := s.wish
			s.mu.Unlock()
			if err := request(ctx, w); err != nil {
				return err
			}
			if s.mu.Lock(); s.wish.serial == w.serial {
				s.latest = next
				s.mu.Unlock()
				return nil
			}
		}
	})
	if err != nil {
		next.cancel()
		s.failed = next.left
		if next.window == 0 && errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%w: %w", err, errSilent)
		}
		return nil, err
	}
	return next, nil
}

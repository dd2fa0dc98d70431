package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spindle-go/spindle"
)

// This file is the dialler's side of opening a stream on a connection that is there.

const (
	// A dial waits promptAnswer, then until the peer's node is known to have its
	// request, and then lateAnswer more. So a slow link is not taken for a peer
	// that has no streams. A stall in another space can keep that from being
	// known, so the middle step ends after slowestLink.
	promptAnswer = 500 * time.Millisecond
	slowestLink  = 15 * time.Second
	lateAnswer   = 2 * time.Second
	// A peer that is in the middle of a Listen is asked again.
	bindingPause = 5 * time.Millisecond
	bindingTries = 400
)

func (s *session) open(ctx context.Context) (*Conn, error) {
	s.hub.start()
	for tries := 1; ctx.Err() == nil; tries++ {
		c, err := s.openOnce(ctx)
		if !errors.Is(err, errBinding) || tries == bindingTries {
			return c, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(bindingPause):
		}
	}
	return nil, ctx.Err()
}

func (s *session) openOnce(ctx context.Context) (*Conn, error) {
	h, chunk := s.hub, s.chooseChunk()
	h.mu.Lock()
	if !s.hasRoom(openedHere) {
		h.mu.Unlock()
		return nil, errNoRoom
	}
	h.lastID += 2
	c := newConn(s, h.lastID|openedHere, chunk)
	c.in.mu.Lock() // until settle, or a sweep would take the answer
	s.add(c)
	h.mu.Unlock()

	if err := s.send(ctx, c.id.tag(kindOpen), encodeOpen(chunk)); err != nil {
		return nil, c.settle(spindle.Message{}, err)
	}
	m, err := c.awaitAnswer(ctx)
	if err != nil && !errors.Is(err, errProtocol) && s.lane.Err() == nil {
		s.release()
		go c.abandon()
		if errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%w: %w", err, errUnanswered)
		}
		return nil, err
	}
	if err := c.settle(m, err); err != nil {
		return nil, err
	}
	return c, nil
}

// chooseChunk keeps messages within the plugin's eager limit. Those leave whole or
// not at all, so a deadline never has to wait for the peer.
func (s *session) chooseChunk() int {
	const unknownPlugin = 16 << 10
	name := s.lane.Plugin()
	for _, p := range s.hub.node.Plugins() {
		if p.Name == name {
			return min(max(p.EagerLimit, minChunkBytes), maxChunkBytes)
		}
	}
	return unknownPlugin
}

func (c *Conn) awaitAnswer(ctx context.Context) (spindle.Message, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer time.AfterFunc(promptAnswer, func() {
		bounded, cancel := context.WithTimeout(ctx, slowestLink)
		defer cancel()
		_ = c.session.lane.Flush(bounded) // the end of the connection shows in the receive
		select {
		case <-ctx.Done():
		case <-time.After(lateAnswer):
			giveUp(errSilent)
		}
	}).Stop()
	m, err := c.answer(ctx)
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errSilent) {
		err = errSilent
	}
	return m, err
}

// answer receives the stream's first message. It looks at the length first, so
// that the peer does not choose what is allocated.
func (c *Conn) answer(ctx context.Context) (spindle.Message, error) {
	lane, match := c.session.lane, c.id.readerKinds()
	status, err := lane.Probe(ctx, match)
	if err != nil {
		return spindle.Message{}, err
	}
	if status.Len <= minChunkBytes {
		return lane.RecvMessage(ctx, match)
	}
	if _, err = lane.Recv(ctx, match, nil); err == nil || errors.Is(err, spindle.ErrTruncated) {
		err = fmt.Errorf("%w: an answer of %d bytes", errProtocol, status.Len)
	}
	return spindle.Message{}, err
}

// settle ends the dial with the peer's answer. Unless that accepts the stream, the
// peer does not know it, so nothing more is sent for it.
func (c *Conn) settle(m spindle.Message, err error) error {
	s := c.session
	switch k, _ := parseTag(m.Tag); {
	case err != nil:
		err = carrierError(s.lane, err)
	case k == kindAccept:
		s.outbox.heard(m)
		c.in.mu.Unlock()
		return nil
	case k == kindRefuse:
		err = parseRefusal(m.Data)
	default:
		err = fmt.Errorf("%w: an answer of kind %d", errProtocol, k)
	}
	s.remove(c)
	s.release()
	return err
}

// abandon waits for the answer to a dial that has given up, and closes the stream
// if the peer has taken it. The wait does not keep the connection open.
func (c *Conn) abandon() {
	s := c.session
	m, err := c.answer(context.Background())
	s.hub.mu.Lock()
	s.users++
	s.hub.mu.Unlock()
	if c.settle(m, err) == nil {
		_ = c.Close() // fails only the second time
	}
}

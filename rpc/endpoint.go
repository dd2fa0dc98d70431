package rpc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/spindle-go/spindle"
)

const (
	firstRedial = 5 * time.Millisecond
	// A link that has lasted for steadyAfter starts the back-off afresh. One that
	// ends sooner may be to a server that crashes at once.
	steadyAfter  = 10 * time.Millisecond
	firstSilence = 500 * time.Millisecond
)

var (
	errDraining = errors.New("the server is draining")
	errSilent   = errors.New("connected, but the peer has not answered: has it called rpc.NewServer and Server.Listen?")
)

// endpoint is where a client finds a server: at an address, or over a connection
// that is not its own.
type endpoint struct {
	addr   string
	shared *spindle.Conn
	silent time.Duration // for which hellos have gone unanswered; maintain's own

	// Only maintain writes these, under Client.mu.
	link     *link
	trouble  error
	hopeless bool
}

// checkAddress has the node judge the form of addr, which a dial does before it
// looks at its context.
func checkAddress(node *spindle.Node, addr string) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := node.Dial(ended, addr); !errors.Is(err, context.Canceled) {
		return fmt.Errorf("rpc: %w", err)
	}
	return nil
}

// maintain keeps a link to e for as long as the client lives.
func (c *Client) maintain(e *endpoint) {
	pauses := newBackoff(firstRedial, c.config.MaxBackoff)
	for {
		if l := c.connect(e); l != nil {
			began := now()
			c.report(e, l, nil, false)
			// A draining server's link lives on for its calls, beside the next.
			c.tasks.Go(func() { l.serve(c.life) })
			<-l.retired
			c.report(e, nil, e.named(l.whyRetired), false)
			if now()-began >= steadyAfter {
				pauses.Reset()
			}
		}
		if e.shared != nil && e.shared.Err() != nil {
			c.report(e, nil, e.named(fmt.Errorf("the connection has ended: %w", e.shared.Err())), true)
			return
		}
		if !pause(c.life, nil, pauses) {
			return
		}
	}
}

// connect returns a link that has been welcomed, or reports why there is none.
func (c *Client) connect(e *endpoint) *link {
	conn := e.shared
	if conn == nil {
		var err error
		if conn, err = c.node.Dial(c.life, e.addr); err != nil {
			c.report(e, nil, err, errors.Is(err, spindle.ErrUnauthorized) || errors.Is(err, spindle.ErrBadAddress) || errors.Is(err, spindle.ErrNoPlugin))
			return nil
		}
	}
	if !e.hopeless {
		c.report(e, nil, e.named(errSilent), false)
	}
	l := newLink(c, conn, e.shared == nil)
	hello := l.requests.PostSend(l.id.tag(kindHello), nil)
	defer hello.Cancel()
	k, data, err := c.awaitWelcome(e, l)
	switch {
	case err != nil:
		c.report(e, nil, e.named(err), errors.Is(err, errVersion))
	case k == kindWelcome:
		return l
	case k == kindDraining:
		c.report(e, nil, e.named(errDraining), false)
	case k == kindReject:
		c.report(e, nil, e.named(fmt.Errorf("the server refuses: %.200q", data)), true)
	default:
		c.report(e, nil, e.named(errMalformed), true)
	}
	l.leave(err != nil && !errors.Is(err, errVersion))
	return nil
}

// awaitWelcome waits for the answer to a hello. A dial may have met a server in its
// last moment, on a node that lives on, so the first silences end in a new dial.
// After HelloTimeout it stays: the hello waits for a server that starts later.
func (c *Client) awaitWelcome(e *endpoint, l *link) (kind, []byte, error) {
	wait := c.config.HelloTimeout - e.silent
	if l.dialled {
		wait = min(wait, max(e.silent, firstSilence))
	}
	patience, cancel := context.WithTimeout(c.life, wait)
	defer cancel()
	k, data, err := l.notice(patience)
	if errors.Is(err, context.DeadlineExceeded) {
		if e.silent += wait; e.silent < c.config.HelloTimeout {
			return k, nil, errSilent
		}
		c.report(e, nil, e.named(fmt.Errorf("after %v: %w", c.config.HelloTimeout, errSilent)), true)
		k, data, err = l.notice(c.life)
	}
	e.silent = 0
	return k, data, err
}

func (e *endpoint) named(err error) error {
	if e.shared != nil {
		return fmt.Errorf("peer %q: %w", e.shared.PeerName(), err)
	}
	return fmt.Errorf("server %q: %w", e.addr, err)
}

func newBackoff(first, most time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: min(first, most), MaxInterval: most, Multiplier: 1.5, RandomizationFactor: 0.5}
}

// pause waits for the next interval or for cut, and reports whether ctx lives.
func pause(ctx context.Context, cut <-chan struct{}, pauses backoff.BackOff) bool {
	select {
	case <-time.After(pauses.NextBackOff()):
	case <-cut:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

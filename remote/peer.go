package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

const (
	// goodbyeTimeout is how long a peer that does not listen can delay our leaving.
	goodbyeTimeout = time.Second
	// lateHello is short, so that a silence is logged before a future times out.
	lateHello = 500 * time.Millisecond
	maxReason = 512
)

var (
	errLeft   = errors.New("the other node has left")
	errSilent = errors.New("connected, but the peer has not answered: has it called remote.Start?")
)

// peer is the remote's part of one connection. Once it has ended it stays so,
// even if the connection lives on for others.
type peer struct {
	r     *Remote
	conn  *spindle.Conn // in the remote's space
	token token
	out   outbox
	// watched holds the watches that the other node has on actors here.
	watched watchedTable

	life context.Context
	// end may be called under any lock: the reader does the work.
	end      context.CancelCauseFunc
	greeting sync.Once
	greeted  atomic.Bool
	open     chan struct{} // closed when the peer has been admitted
	quiet    chan struct{} // closed when the reader delivers no more
	// known is the address that the peer's senders are given.
	known atomic.Pointer[string]

	// Remote.mu guards these. theirs does not change after open is closed.
	theirs   hello
	admitted bool
	dialled  bool     // so the connection is ours to close
	names    []string // the addresses whose routes lead here
}

func (p *peer) address() string           { return *p.known.Load() }
func (p *peer) setAddress(address string) { p.known.Store(&address) }

// peerOn returns the peer on conn, and starts its reader if it is new.
func (r *Remote) peerOn(conn *spindle.Conn) (*peer, error) {
	conn = r.space.On(conn)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing {
		return nil, errShutDown
	}
	return r.peerOnLocked(conn), nil
}

func (r *Remote) peerOnLocked(conn *spindle.Conn) *peer {
	conn = r.space.On(conn)
	p := r.peers[conn]
	if p == nil {
		p = &peer{r: r, conn: conn, token: token(rand.Uint64()), open: make(chan struct{}), quiet: make(chan struct{})}
		p.life, p.end = context.WithCancelCause(r.life)
		p.out.r, p.out.peer, p.out.giveUp = r, p, p.end
		r.peers[conn] = p
		r.running.Go(p.serve)
	}
	return p
}

// greet says hello, once. Later sends queue up behind it.
func (p *peer) greet() {
	p.greeting.Do(func() {
		r := p.r
		r.mu.RLock()
		data := hello{incarnation: r.incarnation, token: p.token, address: r.address, lost: r.lost}.append(nil)
		r.mu.RUnlock()
		p.greeted.Store(true)
		p.conn.PostSend(tagHello, data)
	})
}

// meet greets the other side and waits for its hello.
func (p *peer) meet(ctx context.Context) error {
	p.greet()
	for late := time.After(lateHello); ; {
		select {
		case <-late:
			p.r.silenceLog.Warn().Str("peer", p.conn.PeerName()).Str("address", p.conn.RemoteAddr()).Msg(errSilent.Error())
			continue
		case <-p.open:
		case <-p.life.Done():
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), errSilent)
		}
		return context.Cause(p.life)
	}
}

// serve is the life of a peer, on the goroutine that reads its connection.
func (p *peer) serve() {
	r := p.r
	// The probe keeps a connection that is not a remote's from costing a buffer.
	_, err := p.conn.Probe(p.life, spindle.AnyTag)
	heard := err == nil
	if heard {
		buf := make([]byte, frameSize)
		if err = p.awaitHello(buf); err == nil {
			err = newReader(p).run(buf)
		}
	}

	r.mu.Lock()
	r.dismiss(p, err)
	dialled := p.dialled
	r.mu.Unlock()
	close(p.quiet)
	why := context.Cause(p.life)
	if heard && !orderly(why) {
		r.log.Warn().Str("peer", p.conn.PeerName()).Str("why", why.Error()).Msg("lost a peer")
	}
	p.out.close(why)
	p.watched.clear()
	if (heard || p.greeted.Load()) && !errors.Is(why, io.EOF) && !errors.Is(why, errLeft) {
		p.sayGoodbye(why)
	}
	if dialled {
		r.hangUp(p.conn)
	}

	// What a connection that lives on still brings would use up its budget.
	for {
		if _, err := p.conn.Recv(r.life, spindle.AnyTag, nil); err != nil && !errors.Is(err, spindle.ErrTruncated) {
			break
		}
	}
	r.mu.Lock()
	delete(r.peers, p.conn)
	r.mu.Unlock()
}

// recv receives the next message that is not a goodbye.
func (p *peer) recv(buf []byte) (spindle.Status, error) {
	status, err := p.conn.Recv(p.life, spindle.AnyTag, buf)
	if err != nil || status.Tag != tagGoodbye {
		return status, err
	}
	if status.N == 0 {
		return status, io.EOF
	}
	return status, fmt.Errorf("%w: %q", errLeft, buf[:min(status.N, maxReason)])
}

func (p *peer) awaitHello(buf []byte) error {
	status, err := p.recv(buf)
	switch {
	case err != nil:
		return err
	case status.Tag == tagWho:
		return errors.Join(p.conn.Send(p.life, tagIAm, p.r.incarnation[:]), io.EOF)
	case status.Tag != tagHello:
		return fmt.Errorf("%w: tag %#x in place of a hello", errMalformed, status.Tag)
	}
	h, err := parseHello(buf[:status.N])
	if err != nil {
		return err
	}
	p.greet()
	replaced := p.r.admit(p, h)
	close(p.open)
	return p.succeed(replaced)
}

// onLost comes before the first message of a route that has passed to p.
func (p *peer) onLost(record control) error {
	c := cursor{rest: []byte(record.text)}
	lost := c.lost()
	if c.bad || len(c.rest) != 0 {
		return fmt.Errorf("%w: lost connections", errMalformed)
	}
	var replaced []*peer
	p.r.mu.Lock()
	if p.admitted {
		replaced = p.r.replace(p, lost)
	}
	p.r.mu.Unlock()
	return p.succeed(replaced)
}

// succeed keeps a message of an old connection from coming after one of the new.
// It waits even if p ends, since p's own successor waits for p alone. A peer that
// has been dismissed replaces no other, so the waits form no circle.
func (p *peer) succeed(replaced []*peer) error {
	for _, old := range replaced {
		if err := await(p.r.life, old.quiet); err != nil {
			return err
		}
	}
	return nil
}

func orderly(why error) bool { return errors.Is(why, io.EOF) || errors.Is(why, spindle.ErrClosed) }

// sayGoodbye gives no reason if all is in order.
func (p *peer) sayGoodbye(why error) {
	var reason []byte
	if !orderly(why) {
		reason = []byte(why.Error())
	}
	ctx, cancel := context.WithTimeout(p.r.node.Context(), goodbyeTimeout)
	defer cancel()
	// One that cannot leave in time stays posted. Nobody is left to hear of a failure.
	_, _ = p.conn.PostSend(tagGoodbye, reason[:min(len(reason), maxReason)]).Wait(ctx)
}

// hangUp closes a connection that the remote has dialled. A node that is closing
// does that by itself, and with more patience.
func (r *Remote) hangUp(conn *spindle.Conn) {
	if r.node.Context().Err() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
		defer cancel()
		_ = conn.Shutdown(ctx) // what had to arrive has been flushed
	}
}

// flush returns nil when all that was queued has reached the other node, or that
// node has left in order.
func (p *peer) flush(ctx context.Context) error {
	p.r.mu.RLock()
	admitted := p.admitted
	p.r.mu.RUnlock()
	if !admitted {
		return nil
	}
	if err := p.out.drain(ctx); err != nil {
		return err
	}
	if err := p.conn.Flush(ctx); err != nil && !errors.Is(err, spindle.ErrClosed) {
		return err
	}
	return nil
}

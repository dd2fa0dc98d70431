package verbs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// link is one reliable queue pair, in a protection domain of its own.
type link struct {
	transport *transport
	domain    *ibv.Domain
	// The peer may read and write shared, and peer is its counterpart there.
	shared, local *ibv.Region
	peer          ibv.Remote

	q       queue
	out     outbox
	in      inbox
	ops     operations
	regions regions
	halted  bool
}

var (
	_ plugins.Accessor = (*link)(nil)
	_ plugins.Trimmer  = (*link)(nil)
)

func (t *transport) newLink() (*link, error) {
	l := &link{transport: t, regions: regions{open: map[*region]struct{}{}}}
	if err := l.acquire(); err != nil {
		return nil, errors.Join(err, l.release())
	}
	return l, nil
}

func (l *link) acquire() (err error) {
	if l.domain, err = l.transport.device.NewDomain(); err != nil {
		return err
	}
	shared, local := make([]byte, inboxBytes), make([]byte, localBytes)
	l.in.ring, l.in.word = shared[:ringBytes], markIn(shared)
	l.out.ring = local[stagingAt:][:ringBytes]
	if l.shared, err = l.domain.Register(shared, ibv.LocalWrite|ibv.RemoteWrite|ibv.RemoteRead); err != nil {
		return err
	}
	if l.local, err = l.domain.Register(local, ibv.LocalWrite); err != nil {
		return err
	}
	return l.q.open(l.transport.device, l.domain)
}

func (l *link) release() error {
	return errors.Join(l.stop(), l.q.cq.Close(), l.shared.Close(), l.local.Close(), l.domain.Close())
}

// stop takes the queue pair, and the memory of operations, from the card.
func (l *link) stop() error {
	l.q.fail(net.ErrClosed)
	return errors.Join(l.q.qp.Close(), l.ops.abandon())
}

func (l *link) Start(w plugins.Waker) { l.q.waker = w }

// Arm loses no wake-up because every mark, all credit and every operation ends
// in a completion. One that comes after the queue is armed makes the channel
// readable, and one that came before is reaped here.
func (l *link) Arm(room bool) bool {
	q := &l.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.in.readable() || q.err() != nil {
		return false
	}
	if err := q.cq.Arm(); err != nil {
		q.fail(fmt.Errorf("verbs: %w", err))
	}
	if !q.reap() || l.in.readable() {
		return false
	}
	if l.in.owes() {
		l.credit()
	}
	if q.err() != nil || l.ops.finished(q.retired) || room && l.sendable() {
		return false
	}
	if err := q.waker.Watch(q.cq.FD(), false); err != nil {
		q.fail(fmt.Errorf("verbs: watch the completion channel: %w", err))
		return false
	}
	return true
}

// Disarm has nothing to spare: the channel reports one completion per Arm.
func (l *link) Disarm() {}

// Trim also finds a failure of a link that is polled and never armed.
func (l *link) Trim() {
	l.q.mu.Lock()
	defer l.q.mu.Unlock()
	l.q.reap()
	if l.in.frame.Data = nil; l.in.missing == 0 {
		l.in.gathered = nil
	}
	if len(l.out.rest) == 0 {
		l.out.rest, l.out.spare = nil, nil
	}
}

// How long the end of a link waits for a silent card to acknowledge the last
// requests. One that is alive takes microseconds, or 0.27 s per lost packet.
// Halt holds up the engine, so it has less patience than Close has for frames.
const (
	haltPatience  = 300 * time.Millisecond
	closePatience = time.Second
)

func (l *link) Halt() {
	if err := l.halt(); err != nil {
		l.transport.log.Error().Err(err).Msg("verbs cannot take memory back from the card")
	}
}

func (l *link) halt() (err error) {
	q := &l.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.halted {
		return nil
	}
	l.halted = true
	if q.reap(); q.err() == nil {
		farewell := l.markRequest(q.posted+1, bellFarewell)
		farewell.Flags |= ibv.Signaled | ibv.Fence // the peer may leave as soon as it has it
		q.post(farewell)
	}
	// The frames that the card still has would be lost with the queue pair, which
	// also fails if the peer meets a closed region.
	if open := l.regions.seal(); l.ops.pending() || open && !l.delivered() {
		ctx, cancel := context.WithTimeout(context.Background(), closePatience)
		defer cancel()
		_ = q.await(ctx, haltPatience) // The link ends either way.
	}
	if l.ops.pending() {
		err = l.stop()
	}
	return errors.Join(err, l.regions.closeAll())
}

// delivered reports whether every published frame is known to be at the peer.
func (l *link) delivered() bool { return l.q.retired >= l.out.lastRequest }

func (l *link) Close() error {
	err := l.halt()
	patience := closePatience
	if l.delivered() {
		patience = haltPatience
	}
	_ = l.q.await(context.Background(), patience) // A peer that is gone needs no farewell.
	l.regions.pinning.Wait()
	return errors.Join(err, l.release())
}

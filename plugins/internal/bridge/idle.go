package bridge

import (
	"fmt"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

// Many providers move data only while both sides poll, and some cannot wake a
// sleeper. This file has how a link sleeps nonetheless, and how it gets its peer to
// make progress when the engine there does not.

const (
	// stallTime is how long a link waits for the library before it asks the peer for
	// progress. A peer that is merely between calls polls within that time.
	stallTime = time.Millisecond
	// graceTime is how long a link without a descriptor stays awake for a transfer.
	// Asleep, it would learn of the end only by a round trip on the socket.
	graceTime = 300 * time.Microsecond
	// pollsPerLook spares the clock.
	pollsPerLook = 64
)

type idle struct {
	waker plugins.Waker
	armed bool
	timer *time.Timer

	stalledAt time.Time // zero unless the link has been seen waiting since its last event
	polls     uint
	askedAt   time.Time // zero unless the peer owes an answer

	toldAsleep bool // the peer will ring for its next packet
	peerAsleep bool // we will
}

// waiting reports whether the library has work of ours that may need the peer.
func (l *link) waiting() bool {
	return l.jobs.flying() || l.in.owed || len(l.out.held) != 0 && l.out.credit() || l.sending()
}

func (l *link) noteStall() {
	if l.idle.polls++; l.idle.polls%pollsPerLook == 0 && l.stalledFor() >= stallTime {
		l.ask()
	}
}

func (l *link) stalledFor() time.Duration {
	if l.idle.stalledAt.IsZero() {
		l.idle.stalledAt = time.Now()
		return 0
	}
	return time.Since(l.idle.stalledAt)
}

func (l *link) ask() {
	if l.idle.askedAt.IsZero() && l.idle.waker != nil {
		l.idle.askedAt = time.Now()
		l.say(wordAsk)
	}
}

func (l *link) ringIfAsleep() {
	if l.idle.peerAsleep {
		l.idle.peerAsleep = false
		l.say(wordRing)
	}
}

func (l *link) wake() {
	if l.idle.armed {
		l.idle.armed = false
		l.idle.waker.Wake()
	}
}

func (l *link) alarm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wake()
}

func (l *link) Disarm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle.armed = false
}

func (l *link) Arm(room bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle.armed = false
	for range Slots {
		if !l.poll() {
			break
		}
	}
	l.push()
	// In this order, a send that ends between the two looks is not slept through.
	waiting := l.waiting()
	if l.err != nil || l.in.ready() || l.jobs.news() || room && l.flushed() {
		return false
	}
	l.idle.armed = l.still || l.rest(waiting)
	return l.idle.armed
}

// rest sees to it that whatever comes next wakes the link, if it may sleep.
func (l *link) rest(waiting bool) bool {
	s := &l.idle
	limit, ok := l.endpoint.Rest()
	if !ok {
		return false
	}
	soon := false
	switch {
	case !waiting:
		s.stalledAt = time.Time{}
	case l.descriptor < 0 && l.jobs.flying() && l.stalledFor() < graceTime:
		return false
	case l.descriptor < 0 || l.stalledFor() >= stallTime:
		l.ask()
	default:
		soon = true
	}
	if l.descriptor >= 0 {
		if err := s.waker.Watch(l.descriptor, false); err != nil {
			l.fail(fmt.Errorf("watch the library's descriptor: %w", err))
			return false
		}
	} else if !s.toldAsleep {
		// A ring may overtake its packet. The peer then answers this with another.
		s.toldAsleep = true
		l.say(wordAsleep)
	}
	if soon && (limit == 0 || limit > stallTime) {
		limit = stallTime
	}
	if limit != 0 {
		s.timer.Reset(limit)
	}
	return true
}

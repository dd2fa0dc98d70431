package datagram

import "time"

// A closed link lingers until the peer has acknowledged its goodbye, and with
// that all its frames. The peer needs no engine for that, so only one that is
// dead, stopped or cut off meets these limits.
const (
	lingerSilence = 2 * time.Second
	lingerAtMost  = 10 * time.Second
	// lingerTimeout caps the back-off, so that the time allows many attempts.
	lingerTimeout = 50 * time.Millisecond
	// goodbyeRepeats is the limit when no frame is at stake. The peer may well have
	// had the goodbye, and have forgotten the link.
	goodbyeRepeats = 7
)

func (l *link) Close() error {
	e := l.e
	e.mu.Lock()
	defer e.unlock()
	if l.closed {
		return nil
	}
	now := e.now()
	l.closed, l.armed, l.closedAt, l.progressAt = true, false, now, now
	l.dropPage()
	l.reader = reader{}
	e.pool.putAll(&l.in.ready)
	if o := &l.out; l.err == nil {
		o.wanted, o.trip.backoff, o.due = 0, 0, 0
		l.newPacket(kindGoodbye)
	}
	l.in.ackNow = l.peerGone // the last chance to make up for a lost one
	e.enlist(l)
	return nil
}

func (l *link) timeout() time.Duration {
	if l.closed {
		return min(l.out.trip.timeout(), lingerTimeout)
	}
	return l.out.trip.timeout()
}

// lingered reports whether a closed link has nothing more to wait for.
func (l *link) lingered(now time.Duration) bool {
	left := l.out.packets.len
	return left == 0 || left == 1 && l.out.trip.backoff > goodbyeRepeats ||
		now-l.progressAt > lingerSilence || now-l.closedAt > lingerAtMost
}

// release forgets the link. Datagrams with its id are strays from now on.
func (l *link) release() {
	e := l.e
	l.dropOutbound()
	e.pool.putAll(&l.in.ready)
	e.pool.putAll(&l.in.early)
	if l.route != nil {
		l.route.Close()
	}
	l.route, l.in.due = nil, 0
	if delete(e.links, l.id); len(e.links) == 0 {
		e.vacant.Broadcast()
	}
}

package datagram

import (
	"math/rand/v2"
	"time"
)

const (
	// tick is about the finest that Go's timers keep.
	tick = time.Millisecond
	// ackDelay is how long an acknowledgement waits for a datagram to ride on.
	ackDelay     = tick
	firstTimeout = 20 * time.Millisecond
	maxTimeout   = time.Second
	maxBackoff   = 10

	firstFlight = 8
	minFlight   = 2
)

// roundTrip estimates how long an acknowledgement may take.
type roundTrip struct {
	mean, deviation time.Duration
	backoff         uint8 // timeouts since the last progress
}

func (r *roundTrip) sample(d time.Duration) {
	if r.mean == 0 {
		r.mean, r.deviation = max(d, 1), d/2
		return
	}
	r.deviation += ((d - r.mean).Abs() - r.deviation) / 4
	r.mean += (d - r.mean) / 8
}

func (r *roundTrip) timeout() time.Duration {
	d := firstTimeout
	if r.mean != 0 {
		d = r.mean + 4*r.deviation + ackDelay + 2*tick
	}
	d = min(d<<r.backoff, maxTimeout)
	if r.backoff != 0 {
		d -= rand.N(d / 4) // senders that lost together must not repeat together
	}
	return d
}

// congestion is how many datagrams a link dares to have under way. That doubles
// with each round trip until the first loss, and then grows by one. A round trip
// with losses halves it.
type congestion struct {
	flight  int
	wary    bool
	credit  int    // arrivals towards the next increase
	lastCut serial // losses up to this stamp have been answered
}

func (c *congestion) arrived(stamp serial) {
	if stamp.since(c.lastCut) <= 0 {
		return
	}
	// Left behind for half of the serials' range, lastCut would seem to lie ahead.
	if stamp.since(c.lastCut) > 1<<20 {
		c.lastCut += 1 << 19
	}
	if c.credit++; !c.wary || c.credit >= c.flight {
		c.flight, c.credit = min(c.flight+1, span), 0
	}
}

func (c *congestion) lost(stamp, latest serial) {
	if stamp.since(c.lastCut) > 0 {
		*c = congestion{flight: max(c.flight/2, minFlight), wary: true, lastCut: latest}
	}
}

// crowd divides a port's receive queue among the links that send as fast as they
// may. Time is counted in datagrams, so it needs no timer.
type crowd struct {
	depth        int
	epoch        uint32
	left         int // datagrams until the next epoch
	now, earlier int // such links in this epoch and the last
}

// count notes a datagram. seen is the last epoch in which its link was counted.
func (c *crowd) count(seen *uint32, urgent bool) {
	if c.left--; c.left < 0 {
		c.epoch, c.left, c.now, c.earlier = c.epoch+1, 2*c.depth, 0, c.now
	}
	if urgent && *seen != c.epoch {
		*seen = c.epoch
		c.now++
	}
}

// share leaves half of the queue for acknowledgements and newcomers.
func (c *crowd) share() int {
	return min(max(c.depth/2/max(c.now, c.earlier, 1), 1), span)
}

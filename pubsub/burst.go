package pubsub

import (
	"runtime"
	"time"
)

// The window batches for a subscriber that is behind. This file batches for a
// publisher that is: where each send is a system call, a burst of them would
// delay its own later messages.

const (
	// Sends that take less than costlySend are never held, so a message to
	// subscribers that poll shared memory always leaves at once.
	costlySend = 2 * time.Microsecond
	// A burst begins after burstLead costly sends with no pause of burstPause, and
	// ends at such a pause or after burstAge.
	burstLead  = 2
	burstPause = 5 * time.Microsecond
	burstAge   = 100 * time.Microsecond
)

var origin = time.Now()

// monotonic reads one clock, where time.Now reads two.
func monotonic() time.Duration { return time.Since(origin) }

// burst decides when messages are held although a window has room. It does no I/O.
type burst struct {
	holding        bool
	lead           int
	began, endedAt time.Duration // the latest sends
}

// begins is called before a message is sent by itself, and reports whether it
// should be held instead.
func (b *burst) begins(now time.Duration) bool {
	if now-b.endedAt > burstPause {
		b.lead = 0
	}
	b.began, b.holding = now, b.lead >= burstLead
	return b.holding
}

// sent is called after those sends, or those of what was held.
func (b *burst) sent(now time.Duration) {
	if b.endedAt = now; now-b.began >= costlySend {
		b.lead++
	} else {
		b.lead = 0
	}
}

// mayHurry reports whether the message being published may leave by itself. The
// first feed that could send it decides for all.
func (p *Publisher) mayHurry() bool {
	if !p.hurried && !p.burst.holding {
		if p.hurried = !p.burst.begins(monotonic()); !p.hurried {
			signal(p.held)
		}
	}
	return p.hurried
}

// endBurst sends what has been held, once the publishing goroutines have had
// their turn.
func (p *Publisher) endBurst() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for seen, start := uint64(0), monotonic(); seen != p.stats.Published && monotonic()-start < burstAge; {
		seen = p.stats.Published
		p.mu.Unlock()
		// The count ends the pause even if the clock stands still.
		for i, until := 0, monotonic()+burstPause; i < 100 && monotonic() < until; i++ {
			runtime.Gosched()
		}
		p.mu.Lock()
	}
	p.burst.holding, p.burst.began = false, monotonic()
	for _, f := range p.feeds {
		f.flush()
	}
	p.burst.sent(monotonic())
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

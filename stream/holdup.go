package stream

import (
	"sync"
	"time"

	"github.com/spindle-go/spindle"
)

// Periods get longer while a peer makes no room, as when it is stopped.
const (
	minPeriod = 2 * time.Millisecond
	maxPeriod = 128 * time.Millisecond
)

// holdup notices a send that has waited for a whole period, and asks the peer for
// a sweep. Such a send is within its stream's window, so either the link is slow
// or the peer's budget is full of what its streams have not read. The timer runs
// only while sends wait.
type holdup struct {
	lane *spindle.Conn // in sweepSpace

	mu         sync.Mutex
	period     uint64
	young, old int // sends that began to wait in this period, and before
	length     time.Duration
	timer      *time.Timer
	ticking    bool
}

// enter returns what leave needs.
func (h *holdup) enter() (period uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.young++
	if !h.ticking {
		h.ticking, h.length = true, minPeriod
		if h.timer == nil {
			h.timer = time.AfterFunc(h.length, h.tick)
		} else {
			h.timer.Reset(h.length)
		}
	}
	return h.period
}

func (h *holdup) leave(period uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if period == h.period {
		h.young--
		return
	}
	if h.old--; h.length > 2*minPeriod {
		h.timer.Reset(minPeriod)
	}
	h.length = minPeriod
}

func (h *holdup) tick() {
	h.mu.Lock()
	stuck := h.old != 0
	if stuck {
		h.length = min(2*h.length, maxPeriod)
	}
	h.period++
	h.young, h.old = 0, h.old+h.young
	if h.ticking = h.old != 0; h.ticking {
		h.timer.Reset(h.length)
	}
	h.mu.Unlock()
	if stuck {
		h.ask()
	}
}

// ask requests a sweep.
func (h *holdup) ask() {
	_ = h.lane.TrySend(version, nil) // the next tick tries again
}

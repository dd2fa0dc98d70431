package actors

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxPending is how many handshakes one listener runs at once.
	maxPending = 512
	// evictAfter is the age at which a handshake may be dropped for a newer one.
	// Until then the newer waits, or a crowd of real diallers would drop each other.
	evictAfter = time.Second
)

// pending is a listener's unfinished handshakes, oldest first.
type pending struct {
	mu    sync.Mutex
	queue []pendingEntry
	left  chan struct{} // holds a token if one has left since add last looked
}

type pendingEntry struct {
	actor *connActor
	since time.Time
}

// add waits for room, and reports false if ctx ends first. It has one caller.
func (p *pending) add(ctx context.Context, a *connActor) bool {
	for {
		oldest, ok := p.tryAdd(a)
		if ok {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-p.left:
		case <-time.After(evictAfter - time.Since(oldest.since)):
			oldest.actor.interrupt(errEvicted)
			p.remove(oldest.actor)
		}
	}
}

func (p *pending) tryAdd(a *connActor) (oldest pendingEntry, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == maxPending {
		return p.queue[0], false
	}
	p.queue = append(p.queue, pendingEntry{a, time.Now()})
	return pendingEntry{}, true
}

func (p *pending) remove(a *connActor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = slices.DeleteFunc(p.queue, func(e pendingEntry) bool { return e.actor == a })
	select {
	case p.left <- struct{}{}:
	default:
	}
}

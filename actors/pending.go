package actors

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/spindle-go/spindle/internal/secure"
)

const (
	// maxPending is how many handshakes one listener runs at once.
	maxPending = 512
	// evictAfter is how long a handshake must have stalled to be dropped for a
	// newer one. Until then the newer waits, or a crowd of real diallers would
	// drop each other.
	evictAfter = time.Second
	// After floodEvictions without a lull, floodEvictAfter takes its place, so
	// that a dialler behind a flood gets through the kernel's queue in time.
	floodEvictions  = maxPending / 2
	floodEvictAfter = evictAfter / 10
	// hostPrefixBits is how much of an IPv6 address one host cannot vary.
	hostPrefixBits = 64
)

// pending is a listener's unfinished handshakes. Room is made at the cost of the
// source that has the most, and never of a peer that has proven itself.
type pending struct {
	mu        sync.Mutex
	queue     []*pendingEntry
	strangers map[source]int // entries that are not proven
	evictions int            // since the queue was last half empty
	left      chan struct{}  // holds a token if one has left since add last looked
}

type pendingEntry struct {
	actor  *connActor
	source source
	moved  time.Time // when the peer last took a step
	proven bool
}

// source is a host or, on a Unix socket, a user.
type source struct {
	host netip.Prefix
	uid  int
}

func sourceOf(sock net.Conn) source {
	if addr, ok := sock.RemoteAddr().(*net.TCPAddr); ok {
		ip := addr.AddrPort().Addr().Unmap()
		host, _ := ip.Prefix(min(ip.BitLen(), hostPrefixBits)) // the length fits
		return source{host: host}
	}
	if process := secure.PeerProcess(sock); process != nil {
		return source{uid: process.UID}
	}
	return source{}
}

// add waits for room, and reports false if ctx ends first. It has one caller.
func (p *pending) add(ctx context.Context, a *connActor) bool {
	entry := &pendingEntry{actor: a, source: sourceOf(a.origin.(*accepting).sock)}
	for {
		evicted, wait := p.tryAdd(entry, time.Now())
		if evicted != nil {
			evicted.interrupt(errEvicted)
		}
		if wait == 0 {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-p.left:
		case <-time.After(wait):
		}
	}
}

// tryAdd adds entry, perhaps in the place of another, or says how long to wait.
func (p *pending) tryAdd(entry *pendingEntry, now time.Time) (evicted *connActor, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) < maxPending/2 {
		p.evictions = 0
	}
	if len(p.queue) == maxPending {
		patience := evictAfter
		if p.evictions >= floodEvictions {
			patience = floodEvictAfter
		}
		victim := p.victim()
		if victim == nil {
			return nil, patience
		}
		if wait := patience - now.Sub(victim.moved); wait > 0 {
			return nil, wait
		}
		evicted = victim.actor
		p.drop(evicted)
		p.evictions++
	}
	if p.strangers == nil {
		p.strangers = map[source]int{}
	}
	entry.moved = now
	p.queue = append(p.queue, entry)
	p.strangers[entry.source]++
	return evicted, 0
}

// victim is the stranger that has stalled longest, of the source with the most.
func (p *pending) victim() (victim *pendingEntry) {
	most := 0
	for _, e := range p.queue {
		if n := p.strangers[e.source]; !e.proven && (n > most || n == most && e.moved.Before(victim.moved)) {
			victim, most = e, n
		}
	}
	return victim
}

// progress returns the handshake.Local.Progress of a.
func (p *pending) progress(a *connActor) func(proven bool) {
	return func(proven bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := p.index(a); i >= 0 {
			e := p.queue[i]
			if e.moved = time.Now(); proven {
				p.trust(e)
			}
		}
	}
}

func (p *pending) remove(a *connActor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drop(a) {
		select {
		case p.left <- struct{}{}:
		default:
		}
	}
}

func (p *pending) drop(a *connActor) bool {
	i := p.index(a)
	if i >= 0 {
		p.trust(p.queue[i])
		p.queue = slices.Delete(p.queue, i, i+1)
	}
	return i >= 0
}

func (p *pending) index(a *connActor) int {
	return slices.IndexFunc(p.queue, func(e *pendingEntry) bool { return e.actor == a })
}

// trust stops counting e among the strangers.
func (p *pending) trust(e *pendingEntry) {
	if e.proven {
		return
	}
	e.proven = true
	if p.strangers[e.source]--; p.strangers[e.source] == 0 {
		delete(p.strangers, e.source)
	}
}

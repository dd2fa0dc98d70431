package fault

import (
	"fmt"
	"sync"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

// The inner link is polled at these intervals when it cannot be armed.
const minPoll, maxPoll = time.Millisecond, 64 * time.Millisecond

var errCut = fmt.Errorf("%w: the link was cut", ErrInjected)

// link puts a lane in each direction of the inner link. Only the engine's calls
// move frames; the timer and a change of rules wake the engine.
type link struct {
	injector     *Injector
	inner        plugins.Link
	plugin, peer string
	salt         uint64
	born         time.Time
	olderRules   uint64 // the id of the last rule that is older than the link
	unwatch      func()

	mu      sync.Mutex // guards what follows, and is held in calls of inner
	waker   plugins.Waker
	timer   *time.Timer
	entries []*entry
	until   time.Time // when a period next begins or ends; zero for never
	out, in lane
	cut     bool
	closed  bool

	// What the engine may be waiting for when it asks for room.
	sendRefused, flushRefused bool // by the lane
	innerFull                 bool // as the lane was last emptied into it
	poll                      time.Duration

	innerArmed bool
	innerErr   error // follows the frames in the lane
	frame      plugins.Frame
}

func newLink(in *Injector, inner plugins.Link, plugin, peer string, salt uint64) plugins.Link {
	l := &link{
		injector: in, inner: inner, plugin: plugin, peer: peer, salt: salt, born: time.Now(),
		out: lane{injector: in, direction: Out, salt: salt},
		in:  lane{injector: in, direction: In, salt: ^salt},
	}
	_, l.olderRules = in.rulesFor(plugin, peer)
	l.unwatch = in.watch(l.review)
	l.review()
	if returner, ok := inner.(plugins.SocketReturner); ok {
		return socketLink{l, returner}
	}
	return l
}

// review looks at the rules again, and has the engine look at the link.
func (l *link) review() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	l.entries, _ = l.injector.rulesFor(l.plugin, l.peer)
	l.applyRules()
	l.wake()
}

// lock brings the link up to date, so that a late timer does not shift a period.
func (l *link) lock() {
	l.mu.Lock()
	if reached(l.until) {
		l.applyRules()
		l.wake() // the timer may have been set for a frame too
	}
}

func (l *link) applyRules() {
	now := time.Now()
	var open []tripwire
	l.until = time.Time{}
	for _, e := range l.entries {
		p := e.at(now)
		switch {
		case e.Kind >= Refuse:
			continue
		case e.instant():
			// The same period gives the same answer, so asking again is harmless.
			existed := e.id > l.olderRules || p.began.After(l.born)
			if p.index >= 0 && existed && !l.cut && e.strikes(e.dice.with(l.salt).with(uint64(p.index))) {
				l.sever()
			}
		case p.open:
			open = append(open, tripwire{entry: e, period: p.index})
		}
		l.until = earlier(l.until, p.until)
	}
	if l.cut {
		l.until = time.Time{}
	} else {
		l.out.adopt(open, now)
		l.in.adopt(open, now)
	}
	l.setTimer(l.until)
}

// sever leaves the inner link open, since the engine may be watching its
// descriptor. Recv fails, so the link is closed, and that tells the peer.
func (l *link) sever() {
	l.cut = true
	l.out.queue, l.in.queue = nil, nil
	l.injector.count(&l.injector.stats.Cuts, 1)
	l.wake()
}

func (l *link) wake() {
	if l.waker != nil {
		l.waker.Wake()
	}
}

func (l *link) setTimer(at time.Time) {
	switch {
	case l.timer == nil && at.IsZero():
	case l.timer == nil:
		l.timer = time.AfterFunc(time.Until(at), l.ring)
	case at.IsZero():
		l.timer.Stop()
	default:
		l.timer.Reset(time.Until(at))
	}
}

func (l *link) ring() {
	l.lock()
	defer l.mu.Unlock()
	l.setTimer(l.until)
	l.wake()
}

func (l *link) Start(w plugins.Waker) {
	l.lock()
	defer l.mu.Unlock()
	l.waker = w
	l.inner.Start(w)
}

func (l *link) Arm(room bool) bool {
	l.lock()
	defer l.mu.Unlock()
	due := l.in.due()
	if l.cut || reached(due) || l.failed() || room && l.tookRoom() {
		return false
	}
	innerRoom := room && !l.out.stalled
	if room && len(l.out.queue) > 0 {
		if innerRoom = l.innerFull; !innerRoom {
			due = earlier(due, l.out.due())
		}
	}
	switch {
	case l.in.hasRoom() && l.innerErr == nil:
		if l.innerArmed = l.inner.Arm(innerRoom); !l.innerArmed {
			return false
		}
	case innerRoom:
		// Frames that we may not take would keep an armed link awake.
		l.poll = min(max(2*l.poll, minPoll), maxPoll)
		due = earlier(due, time.Now().Add(l.poll))
	}
	l.setTimer(earlier(due, l.until))
	return true
}

func (l *link) Disarm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.innerArmed {
		l.innerArmed = false
		l.inner.Disarm()
	}
}

func (l *link) Trim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if trimmer, ok := l.inner.(plugins.Trimmer); ok {
		trimmer.Trim()
	}
}

// retire ends the wrapper's part.
func (l *link) retire() {
	l.unwatch()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.waker, l.until = true, nil, time.Time{}
	l.out.queue, l.in.queue = nil, nil
	l.setTimer(time.Time{})
}

func (l *link) Close() error {
	l.retire()
	return l.inner.Close()
}

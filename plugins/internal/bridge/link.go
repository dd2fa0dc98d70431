package bridge

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

const (
	// quietPolls is how often settle finds nothing before it stops. A library may
	// need several rounds of progress for one packet.
	quietPolls = 32
	// settlePolls bounds settle against a peer that never pauses.
	settlePolls = 1024
)

// link is guarded by mu, all of it. The engine's two halves take that lock, and so
// do the socket's goroutines and the timer.
type link struct {
	mu       sync.Mutex
	endpoint Endpoint // nil once it is destroyed
	// still says that the endpoint is called no more, but to release and close: the
	// link is broken, or all that the peer sent before it left is here.
	still bool
	err   error

	out     outbox
	in      inbox
	jobs    jobs
	idle    idle
	recalls recalls

	descriptor     int
	mark, peerMark uint64 // tell this link's tokens from those of others
	socket         socket
}

func (l *link) Start(w plugins.Waker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle.waker = w
	l.idle.timer = time.AfterFunc(time.Hour, l.alarm)
	l.idle.timer.Stop()
	l.startSocket()
}

// poll takes one event from the endpoint, and reports whether there was one.
func (l *link) poll() bool {
	if l.still {
		return false
	}
	// Progress uses up the library's promise to make its descriptor readable.
	l.wake()
	if l.in.owed {
		l.giveCredit()
	}
	if l.jobs.deferred.Kind != 0 {
		l.postDeferred()
	}
	e, err := l.endpoint.Poll()
	switch {
	case err != nil && l.socket.said:
		l.still = true // the peer is leaving too, and its endpoint has gone first
		return false
	case err != nil:
		l.fail(err)
		return false
	case e.Kind == Packet:
		l.arrive(e)
	case e.Kind == Done:
		l.jobs.finish(e.ID)
		l.grantRecall()
	default:
		if l.waiting() {
			l.noteStall()
		}
		return false
	}
	l.idle.stalledAt = time.Time{}
	return true
}

// settle polls until the library has nothing more to do.
func (l *link) settle() {
	for i, quiet := 0, 0; i < settlePolls && quiet < quietPolls && !l.still; i++ {
		if quiet++; l.poll() {
			quiet = 0
		}
	}
}

// pump keeps the library going on both sides until done says so, the link is still,
// or ctx ends. It lets go of mu between rounds.
func (l *link) pump(ctx context.Context, done func() bool) {
	for round := 0; l.socket.kick != nil && !l.still && ctx.Err() == nil && !done(); round++ {
		l.settle()
		l.mu.Unlock()
		if round < 16 {
			runtime.Gosched()
		} else {
			time.Sleep(200 * time.Microsecond)
		}
		l.mu.Lock()
		if round >= 16 {
			l.ask()
		}
	}
}

// fail breaks the link. What has arrived can still be received.
func (l *link) fail(err error) {
	if l.err == nil {
		l.err = err
		l.say(wordFault)
	}
	l.still = true
	l.wake()
}

func (l *link) violation(format string, args ...any) {
	l.fail(fmt.Errorf("the peer broke the protocol: "+format, args...))
}

// Trim gives back the two buffers that only bursts and long frames need.
func (l *link) Trim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.out.held) == 0 {
		l.out.held = nil
	}
	if len(l.in.partial) == 0 {
		l.in.partial = nil
	}
}

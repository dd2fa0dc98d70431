package self

import (
	"io"
	"sync"

	"github.com/spindle-go/spindle/internal/ring"
	"github.com/spindle-go/spindle/plugins"
)

type link struct {
	ring.Duplex
	peer *link

	mu    sync.Mutex // orders the peer's wake-ups with Start and Close
	waker plugins.Waker
}

func newPair() (a, b *link) {
	segment := make([]byte, ring.SegmentBytes)
	ring.Format(segment)
	a, b = &link{}, &link{}
	a.peer, b.peer = b, a
	a.Init(segment, true, b.wake)
	b.Init(segment, false, a.wake)
	return a, b
}

func (l *link) Start(w plugins.Waker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waker = w
}

func (l *link) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waker != nil {
		l.waker.Wake()
	}
}

func (l *link) Close() error {
	l.Start(nil)
	l.peer.Fail(io.EOF)
	l.peer.wake()
	return nil
}

package fault

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

// socketLink wraps a link that took the handshake's socket.
type socketLink struct {
	*link
	returner plugins.SocketReturner
}

// ReturnSocket polls, since no engine drives the link any more.
func (l socketLink) ReturnSocket(ctx context.Context) (net.Conn, error) {
	l.mu.Lock()
	l.waker = nil
	l.mu.Unlock()
	for pause := minPoll; ; pause = min(2*pause, maxPoll) {
		done, err := l.settle()
		if err != nil {
			return nil, errors.Join(err, l.Close())
		}
		if done {
			l.retire()
			return l.returner.ReturnSocket(ctx)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, errors.Join(fmt.Errorf("%w: frames are held back: %w", ErrInjected, context.Cause(ctx)), l.Close())
		}
	}
}

// settle reports whether all that was held has gone, and the way is open.
func (l *link) settle() (done bool, err error) {
	l.lock()
	defer l.mu.Unlock()
	if l.drain(); l.cut {
		return false, errCut
	}
	// The peer may be waiting for room too, so what comes is discarded. An
	// error may only be the end of the peer's frames: the inner link judges it.
	for taken := 0; l.innerFull && taken < MaxHeld; {
		f, _ := l.inner.Recv()
		if f == nil {
			break
		}
		taken += frameCost + len(f.Data)
	}
	return len(l.out.queue) == 0 && !l.out.blocked() && !l.in.blocked(), nil
}

package bridge

import (
	"context"
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// lingerTime bounds the wait for the peer's word that our last packets are there.
	// Destroying an endpoint drops those that are not.
	lingerTime = time.Second
	// leastPatience allows for a silence that was a pause of our own process.
	leastPatience = 50 * time.Millisecond
)

var errClosed = errors.New("the link is closed")

type farewell struct {
	said, got bool          // our wordBye, and the answer
	heard     bool          // the peer's
	left      chan struct{} // is closed with that
	total     uint64        // the packets that it announced
}

func (l *link) hearBye(count uint64) {
	s := &l.socket
	if !s.heard {
		close(s.left)
	}
	s.heard, s.total = true, count
	l.checkFarewell()
	l.settle()
	l.wake()
}

// checkFarewell answers the peer's wordBye once its packets are here. What the
// library says of its vanished endpoint after that is no failure.
func (l *link) checkFarewell() {
	if s := &l.socket; s.heard && !l.still && l.in.count >= s.total {
		l.still = true
		l.say(wordGot)
	}
}

// linger waits until the peer has all packets or wants none, the link breaks, or ctx
// ends.
func (l *link) linger(ctx context.Context) {
	s := &l.socket
	l.pump(ctx, func() bool {
		l.discard()
		if l.push(); len(l.out.held) == 0 && !s.said {
			s.said = true
			l.say(wordBye)
		}
		return s.got || s.heard
	})
	if !s.said && l.err == nil {
		s.said = true
		l.say(wordBye)
	}
}

// discard makes room for a peer that is sending what it holds before it leaves too.
func (l *link) discard() {
	in := &l.in
	for in.rest = nil; l.endpoint != nil && in.packets[in.next%window].Data != nil; {
		l.release()
	}
}

// patience is how long to wait for the peer while the engine waits for us. One that
// has long owed an answer has had its time.
func (l *link) patience() time.Duration {
	if l.idle.askedAt.IsZero() {
		return lingerTime
	}
	return max(lingerTime-time.Since(l.idle.askedAt), leastPatience)
}

func (l *link) lingerFor(limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	l.linger(ctx)
}

// destroy closes the endpoint, and with it all that the library was given.
func (l *link) destroy() error {
	e := l.endpoint
	if e == nil {
		return nil
	}
	l.jobs.halted, l.still = true, true
	l.in.packets, l.in.reading, l.in.rest = [window]Event{}, false, nil
	l.endpoint = nil
	return l.jobs.end(e)
}

// letGo ends all of the link but its socket, and lets the writer finish.
func (l *link) letGo() error {
	err := l.destroy()
	l.idle.armed = false
	if l.idle.timer != nil {
		l.idle.timer.Stop()
	}
	if l.descriptor >= 0 {
		err = errors.Join(err, unix.Close(l.descriptor))
		l.descriptor = -1
	}
	l.socket.hush()
	return err
}

func (l *link) Close() error {
	l.mu.Lock()
	s := &l.socket
	l.idle.armed, l.jobs.halted = false, true
	if l.out.next != l.out.freed {
		l.lingerFor(lingerTime)
	}
	err := l.letGo()
	l.mu.Unlock()
	if s.read != nil {
		s.conn.Close()
		<-s.read
		<-s.written
	}
	return err
}

func (l *link) ReturnSocket(ctx context.Context) (net.Conn, error) {
	l.mu.Lock()
	s := &l.socket
	l.idle.armed, l.jobs.halted = false, true
	l.linger(ctx)
	l.mu.Unlock()
	// The peer's reader ends at our last word, so that waits until its engine is done.
	select {
	case <-s.left:
	case <-s.read:
	case <-ctx.Done():
	}

	l.mu.Lock()
	err := errors.Join(l.err, ctx.Err())
	if l.still = true; err == nil {
		l.say(wordLast)
	}
	l.mu.Unlock()
	for _, ended := range []chan struct{}{s.written, s.read} {
		if err == nil {
			select {
			case <-ended:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	// Only now has the peer stopped polling, so that it does not see the endpoint go.
	l.mu.Lock()
	if err == nil {
		err = errors.Join(s.readErr, s.writeErr)
	}
	err = errors.Join(err, l.letGo())
	l.mu.Unlock()
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return s.conn, nil
}

package plugintest

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/watch"
)

var errNotWoken = errors.New("an armed link did not wake its Waker")

// end plays the engine for one link, and is its Waker.
type end struct {
	*side
	rig     *rig
	started bool
	closed  atomic.Bool
	arming  atomic.Bool
	woken   chan struct{}
	misuse  atomic.Pointer[string] // of the Waker; reported when the test ends

	mu       sync.Mutex // serialises set, and guards what follows
	set      *watch.Set
	fd       int // -1 before the first Watch
	write    bool
	watching bool
}

func (r *rig) adopt(s *side) *end {
	e := &end{side: s, rig: r, fd: -1, woken: make(chan struct{}, 1)}
	var err error
	e.set, err = watch.New(e.harvest)
	require.NoError(r, err)
	r.Cleanup(func() {
		e.close()
		e.set.Close()
		if misuse := e.misuse.Load(); misuse != nil {
			r.Errorf("the link %s", *misuse)
		}
	})
	return e
}

func (e *end) start() {
	e.started = true
	e.link.Start(e)
}

func (e *end) close() {
	if e.closed.Load() {
		return
	}
	e.forget()
	assert.NoError(e.rig, e.link.Close(), "Link.Close")
	e.closed.Store(true)
	if e.started && e.taken {
		assert.ErrorIs(e.rig, e.conn.Close(), net.ErrClosed, "the link took the handshake's socket and left it open")
	}
}

func (e *end) forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.fd >= 0 {
		e.set.Forget(e.fd)
	}
}

// arm first forgets earlier wake-ups, which would hide a lost one.
func (e *end) arm(room bool) bool {
	select {
	case <-e.woken:
	default:
	}
	e.arming.Store(true)
	defer e.arming.Store(false)
	return e.link.Arm(room)
}

// await waits for an armed link's wake-up, and disarms it.
func (e *end) await() error {
	select {
	case <-e.woken:
		e.link.Disarm()
		return nil
	case <-time.After(e.rig.patience):
		return errNotWoken
	}
}

// sleep returns when the link may have work.
func (e *end) sleep(room bool) error {
	if !e.arm(room) {
		return nil
	}
	return e.await()
}

func (e *end) signal() {
	select {
	case e.woken <- struct{}{}:
	default:
	}
}

func (e *end) harvest() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.set.Harvest(func(fd int) {
		e.watching = e.set.Standing(fd)
		e.signal()
	})
}

func (e *end) blame(misuse string) { e.misuse.CompareAndSwap(nil, &misuse) }

func (e *end) Wake() {
	if e.closed.Load() {
		e.blame("called Wake after Close")
	}
	e.signal()
}

func (e *end) Watch(fd int, write bool) error {
	return e.watch(fd, write, func() error { return e.set.Watch(fd, write) })
}

func (e *end) WatchEach(fd int) error {
	return e.watch(fd, false, func() error { return e.set.WatchEach(fd) })
}

func (e *end) watch(fd int, write bool, start func() error) error {
	if !e.arming.Load() {
		e.blame("called Watch outside Arm")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.fd >= 0 && e.fd != fd {
		e.blame("watched a second descriptor")
	}
	if e.watching && e.write == write {
		return nil
	}
	err := start()
	e.fd, e.write, e.watching = fd, write, err == nil
	return err
}

func (e *end) Watching() bool {
	if !e.arming.Load() {
		e.blame("called Watching outside Arm")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.watching
}

package rpc

import (
	"sync/atomic"
	"time"
)

// This file keeps slow handlers off the receiver. A method's recent calls decide
// where its next one runs, and the monitor catches the surprises.

const (
	// A handler that takes less than quick is not worth a goroutine.
	quick = 8 * time.Microsecond
	// A method's slowness rises by one for each slownessUnit of a call that is not
	// quick, and falls by one with each that is.
	slownessUnit = 4 * time.Microsecond
	slowFrom     = 32
	maxSlowness  = 1000
	// The monitor looks in every monitorTick, and replaces a receiver that has been
	// in one handler for stuckAfter.
	monitorTick = 800 * time.Microsecond
	stuckAfter  = 200 * time.Microsecond
)

var epoch = time.Now()

// now reads only the monotonic clock.
func now() time.Duration { return time.Since(epoch) }

func (h *handler) slow() bool { return h.slowness.Load() >= slowFrom && !h.onPoller }

// took records a call. Of concurrent updates one may be lost, which does no harm.
func (h *handler) took(d time.Duration) {
	was := h.slowness.Load()
	is := max(was-1, 0)
	if d >= quick {
		is = int32(min(time.Duration(was)+d/slownessUnit, maxSlowness))
	}
	if is != was {
		h.slowness.Store(is)
	}
}

// monitor starts a new receiver when the present one is stuck in a handler. Its
// timer runs only while calls flow.
type monitor struct {
	// inside is when the receiver entered its handler, made odd so that it is not
	// 0, and 0 outside. Whoever clears it decides who receives next.
	inside  atomic.Int64
	handler atomic.Pointer[handler]
	used    atomic.Bool // since the last tick
	armed   atomic.Bool
	timer   *time.Timer
	receive func()
}

func (m *monitor) init(receive func()) {
	m.receive = receive
	m.timer = time.AfterFunc(time.Hour, m.tick)
	m.timer.Stop()
}

func (m *monitor) enter(h *handler, start time.Duration) {
	if m.handler.Load() != h {
		m.handler.Store(h)
	}
	m.inside.Store(int64(start | 1))
	if !m.used.Load() {
		m.used.Store(true)
	}
	m.arm()
}

// leave reports whether the goroutine is still the receiver.
func (m *monitor) leave(start time.Duration) bool { return m.inside.CompareAndSwap(int64(start|1), 0) }

func (m *monitor) arm() {
	if !m.armed.Load() && m.armed.CompareAndSwap(false, true) {
		m.timer.Reset(monitorTick)
	}
}

func (m *monitor) tick() {
	// Disarmed first: a receiver that enters after the look below arms it itself.
	m.armed.Store(false)
	start := m.inside.Load()
	if m.used.Swap(false) || start != 0 {
		m.arm()
	}
	if start != 0 && now()-time.Duration(start) >= stuckAfter && m.inside.CompareAndSwap(start, 0) {
		m.handler.Load().slowness.Store(maxSlowness)
		m.receive()
	}
}

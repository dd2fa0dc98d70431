package rpc

import (
	"sync/atomic"
	"time"
)

// This file keeps slow handlers off the receiver. A method's recent calls decide
// where its next one runs, and the monitor catches the surprises.

const (
	// A call that takes heavyCall is worth a goroutine if other requests wait, and
	// one that takes slowCall even if none does yet.
	heavyCall = 5 * time.Microsecond
	slowCall  = 100 * time.Microsecond
	// Weight rises by one for each heavyCall of a call, up to maxWeightStep.
	maxWeightStep = 8
	heavyFrom     = 32
	maxWeight     = 64
	// One slow call may be a lost time slice, and moves only the next few off the
	// receiver. A second within slowStep calls moves hundreds.
	slowStep    = 256
	slowFrom    = slowStep - 8
	maxSlowness = 4 * slowStep
	// The monitor looks in every monitorTick, and replaces a receiver that has been
	// in one handler for stuckAfter.
	monitorTick = 800 * time.Microsecond
	stuckAfter  = 200 * time.Microsecond
)

var epoch = time.Now()

// now reads only the monotonic clock.
func now() time.Duration { return time.Since(epoch) }

// pace is what is remembered of a method's calls. Each score falls by one with a
// call that does not raise it. Of concurrent updates one may be lost, harmlessly.
type pace struct {
	weight, slowness atomic.Int32
	stuck            atomic.Int32 // calls under way that have cost a receiver
}

func (p *pace) heavy() bool { return p.weight.Load() >= heavyFrom }
func (p *pace) slow() bool  { return p.slowness.Load() >= slowFrom || p.stuck.Load() > 0 }

func (p *pace) took(d time.Duration) {
	adjust(&p.weight, int32(min(d/heavyCall, maxWeightStep)), maxWeight)
	adjust(&p.slowness, int32(min(d/slowCall, 1))*slowStep, maxSlowness)
}

func adjust(score *atomic.Int32, rise, most int32) {
	if was := score.Load(); rise != 0 {
		score.Store(min(was+rise, most))
	} else if was != 0 {
		score.Store(was - 1)
	}
}

// monitor starts a new receiver when the present one is stuck in a handler. Its
// timer runs only while calls flow.
type monitor struct {
	// inside is when the receiver entered its handler, made odd so that it is not
	// 0, and 0 outside. Whoever clears it decides who receives next.
	inside  atomic.Int64
	pace    atomic.Pointer[pace] // of that handler
	used    atomic.Bool          // since the last tick
	armed   atomic.Bool
	timer   *time.Timer
	receive func()
}

func (m *monitor) init(receive func()) {
	m.receive = receive
	m.timer = time.AfterFunc(time.Hour, m.tick)
	m.timer.Stop()
}

func (m *monitor) enter(p *pace, start time.Duration) {
	if m.pace.Load() != p {
		m.pace.Store(p)
	}
	m.inside.Store(int64(start | 1))
	if !m.used.Load() {
		m.used.Store(true)
	}
	m.arm()
}

// leave reports whether the goroutine is still the receiver.
func (m *monitor) leave(p *pace, start time.Duration) bool {
	if m.inside.CompareAndSwap(int64(start|1), 0) {
		return true
	}
	p.stuck.Add(-1)
	return false
}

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
		m.pace.Load().stuck.Add(1)
		m.receive()
	}
}

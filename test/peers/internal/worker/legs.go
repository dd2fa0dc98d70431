package worker

import (
	"math"
	"time"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// A run is bounded by time, yet its loop reads no clock. The leader announces
// a leg of n steps, both sides take them, and the follower acknowledges. Legs
// grow until they last an eighth of the run.

// leg takes n steps of one side's loop.
type leg func(n uint64) error

// endOfPhase is announced in place of a leg.
const endOfPhase = math.MaxUint64

func (w *worker) tell(ch channel, word uint64) error {
	return ch.Send(w.ctx, tagControl, le.AppendUint64(nil, word))
}

func (w *worker) await(ch channel) (uint64, error) {
	var word [8]byte
	_, err := ch.Recv(w.ctx, spindle.Match{Tag: tagControl}, word[:])
	return le.Uint64(word[:]), err
}

// runLegs warms up and then measures. A step carries perStep messages.
func (w *worker) runLegs(ch channel, perStep int, run leg) (job.Tally, error) {
	if !w.leads {
		return nil, w.follow(func() error { return w.followPhase(ch, run) })
	}
	l := &leader{worker: w, ch: ch, run: run, next: 1}
	if _, _, err := l.phase(w.Duration / 8); err != nil {
		return nil, err
	}
	if err := w.ready(); err != nil {
		return nil, err
	}
	// An empty leg: the follower is awake before the clock starts.
	if err := l.lead(0); err != nil {
		return nil, err
	}
	steps, elapsed, err := l.phase(w.Duration)
	return carried(steps*uint64(perStep), elapsed), err
}

// follow calls phase for the warm-up, and again for the timed part.
func (w *worker) follow(phase func() error) error {
	if err := phase(); err != nil {
		return err
	}
	if err := w.ready(); err != nil {
		return err
	}
	return phase()
}

func (w *worker) followPhase(ch channel, run leg) error {
	for {
		n, err := w.await(ch)
		if err != nil || n == endOfPhase {
			return err
		}
		if err := run(n); err != nil {
			return err
		}
		if err := w.tell(ch, 0); err != nil {
			return err
		}
	}
}

type leader struct {
	*worker
	ch   channel
	run  leg
	next uint64
}

func (l *leader) phase(span time.Duration) (steps uint64, elapsed time.Duration, err error) {
	l.untimed = 0
	for start := time.Now(); elapsed < span; {
		if err := l.lead(l.next); err != nil {
			return 0, 0, err
		}
		took := time.Since(start) - elapsed
		elapsed += took
		steps += l.next
		l.next = nextLeg(l.next, took, l.Duration/8)
	}
	return steps, elapsed - l.untimed, l.tell(l.ch, endOfPhase)
}

func (l *leader) lead(n uint64) error {
	if err := l.tell(l.ch, n); err != nil {
		return err
	}
	if err := l.run(n); err != nil {
		return err
	}
	_, err := l.await(l.ch)
	return err
}

// nextLeg sizes a leg to last for aim, given that n steps took that long.
func nextLeg(n uint64, took, aim time.Duration) uint64 {
	fits := float64(n) * float64(aim) / float64(took+1)
	return uint64(max(1, min(fits, 8*float64(n))))
}

package actors

import (
	"fmt"
	"time"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/settings"
)

const (
	// looksPerTimeout puts a verdict within a quarter of a timeout after it is due.
	looksPerTimeout = 4
	// minPeerTimeout is the least that a peer can ask of our heartbeats.
	minPeerTimeout = 20 * time.Millisecond
	// minPeriod bounds how often we look, and maxPeriod how seldom: a look also
	// lets the engine trim an idle link.
	minPeriod = time.Millisecond
	maxPeriod = 5 * time.Second
)

// watchdog decides when a connection is looked at, and when its peer is lost.
// It has no clock or timer of its own.
//
// Only the time for which it meant to sleep counts against the peer. What a look
// comes late by is our own pause.
type watchdog struct {
	peerTimeout, closeTimeout time.Duration
	period                    time.Duration
	beats                     bool // either side wants heartbeats

	last       engine.Vitals
	since, due time.Time // of the current sleep
	// How long there has been no frame, no payload in a transfer, and no payload
	// in a close. Each starts at the look that saw the last, so never too early.
	silent, stalled, lingering time.Duration
}

func newWatchdog(s *settings.Values, theirs time.Duration) watchdog {
	w := watchdog{peerTimeout: s.PeerTimeout, closeTimeout: s.CloseTimeout, period: maxPeriod}
	if s.PeerTimeout > 0 {
		w.beats, w.period = true, min(w.period, s.PeerTimeout/looksPerTimeout)
	}
	if theirs > 0 {
		w.beats, w.period = true, min(w.period, max(theirs, minPeerTimeout)/looksPerTimeout)
	}
	return w
}

// judge takes vitals read no earlier than now, and says why the peer is lost.
func (w *watchdog) judge(now time.Time, v engine.Vitals) error {
	slept := min(now.Sub(w.since), w.due.Sub(w.since))
	age := func(age time.Duration, unchanged bool) time.Duration {
		if unchanged {
			return age + slept
		}
		return 0
	}
	still := v.Payload == w.last.Payload
	w.silent = age(w.silent, v.Frames == w.last.Frames)
	w.stalled = age(w.stalled, still && v.Transferring && w.last.Transferring)
	w.lingering = age(w.lingering, still && v.Closing && w.last.Closing)
	w.last = v

	switch {
	case w.peerTimeout > 0 && w.silent >= w.peerTimeout:
		return fmt.Errorf("it was silent for %v (SPINDLE_PEER_TIMEOUT)", w.peerTimeout)
	case w.peerTimeout > 0 && w.stalled >= w.peerTimeout:
		return fmt.Errorf("a transfer made no progress for %v (SPINDLE_PEER_TIMEOUT)", w.peerTimeout)
	case w.lingering >= w.closeTimeout:
		return fmt.Errorf("the close made no progress for %v (SPINDLE_CLOSE_TIMEOUT)", w.closeTimeout)
	}
	return nil
}

// schedule returns how long to sleep from now. Looks fall on multiples of the
// period on the wall clock, so that one wake-up serves every connection.
func (w *watchdog) schedule(now time.Time) time.Duration {
	period := w.period
	if w.last.Closing {
		period = min(period, w.closeTimeout/looksPerTimeout)
	}
	period = max(period, minPeriod)
	sleep := period - time.Duration(now.UnixNano())%period
	if sleep < period/64 {
		// The wall clock may run a little behind the timers': this look is done.
		sleep += period
	}
	if w.peerTimeout > 0 {
		sleep = min(sleep, w.peerTimeout-max(w.silent, w.stalled))
	}
	if w.last.Closing {
		sleep = min(sleep, w.closeTimeout-w.lingering)
	}
	w.since, w.due = now, now.Add(sleep)
	return sleep
}

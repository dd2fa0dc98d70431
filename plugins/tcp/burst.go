package tcp

import "time"

var epoch = time.Now()

// monotonic reads one clock, where time.Now reads two.
func monotonic() time.Duration { return time.Since(epoch) }

// burst decides which frames are worth holding. It does no I/O, and reads the
// clock that it is given as seldom as it can.
type burst struct {
	lead     int           // frames of this run that went one by one
	frames   int           // held since the last write
	several  bool          // the last write carried more than one frame
	deadline time.Duration // a send that begins by then continues the run
	oldest   time.Duration // when the first held frame came
	checked  time.Duration // when the clock was last read for a held frame
}

// hold reports whether the frame now being sent should wait for others. If not,
// the caller writes it together with those that are held.
//
// heard says that the peer has sent something since the last write. After a
// lone frame that makes this a dialogue, however fast it goes.
func (b *burst) hold(heard bool, clock func() time.Duration) bool {
	b.frames++
	if b.frames > 1 {
		return b.frames%clockStride != 0 || b.goesOn(clock())
	}
	if heard && !b.several {
		b.lead = 1
		return false
	}
	now := clock()
	if now > b.deadline {
		b.lead = 0
	}
	if b.lead < burstLead {
		b.lead++
		return false
	}
	b.oldest, b.checked = now, now
	return true
}

func (b *burst) goesOn(now time.Duration) bool {
	if now-b.checked > clockStride*burstGap {
		b.lead = 0
		return false
	}
	b.checked = now
	return now-b.oldest < coalesceAge
}

// wrote notes that a write by the sender has just ended.
func (b *burst) wrote(now time.Duration) {
	b.several, b.frames, b.deadline = b.frames > 1, 0, now+burstGap
}

// flushed is wrote, for a write by Flush.
func (b *burst) flushed(now time.Duration) {
	if b.wrote(now); b.several {
		b.deadline = now + resumeGap
	} else {
		b.lead = 0 // holding one frame gained nothing
	}
}

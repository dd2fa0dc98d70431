package tcp

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// pacer drives a burst as Send and Flush do, on a clock of its own.
type pacer struct {
	burst
	now   time.Duration
	reads int
}

const writeTime = 5 * time.Microsecond

func newPacer() *pacer { return &pacer{now: time.Second} }

func (p *pacer) clock() time.Duration {
	p.reads++
	return p.now
}

// send makes n sends, each after gap, and returns W for each that wrote and h
// for each that was held.
func (p *pacer) send(n int, gap time.Duration, heard bool) (fates string) {
	for range n {
		p.now += gap
		if p.hold(heard, p.clock) {
			fates += "h"
			continue
		}
		p.now += writeTime
		p.wrote(p.clock())
		fates += "W"
	}
	return fates
}

func (p *pacer) flush() {
	p.now += writeTime
	p.flushed(p.clock())
}

func TestLoneFramesGoAtOnceForTwoClockReads(t *testing.T) {
	p := newPacer()
	require.Equal(t, "WWWWW", p.send(5, burstGap+1, false))
	require.Equal(t, 10, p.reads)
}

func TestDialogueIsNeverHeldHoweverFast(t *testing.T) {
	p := newPacer()
	require.Equal(t, "WWWWW", p.send(5, 0, true))
	require.Equal(t, 5, p.reads)
}

func TestBurstIsHeldFromItsThirdFrameWithFewClockReads(t *testing.T) {
	p := newPacer()
	require.Equal(t, "WWh", p.send(3, 50, false))
	p.reads = 0
	require.Equal(t, strings.Repeat("h", 10*clockStride), p.send(10*clockStride, 50, false))
	require.Equal(t, 10, p.reads)
}

func TestOldBytesAreWrittenAndTheBurstGoesOn(t *testing.T) {
	const gap = burstGap / 2
	p := newPacer()
	require.Equal(t, "WW", p.send(2, gap, false))
	runs := strings.Split(p.send(int(5*coalesceAge/gap), gap, false), "W")
	require.Greater(t, len(runs), 3)
	for _, run := range runs[:len(runs)-1] {
		require.InDelta(t, int(coalesceAge/gap), len(run), clockStride)
	}
}

func TestTrickleEndsABurst(t *testing.T) {
	p := newPacer()
	require.Equal(t, "WWh", p.send(3, 0, false))
	require.Equal(t, strings.Repeat("h", clockStride-2)+"WWW", p.send(clockStride+1, 2*burstGap, false))
}

func TestBurstOutlivesAFlushButNotAPause(t *testing.T) {
	p := newPacer()
	require.Equal(t, "WWhhh", p.send(5, 0, false))
	p.flush()
	require.Equal(t, "hh", p.send(1, resumeGap, true)+p.send(1, 0, false))
	p.flush()
	require.Equal(t, "W", p.send(1, resumeGap+1, false))
}

func TestFlushOfASingleFrameEndsABurst(t *testing.T) {
	p := newPacer()
	require.Equal(t, "WWh", p.send(3, 0, false))
	p.flush()
	require.Equal(t, "W", p.send(1, 0, false))
}

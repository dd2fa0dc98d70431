package actors

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/settings"
)

var epoch = time.Unix(1_700_000_000, 123_456_789)

func testWatchdog(ours, theirs, closing time.Duration) *watchdog {
	w := newWatchdog(&settings.Values{PeerTimeout: ours, CloseTimeout: closing}, theirs)
	return &w
}

// watch runs w for at most an hour with every look late by the same time, and
// returns when and why it gave up.
func watch(w *watchdog, late time.Duration, vitals func(at time.Duration) engine.Vitals) (time.Duration, error) {
	at := time.Duration(0)
	for at < time.Hour {
		at += w.schedule(epoch.Add(at)) + late
		if err := w.judge(epoch.Add(at), vitals(at)); err != nil {
			return at, err
		}
	}
	return at, nil
}

func TestALossComesWithinAQuarterAfterItsTimeout(t *testing.T) {
	const timeout, late = 2 * time.Second, time.Millisecond
	cases := map[string]struct {
		ours, closing time.Duration
		vitals        func(at, progress uint64) engine.Vitals
	}{
		"silent": {timeout, time.Hour, func(_, progress uint64) engine.Vitals {
			return engine.Vitals{Frames: progress}
		}},
		"a transfer": {timeout, time.Hour, func(at, progress uint64) engine.Vitals {
			return engine.Vitals{Frames: at, Payload: progress, Transferring: true}
		}},
		"the close": {-1, timeout, func(at, progress uint64) engine.Vitals {
			return engine.Vitals{Frames: at, Payload: progress, Closing: true}
		}},
	}
	for reason, c := range cases {
		for stop := 10 * time.Second; stop < 11*time.Second; stop += 7 * time.Millisecond {
			at, err := watch(testWatchdog(c.ours, -1, c.closing), late, func(at time.Duration) engine.Vitals {
				return c.vitals(uint64(at), uint64(min(at, stop)))
			})
			require.ErrorContains(t, err, reason)
			require.GreaterOrEqual(t, at-stop, timeout, reason)
			require.LessOrEqual(t, at-stop, timeout+timeout/4+10*late, reason)
		}
	}
}

func TestOurOwnPauseIsNotCountedAgainstThePeer(t *testing.T) {
	w := testWatchdog(time.Second, -1, time.Second)
	w.schedule(epoch)
	require.NoError(t, w.judge(epoch.Add(time.Hour), engine.Vitals{}))
	assert.LessOrEqual(t, w.silent, time.Second/3)
}

func TestANegativeTimeoutNeverLosesAPeer(t *testing.T) {
	w := testWatchdog(-1, -1, time.Second)
	_, err := watch(w, 0, func(time.Duration) engine.Vitals { return engine.Vitals{Transferring: true} })
	require.NoError(t, err)
	assert.False(t, w.beats)
	assert.Equal(t, maxPeriod, w.period)
}

func TestHeartbeatsKeepToTheShorterTimeoutWithinReason(t *testing.T) {
	for _, c := range []struct{ ours, theirs, period time.Duration }{
		{4 * time.Second, 8 * time.Second, time.Second},
		{8 * time.Second, 4 * time.Second, time.Second},
		{-1, 4 * time.Second, time.Second},
		{4 * time.Second, time.Nanosecond, minPeerTimeout / 4},
	} {
		w := testWatchdog(c.ours, c.theirs, time.Second)
		assert.True(t, w.beats)
		assert.Equal(t, c.period, w.period)
	}
}

func TestConnectionsOfAnyAgeWakeTogether(t *testing.T) {
	const period = 2500 * time.Millisecond
	for age := time.Duration(0); age < 2*period; age += 37 * time.Millisecond {
		now := epoch.Add(age)
		due := now.Add(testWatchdog(4*period, 4*period, time.Second).schedule(now))
		require.Zero(t, due.UnixNano()%int64(period))
	}
}

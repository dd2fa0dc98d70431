package promises

// Promise 8: idle is free, and a node works with little CPU to be had.

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestAnIdleNodeWithAHundredConnectionsUsesUnderOnePercentOfACore(t *testing.T) {
	// The window holds a round of heartbeats or more at the default PeerTimeout.
	const window = 5 * time.Second
	conns := scaled(100, 2)
	both := func(s *side) {
		for range conns - 1 {
			if c := s.Connect(); s.IsMain() {
				ping(s, c, 1)
			} else {
				pong(s, c, 1)
			}
		}
		s.Node.Handle(tagged(1), func(spindle.Message) {})
		runtime.GC() // the garbage of connecting is not idleness's to pay for
		s.Sync("connected")

		start, used := time.Now(), s.CPUTime()
		if s.IsMain() {
			assert.ErrorIs(s, errorOf(s.Node.Recv(within(s, window), spindle.AnyTag, nil)), context.DeadlineExceeded)
		} else {
			time.Sleep(window)
		}
		percent := 100 * float64(s.CPUTime()-used) / float64(time.Since(start))
		s.Logf("%.3f%% of a core", percent)
		limit := 1.0
		if harness.Race {
			limit = 10 // the detector makes the same work cost up to ten times as much
		}
		assert.Less(s, percent, limit)
	}
	scene{Quiet: true}.Run(t, both, both)
}

// exercise and serveExercise use every way of waiting: in Recv, for room, on a
// Done channel, and in no call at all while a handler answers. The pauses let a
// node fall asleep at each stage of idling.
func exercise(s *side, c *spindle.Conn, rounds int) {
	ping(s, c, rounds)
	sendSeries(s, c, 1, 10*rounds, always(kib))
	for id := range rounds {
		reply := post(c, tagged(3), mixedSize(id))
		time.Sleep(time.Duration(id%7) * 300 * time.Microsecond)
		send(s, c, 2, id, mixedSize(id))
		harness.Take(s, "a reply", reply.Done())
		reply.gets(s, id, mixedSize(id))
	}
}

func serveExercise(s *side, c *spindle.Conn, rounds int) {
	s.Node.Handle(tagged(2), func(m spindle.Message) { assert.NoError(s, m.Reply(3, m.Data)) })
	pong(s, c, rounds)
	recvSeries(s, c, 1, 10*rounds, always(kib))
}

func TestEveryPollModeWorks(t *testing.T) {
	rounds := scaled(40, len(mixedSizes))
	eachPollMode(t, func(t *testing.T, mode spindle.PollMode) {
		scene{Config: spindle.Config{Poll: mode}}.Run(t,
			func(s *side) { exercise(s, s.Conn, rounds) },
			func(s *side) { serveExercise(s, s.Conn, rounds) })
	})
}

func TestEveryPollModeWorksAtGOMAXPROCSOne(t *testing.T) {
	rounds := scaled(16, len(mixedSizes))
	eachPollMode(t, func(t *testing.T, mode spindle.PollMode) {
		scene{Config: spindle.Config{Poll: mode}, Env: []string{"GOMAXPROCS=1"}}.Run(t, func(s *side) {
			require.Equal(s, 1, runtime.GOMAXPROCS(0))
			exercise(s, s.Conn, rounds)
		}, func(s *side) {
			serveExercise(s, s.Conn, rounds)
		})
	})
}

func TestNoWakeUpIsLost(t *testing.T) {
	// Without heartbeats a lost wake-up is a hang. The delays sweep the moment
	// at which the other side goes to sleep.
	rounds := scaled(3000, 100)
	for _, mode := range []spindle.PollMode{spindle.PollAdaptive, spindle.PollSleep} {
		t.Run(mode.String(), func(t *testing.T) {
			scene{Config: spindle.Config{Poll: mode, PeerTimeout: never}}.Run(t, func(s *side) {
				r := random(0)
				for id := range rounds {
					spin(harness.Patience(time.Duration(r.IntN(100_000))))
					send(s, s.Conn, 1, id, 8)
					recv(s, s.Conn, tagged(2), id, 8)
				}
			}, func(s *side) {
				for id := range rounds {
					recv(s, s.Conn, tagged(1), id, 8)
					send(s, s.Conn, 2, id, 8)
				}
			})
		})
	}
}

func TestMoreProcessesThanCoresWork(t *testing.T) {
	rounds := scaled(40, len(mixedSizes))
	scene{Apart: true, Peers: runtime.NumCPU() + 6}.Run(t, func(s *side) {
		for _, p := range s.Peers {
			s.Go(func() { exercise(s, p.Conn, rounds) })
		}
	}, func(s *side) {
		serveExercise(s, s.Conn, rounds)
	})
}

func TestAPeerThatIsThrottledAsByACPUQuotaWorks(t *testing.T) {
	// A quota freezes all of a process's threads for the rest of each period.
	rounds := mixedCount(100)
	scene{Apart: true}.Run(t, func(s *side) {
		ctx, done := context.WithCancel(s.Ctx)
		defer done()
		s.Go(func() {
			for ctx.Err() == nil {
				s.Peers[0].Stop()
				time.Sleep(3 * time.Millisecond)
				s.Peers[0].Continue()
				time.Sleep(2 * time.Millisecond)
			}
		})
		exercise(s, s.Conn, rounds)
	}, func(s *side) {
		serveExercise(s, s.Conn, rounds)
	})
}

package faults

import (
	"flag"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var kills = flag.Int("kills", 16, "how many peers to kill")

const (
	// One kill in earlyEvery is timed from the victim's first dial, so that it
	// falls among its handshakes. The others fall in full traffic.
	earlyEvery  = 8
	earlyWindow = 4 * time.Millisecond
	killWindow  = 10 * time.Millisecond
)

func isEarly(kill int) bool { return kill%earlyEvery == earlyEvery-1 }

// No timeout runs, so each loss has to be seen in the death itself.
func TestAKilledPeerLeavesAWholePrefixAndBystandersLoseNothing(t *testing.T) {
	sc := meshScene(spindle.Config{PeerTimeout: never})
	sc.Limit = limitFor(*kills, time.Second)
	sc.Run(t, func(s *side) {
		r, began := random(), time.Now()
		surviveKills(s, func(m *mesh, kill int) {
			victim := spawnVictim(s, kill)
			s.Sync("begin")
			m.others.start(gentle)
			harness.Tell(victim.Line, "addresses", m.addrs)
			if isEarly(kill) {
				time.Sleep(upTo(r, earlyWindow))
			} else {
				victim.Await("talking")
				time.Sleep(upTo(r, killWindow))
			}
			victim.Kill()
		})
		s.Logf("%d kills in %v, %d of them timed from the first dial; seed %d", *kills, time.Since(began).Round(time.Millisecond), *kills/earlyEvery, *seed)
	}, func(s *side) {
		if s.Index < bystanders {
			surviveKills(s, func(m *mesh, _ int) {
				s.Sync("begin")
				m.others.start(gentle)
			})
			return
		}
		var all streams
		for _, addr := range meetSurvivors(s) {
			st := newStream(s, dial(s, addr))
			st.start(0)
			all = append(all, st)
		}
		all.awaitFirstMessages()
		s.Signal("talking")
		s.AwaitKill()
	})
}

// surviveKills talks to every victim that gets through. Each call of round starts
// an exchange among the survivors, which ends after the kill.
func surviveKills(s *side, round func(m *mesh, kill int)) {
	m := joinMesh(s)
	var talking sync.WaitGroup
	var met, lost, messages atomic.Int64
	talking.Go(func() {
		for {
			c, err := m.listener.Accept(s.Ctx)
			if err != nil {
				require.ErrorIs(s, err, spindle.ErrClosed)
				return
			}
			met.Add(1)
			talking.Go(func() {
				st := newStream(s, c)
				st.start(0)
				st.awaitLoss()
				messages.Add(st.received.Load())
				lost.Add(1)
			})
		}
	})
	for kill := range *kills {
		round(m, kill)
		s.Sync("killed")
		s.Until("the victim's loss", func() bool { return lost.Load() == met.Load() })
		m.others.finish()
	}
	require.NoError(s, m.listener.Close())
	talking.Wait()
	require.GreaterOrEqual(s, int(lost.Load()), *kills-*kills/earlyEvery, "connections lost")
	s.Logf("%d connections ended in ErrPeerLost after %d whole messages in order; all %d messages from bystanders came", lost.Load(), messages.Load(), m.others.received())
}

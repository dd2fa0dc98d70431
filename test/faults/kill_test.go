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
	// One victim in earlyEvery dials again and again, so that it dies among its
	// handshakes. The others die in full traffic.
	earlyEvery = 8
	earlyDials = 100
	killWindow = 4 * time.Millisecond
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
			harness.Tell(victim.Line, "addresses", m.addrs)
			victim.Await("under way")
			s.Sync("begin")
			m.others.start(gentle)
			time.Sleep(upTo(r, killWindow))
			victim.Kill()
		})
		s.Logf("%d kills in %v, %d of them among handshakes; seed %d", *kills, time.Since(began).Round(time.Millisecond), *kills/earlyEvery, *seed)
	}, func(s *side) {
		if s.Index < bystanders {
			surviveKills(s, func(m *mesh, _ int) {
				s.Sync("begin")
				m.others.start(gentle)
			})
			return
		}
		addrs := meetSurvivors(s)
		if isEarly(s.Index - bystanders) {
			dial(s, addrs[0])
			s.Signal("under way")
			for i := range earlyDials {
				dial(s, addrs[(i+1)%len(addrs)])
			}
		} else {
			all := dialAll(s, addrs)
			all.start(time.Millisecond)
			all.awaitFirstMessages()
			s.Signal("under way")
		}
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
				st.start(time.Millisecond)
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

package faults

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var stops = flag.Int("stops", 1, "how many peers to stop for longer than the timeout; there are 20 times as many short stops")

const (
	shortPerLong = 20
	stopWindow   = 20 * time.Millisecond
)

func TestAShortStopLosesNothing(t *testing.T) {
	count := shortPerLong * *stops
	survive := func(s *side, m *mesh, harm func()) {
		victim := newStream(s, accept(s, m.listener))
		all := append(streams{victim}, m.others...)
		all.start(time.Millisecond)
		harm()
		s.Sync("stops are over")
		all.finish()
		s.Logf("all came: %v, and %d from bystanders", victim, m.others.received())
	}
	sc := meshScene(spindle.Config{})
	sc.Limit = limitFor(count, time.Second)
	sc.Run(t, func(s *side) {
		m, r := joinMesh(s), random()
		victim := spawnVictim(s, 0)
		harness.Tell(victim.Line, "addresses", m.addrs)
		survive(s, m, func() {
			victim.Await("talking")
			for range count {
				time.Sleep(upTo(r, stopWindow))
				victim.Stop()
				m.others.each((*stream).awaitTraffic)
				time.Sleep(upTo(r, stopWindow))
				victim.Continue()
			}
			victim.Signal("stops are over")
		})
		s.Sync("finished")
		victim.Finish()
		s.Logf("%d short stops; seed %d", count, *seed)
	}, func(s *side) {
		if s.Index < bystanders {
			survive(s, joinMesh(s), func() {})
			s.Sync("finished")
			return
		}
		all := dialAll(s, meetSurvivors(s))
		all.start(0)
		all.awaitFirstMessages()
		s.Signal("talking")
		s.Await("stops are over")
		all.finish()
		s.Logf("all %d messages came", all.received())
	})
}

func TestAPeerThatWakesFromALongStopGetsACleanErrorAndCorruptsNothing(t *testing.T) {
	// survive takes one victim through its stop, its waking and its return.
	survive := func(s *side, m *mesh, stop, wake func()) {
		m.others.start(gentle)
		old := newStream(s, accept(s, m.listener))
		old.start(0)
		stop()
		old.awaitLoss()
		m.others.each((*stream).awaitTraffic)

		// The sleeper may still be in the middle of a message for this buffer.
		const canary = 1
		harness.Fill(old.buf, canary)
		arrived := old.conn.Stats().MessagesReceived
		s.Sync("lost")
		wake()
		newStream(s, accept(s, m.listener)).exchange(4 * burst)
		require.NoError(s, harness.Check(old.buf, canary), "the buffer of a receive that had failed")
		require.Equal(s, arrived, old.conn.Stats().MessagesReceived, "messages on the lost connection")
		s.Sync("back")
		m.others.finish()
	}
	sc := meshScene(spindle.Config{PeerTimeout: shortTimeout})
	sc.Quiet, sc.Limit = true, limitFor(*stops, 5*shortTimeout)
	sc.Run(t, func(s *side) {
		m, r := joinMesh(s), random()
		for stop := range *stops {
			victim := spawnVictim(s, stop)
			harness.Tell(victim.Line, "addresses", m.addrs)
			survive(s, m, func() {
				victim.Await("talking")
				time.Sleep(upTo(r, stopWindow))
				victim.Stop()
			}, victim.Continue)
			victim.Finish()
		}
		s.Logf("%d long stops, each ErrPeerLost at both ends of %d connections; all %d messages from bystanders came; seed %d", *stops, len(m.addrs), m.others.received(), *seed)
	}, func(s *side) {
		if s.Index < bystanders {
			m := joinMesh(s)
			for range *stops {
				survive(s, m, func() {}, func() {})
			}
			return
		}
		addrs := meetSurvivors(s)
		all := dialAll(s, addrs)
		all.start(0)
		all.awaitFirstMessages()
		s.Signal("talking")
		all.each((*stream).awaitLoss)
		dialAll(s, addrs).each(func(st *stream) { st.exchange(4 * burst) })
	})
}

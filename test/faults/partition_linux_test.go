package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// partition says who hears nothing.
type partition struct{ listener, dialler bool }

var partitions = map[string]partition{
	"two-way":       {listener: true, dialler: true},
	"deaf listener": {listener: true},
	"deaf dialler":  {dialler: true},
}

// begin starts traffic, and then the partition. It reports whether this side is deaf.
func (p partition) begin(s *side, st *stream) (deaf bool) {
	st.start(gentle)
	st.awaitTraffic()
	s.Sync("talking")
	if deaf = s.IsMain() && p.listener || !s.IsMain() && p.dialler; deaf {
		dropIncoming(s, "")
	}
	s.Sync("partitioned")
	return deaf
}

// awaitPackets waits until a counter has reached count.
func awaitPackets(s *side, st *stream, counter string, count int) {
	look := time.NewTicker(100 * time.Millisecond) // each starts a process
	defer look.Stop()
	s.Until("packets to be dropped", func() bool {
		<-look.C
		require.NoError(s, st.conn.Err())
		return packets(s, counter) >= count
	})
}

func TestAPartitionIsErrPeerLostAtBothEnds(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	together(t, map[string]time.Duration{"without Reconnect": never, "outlasting Reconnect": time.Second}, func(t *testing.T, reconnect time.Duration) {
		together(t, partitions, func(t *testing.T, p partition) {
			acrossHosts(t, spindle.Config{PeerTimeout: shortTimeout, Reconnect: reconnect}, func(s *side, st *stream) {
				deaf := p.begin(s, st)
				began := time.Now()
				st.awaitLoss()
				dropped := packets(s, "dropped")
				require.Equal(s, deaf, dropped > 0, "%d packets dropped", dropped)
				s.Logf("%d packets dropped here; ErrPeerLost after %v and %v", dropped, time.Since(began).Round(time.Millisecond), st)
			})
		})
	})
}

func TestAPartitionThatEndsWithinReconnectLosesNothing(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	together(t, partitions, func(t *testing.T, p partition) {
		acrossHosts(t, spindle.Config{PeerTimeout: shortTimeout, Reconnect: forever}, func(s *side, st *stream) {
			// It lasts until the link has been given up, and a redial has failed too.
			if deaf := p.begin(s, st); deaf && (s.IsMain() || !p.listener) {
				awaitPackets(s, st, "redials", 1)
			}
			s.Sync("redialled")
			dropNothing(s)
			s.Until("the link to heal", func() bool { return st.conn.Reconnects() > 0 || st.conn.Err() != nil })
			st.awaitTraffic()
			s.Sync("healed")
			st.finish()
			s.Logf("%d packets dropped here; healed %d times; all came: %v", packets(s, "dropped"), st.conn.Reconnects(), st)
		})
	})
}

func TestPacketLossLosesNoMessage(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	together(t, map[string]time.Duration{"without Reconnect": never, "with Reconnect": forever}, func(t *testing.T, reconnect time.Duration) {
		acrossHosts(t, spindle.Config{Reconnect: reconnect}, func(s *side, st *stream) {
			s.Sync("connected")
			dropIncoming(s, "numgen random mod 100 < 3")
			st.start(gentle)
			awaitPackets(s, st, "dropped", 30)
			s.Sync("enough")
			st.finish()
			s.Logf("%d packets (3%%) dropped here; all came: %v", packets(s, "dropped"), st)
		})
	})
}

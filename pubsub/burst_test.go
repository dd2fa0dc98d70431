package pubsub

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyABurstOfCostlySendsIsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		cost, pause time.Duration
		alone       int
	}{
		"cheap and back to back":  {costlySend - 1, 0, 10},
		"costly and apart":        {10 * costlySend, burstPause + 1, 10},
		"costly and back to back": {costlySend, burstPause, burstLead},
	} {
		var b burst
		alone := 0
		for now := time.Second; alone < 10 && !b.begins(now); alone++ {
			b.sent(now + c.cost)
			now += c.cost + c.pause
		}
		assert.Equal(t, c.alone, alone, name)
	}
}

func TestHeldMessagesLeaveWithoutAnotherCall(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p := s.publisher(Config{})
		sub := s.subscribe(p, Options{}, "t")
		p.mu.Lock()
		p.burst = burst{lead: burstLead, endedAt: monotonic() + patience}
		p.mu.Unlock()
		require.NoError(s, publishRange(s.ctx, p, "t", 0, 3, 8))
		require.NoError(s, new(tally).follow(s.ctx, sub, 3))
	})
}

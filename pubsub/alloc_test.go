// The race detector makes sync.Pool forget.
//go:build !race

package pubsub

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASteadyFeedAllocatesNothing(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p := s.publisher(Config{})
		sub := s.subscribe(p, Options{}, ">")
		for _, c := range []struct{ burst, size int }{{1, 64}, {1000, 64}, {3, 100_000}} {
			data, topics := make([]byte, c.size), []string{"a.b", "c"}
			var failure error
			round := func() {
				for i := range c.burst {
					failure = cmp.Or(failure, p.Publish(s.ctx, topics[i%2], data[:c.size>>(i%3)]))
				}
				for range c.burst {
					_, err := sub.Recv(s.ctx)
					failure = cmp.Or(failure, err)
				}
			}
			for range 100 {
				round()
			}
			assert.Zero(s, testing.AllocsPerRun(100, round), "%+v", c)
			require.NoError(s, failure)
		}
	})
}

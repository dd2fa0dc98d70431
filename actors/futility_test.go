package actors

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/relink"
)

func TestLinksThatCarryNothingUseUpTheTimeToHeal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const allowed = 5 * time.Second
		for unacknowledged, want := range map[bool]time.Duration{false: allowed, true: -2 * time.Second} {
			var f futility
			var left time.Duration
			for range 10 {
				left, _ = f.judge(relink.Position{Unacknowledged: unacknowledged}, allowed)
				time.Sleep(time.Second)
			}
			require.Equal(t, want, left)
		}
	})
}

package ring

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheRouteFollowsTheCostsAndIgnoresOneOutlier(t *testing.T) {
	var r route
	for range 3 {
		r.record(false, 1000)
		r.record(true, 900)
	}
	require.False(t, r.past, "the detour must be much cheaper")
	r.record(false, 50000)
	require.False(t, r.past)
	r.record(false, 4000)
	require.True(t, r.past)
	r.record(false, 1000)
	r.record(false, 1000)
	require.False(t, r.past)
}

func TestBothRoutesAreTimedAndCopyWhole(t *testing.T) {
	var r route
	dst := make([]byte, chunkBytes)
	for i := range sampleEvery * probeEvery {
		src := bytes.Repeat([]byte{byte(i)}, chunkBytes)
		r.copy(dst, src)
		require.True(t, bytes.Equal(src, dst))
	}
	require.Positive(t, r.costs[0][0])
	require.Positive(t, r.costs[1][0])
}

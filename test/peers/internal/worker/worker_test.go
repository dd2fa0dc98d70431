package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

var awkwardSizes = []int{1, 2, 7, 8, 9, 15, 16, 17, 4096, 4099}

func TestAStampShowsAStaleShortOrTornMessage(t *testing.T) {
	const seq = 0x0102030405060708
	for _, size := range awkwardSizes {
		out, in := newPayload(size), newPayload(size)
		out.stamp(seq)
		copy(in.data, out.data)
		assert.True(t, in.holds(size, seq) && holdsSeq(in.data, seq), size)
		assert.False(t, in.holds(size, seq+1) || holdsSeq(in.data, seq+1), size)
		assert.False(t, in.holds(size-1, seq), size)
		if size <= 8 || size >= 16 {
			in.data[size-1]++
			assert.False(t, in.holds(size, seq) || holdsSeq(in.data, seq), size)
		}
	}
}

func TestTheUntimedPassSeesEveryByte(t *testing.T) {
	for _, size := range awkwardSizes {
		data := make([]byte, size)
		fill(data, 3)
		require.NoError(t, verify(data, size, 3))
		require.Error(t, verify(data, size, 4))
		require.Error(t, verify(data[:size-1], size, 3))
		for i := range data {
			data[i]++
			require.Error(t, verify(data, size, 3), "byte %d of %d", i, size)
			data[i]--
		}
	}
}

func TestPercentilesAreNearestRanks(t *testing.T) {
	delays := make([]time.Duration, 200)
	for i := range delays {
		delays[i] = time.Duration(200 - i)
	}
	assert.Equal(t, job.Tally{job.P50: 100, job.P99: 198}, percentiles(delays))
	assert.Equal(t, job.Tally{job.P50: 2, job.P99: 9}, percentiles([]time.Duration{9, 1, 2}))
}

func TestLegsGrowWithCareAndNeverVanish(t *testing.T) {
	assert.EqualValues(t, 80, nextLeg(10, 0, time.Second))
	assert.InDelta(t, 500, nextLeg(1000, 2*time.Second, time.Second), 1)
	assert.EqualValues(t, 1, nextLeg(1, time.Hour, time.Second))
}

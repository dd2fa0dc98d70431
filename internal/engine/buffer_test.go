package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABufferWastesAtMostAnEighth(t *testing.T) {
	for n := minBufferBytes; n < 1<<22; n += 1 + n/23 {
		b := newBuffer(n)
		require.Len(t, b.bytes, n)
		require.LessOrEqual(t, cap(b.bytes), n+n/8)
		b.release()
	}
	require.NotNil(t, newBuffer(1<<maxPooledBits).pool)
	require.Nil(t, newBuffer(1<<maxPooledBits+1).pool)
}

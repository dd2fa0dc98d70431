//go:build !race

package stream

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// The race detector makes pools drop what they are given, hence the build tag.
func TestReadAndWriteAllocateNothing(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		a, b := newRig(t, config).pair(t)
		for _, size := range []int{64, 64 << 10} {
			buf := make([]byte, size)
			var failure error
			allocations := testing.AllocsPerRun(500, func() {
				_ = b.SetDeadline(time.Now().Add(patience))
				if _, failure = a.Write(buf); failure == nil {
					_, failure = io.ReadFull(b, buf)
				}
			})
			require.NoError(t, failure)
			assert.Zero(t, allocations, "%d bytes", size)
		}
	})
}

package rpc

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkCall times calls of 64 bytes to another process.
func BenchmarkCall(b *testing.B) {
	for _, plugin := range pluginNames() {
		r := newRig(b, plugin)
		c := r.client(r.node(), ClientConfig{}, startChild(b, plugin, "127.0.0.1:0").Addr)
		require.NoError(b, c.Ready(r.ctx))
		for _, method := range []string{"echo", "poller"} {
			for _, callers := range []int{1, 64} {
				b.Run(fmt.Sprintf("%s/%s/callers=%d", plugin, method, callers), func(b *testing.B) {
					b.ReportAllocs()
					var all sync.WaitGroup
					for range callers {
						all.Go(func() {
							request, dst := make([]byte, 64), make([]byte, 0, 64)
							for range b.N/callers + 1 {
								if _, err := CallRaw(context.Background(), c, method, request, dst); err != nil {
									b.Error(err)
									return
								}
							}
						})
					}
					all.Wait()
				})
			}
		}
	}
}

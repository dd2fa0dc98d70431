//go:build !amd64 || race || purego

package ring

import "sync/atomic"

// publish stores a stamp after everything written before it.
func publish(stamp *uint64, v uint64) { atomic.StoreUint64(stamp, v) }

//go:build race

package tcp

import "sync/atomic"

// The race detector cannot see through a raw system call. This tells it that a
// write happens before the read of its bytes, when both are in one process.
var order atomic.Uint64

func publish() { order.Add(1) }
func observe() { order.Load() }

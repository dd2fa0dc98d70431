//go:build race

package engine

import "sync/atomic"

// The race detector sees nothing of what passes through a socket or through two
// mappings of one segment. This word tells it that a send happens before its
// receive when both nodes are in one process.
var raceOrder atomic.Uint64

func raceSend()    { raceOrder.Add(1) }
func raceReceive() { raceOrder.Load() }

//go:build race

package engine

import "sync/atomic"

// The race detector sees nothing of what passes through a socket or through two
// mappings of one segment. This word tells it that a send happens before its
// receive when both nodes are in one process.
var raceOrder atomic.Uint64

func raceSend()    { raceOrder.Add(1) }
func raceReceive() { raceOrder.Load() }

// Peers reach a window at any time, and the detector cannot see those that use a
// mapping or hardware. So it is not shown those that use frames either, and a
// program has the same races on every plugin.

//go:norace
func raceWrite(mem, data []byte) {
	for ; len(data) >= 8; mem, data = mem[8:], data[8:] {
		*(*[8]byte)(mem) = [8]byte(data)
	}
	for i := range data {
		mem[i] = data[i]
	}
}

func raceRead(mem []byte) []byte {
	data := make([]byte, len(mem))
	raceWrite(data, mem)
	return data
}

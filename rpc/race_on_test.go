//go:build race

package rpc

// poolLosses is the allocations per call that the race detector causes, by making
// sync.Pool drop a quarter of what is put into it.
const poolLosses = 3.0

package testkit

import (
	"reflect"
	"runtime"
)

// StockWaiters is for tests that count a process's allocations. The runtime takes a
// record for each goroutine that waits from the cache of one processor, and may return it
// to another's, which keeps 128 before it shares any. Until all those caches are full,
// waiting allocates. This fills them, with one select over that many channels.
func StockWaiters() {
	const perProcessor = 128
	cases := make([]reflect.SelectCase, perProcessor*(runtime.GOMAXPROCS(0)+1))
	for i := range cases {
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(make(chan struct{}))}
	}
	parked := make(chan struct{})
	cases[0].Chan = reflect.ValueOf(parked)
	go func() {
		for {
			select {
			case parked <- struct{}{}:
				return
			default:
				runtime.Gosched()
			}
		}
	}()
	reflect.Select(cases)
}

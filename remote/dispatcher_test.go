package remote

import (
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
)

func (d *Dispatcher) is(state residence) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state == state
}

func TestTheResidentLeavesWhenIdleAndComesBack(t *testing.T) {
	d := NewDispatcher()
	a, b := start(t, setup{}), start(t, setup{})
	b.named("fast", echo, actor.WithDispatcher(d))
	for range 2 {
		for range 100 {
			a.mustEcho(b.pid("fast"))
		}
		eventually(t, "the resident leaves", func() bool { return d.is(away) })
	}
}

func TestWorkThatBlocksHoldsUpNoOtherOnItsDispatcher(t *testing.T) {
	d, release, ran := NewDispatcher(), make(chan struct{}), make(chan struct{})
	defer close(release)
	d.Schedule(func() { <-release })
	d.Schedule(func() { close(ran) })
	next(t, ran)
	assert.True(t, d.is(working))
}

func TestAllWorkFromManyGoroutinesRunsOnce(t *testing.T) {
	d, ran := NewDispatcher(), make(chan int, 8000)
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for i := range 1000 {
				d.Schedule(func() { ran <- g*1000 + i })
			}
		})
	}
	wg.Wait()
	seen := map[int]bool{}
	for range cap(ran) {
		seen[next(t, ran)] = true
	}
	assert.Len(t, seen, cap(ran))
}

package pubsub

import (
	"context"
	"slices"
	"sync"
)

// waiters is a condition variable whose wait honours a context, and allocates
// nothing in a steady state. Its user's lock guards it.
type waiters struct{ waiting, free []chan struct{} }

const maxFreeWaiters = 64

// wait releases mu until wakeAll is called or ctx ends.
func (w *waiters) wait(ctx context.Context, mu *sync.Mutex) error {
	var woken chan struct{}
	if n := len(w.free); n != 0 {
		woken, w.free = w.free[n-1], w.free[:n-1]
	} else {
		woken = make(chan struct{}, 1)
	}
	w.waiting = append(w.waiting, woken)
	mu.Unlock()
	select {
	case <-woken:
		mu.Lock()
	case <-ctx.Done():
		mu.Lock()
		if i := slices.Index(w.waiting, woken); i >= 0 {
			w.waiting = slices.Delete(w.waiting, i, i+1)
		} else {
			<-woken
		}
	}
	if len(w.free) < maxFreeWaiters {
		w.free = append(w.free, woken)
	}
	return ctx.Err()
}

func (w *waiters) wakeAll() {
	for _, woken := range w.waiting {
		woken <- struct{}{}
	}
	w.waiting = w.waiting[:0]
}

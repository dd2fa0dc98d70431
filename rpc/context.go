package rpc

import (
	"context"
	"sync"
	"time"
)

// lazyContext is a handler's context. Most handlers never ask for Done, so the
// channel and the timer are made only then, in a standard context that has the
// last word from that moment on.
type lazyContext struct {
	deadline time.Time // zero for none

	mu     sync.Mutex
	err    error
	inner  context.Context
	cancel context.CancelFunc
}

func (c *lazyContext) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }

func (c *lazyContext) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inner == nil {
		if c.deadline.IsZero() || c.err == context.Canceled { //nolint:errorlint // never wrapped
			c.inner, c.cancel = context.WithCancel(context.Background())
		} else {
			c.inner, c.cancel = context.WithDeadline(context.Background(), c.deadline)
		}
		if c.err != nil {
			c.cancel()
		}
	}
	return c.inner.Done()
}

func (c *lazyContext) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inner != nil {
		return c.inner.Err()
	}
	if c.err == nil && !c.deadline.IsZero() && time.Until(c.deadline) <= 0 {
		c.err = context.DeadlineExceeded
	}
	return c.err
}

// Value lets package context find inner, so that a derived context needs no
// goroutine to follow this one.
func (c *lazyContext) Value(key any) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inner == nil {
		return nil
	}
	return c.inner.Value(key)
}

// end cancels the context, unless it has ended.
func (c *lazyContext) end() {
	c.mu.Lock()
	if c.inner != nil {
		c.cancel()
	} else if c.err == nil {
		c.err = context.Canceled
	}
	c.mu.Unlock()
}

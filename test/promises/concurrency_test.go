package promises

// Promise 9: every method is safe from many goroutines.

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const goroutines = 8

// mostlySmall keeps a long series cheap, yet takes every path.
func mostlySmall(id int) int {
	if id%25 == 0 {
		return mixedSize(id / 25)
	}
	return 8 + id%100
}

func TestEightGoroutinesSendOnOneConnection(t *testing.T) {
	count := scaled(3000, 100)
	senders := func(s *side) {
		for g := range spindle.Tag(goroutines) {
			s.Go(func() { sendSeries(s, s.Conn, g, count, mostlySmall) })
		}
	}
	t.Run("to one receiver", func(t *testing.T) {
		scene{}.Run(t, senders, func(s *side) {
			var next [goroutines]int
			buf := make([]byte, announced)
			for range goroutines * count {
				status, err := s.Conn.Recv(s.Ctx, spindle.AnyTag, buf)
				id := next[status.Tag]
				requireWhole(s, status, err, buf, id, mostlySmall(id))
				next[status.Tag]++
			}
			assertNothingQueued(s, s.Conn)
		})
	})
	t.Run("to one receiver each", func(t *testing.T) {
		scene{}.Run(t, senders, func(s *side) {
			for g := range spindle.Tag(goroutines) {
				s.Go(func() { recvSeries(s, s.Conn, g, count, mostlySmall) })
			}
		})
	})
}

func TestGoroutinesThatCompeteForMessagesGetEachOnce(t *testing.T) {
	each := scaled(1500, 50)
	scene{}.Run(t, func(s *side) {
		seen := make([]atomic.Bool, goroutines*each)
		for g := range goroutines {
			s.Go(func() {
				buf, last := make([]byte, announced), -1
				for range each {
					status, err := []receiver{s.Conn, s.Node}[g%2].Recv(s.Ctx, spindle.AnyTag, buf)
					id := int(status.Tag)
					requireWhole(s, status, err, buf, id, mostlySmall(id))
					require.False(s, seen[id].Swap(true), "received twice")
					require.Greater(s, id, last)
					last = id
				}
			})
		}
	}, func(s *side) {
		for id := range goroutines * each {
			send(s, s.Conn, spindle.Tag(id), id, mostlySmall(id))
		}
	})
}

func TestManyGoroutinesMakeRoundTripsOnOneConnection(t *testing.T) {
	// A waiter that leaves must hand the polling on; no heartbeat makes up for it.
	const callers = 64
	rounds := scaled(100, 5)
	both := func(s *side) {
		for g := range spindle.Tag(callers) {
			s.Go(func() {
				for id := range rounds {
					if s.IsMain() {
						send(s, s.Conn, g, id, 16)
					}
					recv(s, s.Conn, tagged(g), id, 16)
					if !s.IsMain() {
						send(s, s.Conn, g, id, 16)
					}
				}
			})
		}
	}
	scene{Config: noTimeout}.Run(t, both, both)
}

func TestManyGoroutinesMayWaitForAndCancelOneRequest(t *testing.T) {
	rounds := scaled(300, 30)
	scene{}.Run(t, func(s *side) {
		for id := range rounds {
			p := post(s.Conn, tagged(1), 8)
			var undone atomic.Bool
			var errs [3]error
			s.Go(func() { errs[0] = outcome(s, p.Request) })
			s.Go(func() { errs[1] = spindle.WaitAll(s.Ctx, p.Request) })
			s.Go(func() { harness.Take(s, "Done", p.Done()); errs[2] = outcome(s, p.Request) })
			send(s, s.Conn, 2, id, 0)
			for range id % 3 {
				s.Go(func() { undone.CompareAndSwap(false, p.Cancel()) })
			}
			s.Wait()
			for _, err := range errs {
				require.Equal(s, undone.Load(), errors.Is(err, context.Canceled), "%v", err)
			}
			if undone.Load() {
				recv(s, s.Conn, tagged(1), id, 8)
			} else {
				p.gets(s, id, 8)
			}
			p.Release()
		}
	}, func(s *side) {
		for id := range rounds {
			recv(s, s.Conn, tagged(2), id, 0)
			send(s, s.Conn, 1, id, 8)
		}
	})
}

// everyCall returns a call of each kind, none of which waits for long.
func everyCall(s *side, c *spindle.Conn) []func(context.Context) error {
	small, large := harness.Payload(0, 8), harness.Payload(0, announced)
	settle := func(r *spindle.Request) error {
		r.Cancel()
		defer r.Release()
		return outcome(s, r)
	}
	return []func(context.Context) error{
		func(ctx context.Context) error { return c.Send(ctx, 1, small) },
		func(ctx context.Context) error { return c.SendParts(ctx, 2, small, large) },
		func(ctx context.Context) error { return c.SendSync(ctx, 1, small) },
		func(ctx context.Context) error { return s.Node.Space("other").On(c).Send(ctx, 1, small) },
		func(context.Context) error { return c.TrySend(3, small) },
		func(context.Context) error { return settle(c.PostSend(2, large)) },
		func(context.Context) error { return settle(s.Node.PostRecv(tagged(1), make([]byte, 8))) },
		func(ctx context.Context) error { return errorOf(c.Recv(ctx, spindle.AnyTag, make([]byte, 100))) },
		func(ctx context.Context) error { return errorOf(s.Node.RecvMessage(ctx, spindle.AnyTag)) },
		func(ctx context.Context) error { return errorOf(s.Node.Space("other").Recv(ctx, spindle.AnyTag, nil)) },
		func(ctx context.Context) error { return errorOf(c.Probe(ctx, tagged(2))) },
		func(context.Context) error { return errorOf(s.Node.TryProbe(tagged(1))) },
		c.Flush,
		func(context.Context) error {
			s.Node.Handle(tagged(3), func(m spindle.Message) { _ = m.Reply(1, m.Data) })() // it may be closing
			s.Node.Subscribe(func(spindle.Event) {})()
			_, _, _, _ = c.Stats(), c.PID(), c.PassedOver(), s.Node.Plugins()
			return c.Err()
		},
	}
}

func TestEveryCallMayRaceEveryOtherAndTheEnd(t *testing.T) {
	expected := []error{
		nil, context.Canceled, context.DeadlineExceeded, io.EOF,
		spindle.ErrClosed, spindle.ErrPeerLost, spindle.ErrTruncated, spindle.ErrWouldBlock,
	}
	for name, end := range map[string]func(*side){
		"Close":      func(s *side) { assert.NoError(s, s.Conn.Close()) },
		"Abort":      func(s *side) { s.Conn.Abort() },
		"Node.Close": func(s *side) { assert.NoError(s, s.Node.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			both := func(s *side) {
				calls := everyCall(s, s.Conn)
				var made atomic.Int64
				for g := range goroutines {
					s.Go(func() {
						// Each goes on for a while after the end.
						for r, after := random(g), 0; after < len(calls) && s.Ctx.Err() == nil; made.Add(1) {
							i := r.IntN(len(calls))
							err := calls[i](within(s, time.Millisecond))
							require.Condition(s, func() bool { return isOneOf(err, expected) }, "call %d: %v", i, err)
							if s.Conn.Err() != nil {
								after++
							}
						}
					})
				}
				if s.IsMain() {
					s.Until("calls to be made", func() bool { return made.Load() > int64(scaled(1000, 200)) })
					for range 3 {
						s.Go(func() { end(s) })
					}
				}
			}
			scene{}.Run(t, both, both)
		})
	}
}

func isOneOf(err error, list []error) bool {
	for _, target := range list {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

func TestASendHappensBeforeItsReceive(t *testing.T) {
	// Only messages order the accesses to shared, so -race fails this test
	// unless it is told of that order.
	rounds := mixedCount(200)
	scene{Unconnected: true}.Run(t, func(s *side) {
		other := s.Node
		if !s.Plugin.OneNode {
			other = s.Open("other")
		}
		listener := listen(s, s.Node, harness.Loopback)
		far, err := other.Dial(s.Ctx, listener.Addr())
		require.NoError(s, err)
		near, err := listener.Accept(s.Ctx)
		require.NoError(s, err)
		require.Equal(s, s.Plugin.Name, near.Plugin())

		shared := 0
		other.Handle(tagged(3), func(m spindle.Message) {
			shared++
			assert.NoError(s, m.Reply(2, m.Data))
		})
		s.Go(func() {
			for id := range rounds {
				recv(s, far, tagged(1), id, mixedSize(id))
				shared++
				send(s, far, 2, id, mixedSize(id))
			}
		})
		for id := range rounds {
			for _, tag := range []spindle.Tag{1, 3} {
				shared++
				send(s, near, tag, id, mixedSize(id))
				recv(s, near, tagged(2), id, mixedSize(id))
			}
		}
		assert.Equal(s, 4*rounds, shared)
	}, idle)
}

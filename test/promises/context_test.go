package promises

// Promise 3: every blocking call honours its context, and one that returns the
// context's error had no effect.

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// assertHonours gives call a context that has ended, and one that ends while it waits.
func assertHonours(s *side, name string, call func(context.Context) error) {
	assert.ErrorIs(s, call(cancelled(s)), context.Canceled, name)
	assert.ErrorIs(s, call(within(s, 3*time.Millisecond)), context.DeadlineExceeded, name)
}

func TestAnEndedReceiveConsumesNothing(t *testing.T) {
	eachPollMode(t, func(t *testing.T, mode spindle.PollMode) {
		scene{Config: spindle.Config{Poll: mode}}.Run(t, func(s *side) {
			buf, space := make([]byte, 8), s.Node.Space("other")
			for _, r := range []receiver{s.Conn, s.Node, space, space.On(s.Conn)} {
				assertHonours(s, "Recv", func(ctx context.Context) error { return errorOf(r.Recv(ctx, spindle.AnyTag, buf)) })
				assertHonours(s, "RecvMessage", func(ctx context.Context) error { return errorOf(r.RecvMessage(ctx, spindle.AnyTag)) })
				assertHonours(s, "Probe", func(ctx context.Context) error { return errorOf(r.Probe(ctx, spindle.AnyTag)) })
			}
			s.Signal("ended")
			recv(s, s.Conn, spindle.AnyTag, 1, 8)
			recv(s, space, spindle.AnyTag, 2, 8)
			assert.Equal(s, make([]byte, 8), buf)
		}, func(s *side) {
			s.Await("ended")
			send(s, s.Conn, 1, 1, 8)
			send(s, s.Node.Space("other").On(s.Conn), 1, 2, 8)
		})
	})
}

func TestAnEndedSendSendsNothing(t *testing.T) {
	scene{Config: spindle.Config{ConnBudget: minBudget}}.Run(t, func(s *side) {
		data := harness.Payload(1, announced)
		assertHonours(s, "Send", func(ctx context.Context) error { return s.Conn.Send(ctx, 1, data) })
		assertHonours(s, "SendParts", func(ctx context.Context) error { return s.Conn.SendParts(ctx, 1, data[:8], data[8:]) })
		assertHonours(s, "SendSync", func(ctx context.Context) error { return s.Conn.SendSync(ctx, 1, data) })
		assertHonours(s, "short SendSync", func(ctx context.Context) error { return s.Conn.SendSync(ctx, 1, data[:8]) })
		send(s, s.Conn, 2, 2, 8)
	}, func(s *side) {
		recv(s, s.Conn, tagged(2), 2, 8)
		assertNothingQueued(s, s.Conn)
		assert.Zero(s, s.Conn.Stats().UnmatchedBytes)
	})
}

func TestAcceptAndDialHonourTheirContext(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		assertHonours(s, "Accept", func(ctx context.Context) error { return errorOf(s.Listener.Accept(ctx)) })
		mute, err := net.Listen("tcp", harness.Loopback)
		require.NoError(s, err)
		defer mute.Close()
		assertHonours(s, "Dial", func(ctx context.Context) error { return errorOf(s.Node.Dial(ctx, mute.Addr().String())) })
		s.Signal("ended")
		ping(s, s.Connect(), 1)
	}, func(s *side) {
		s.Await("ended")
		pong(s, s.Connect(), 1)
	})
}

func TestAContextEndsTheWaitAndNotTheRequest(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		p := post(s.Conn, tagged(1), 8)
		assertHonours(s, "Wait", func(ctx context.Context) error { return errorOf(p.Wait(ctx)) })
		assertHonours(s, "WaitAny", func(ctx context.Context) error { return errorOf(spindle.WaitAny(ctx, p.Request)) })
		assertHonours(s, "WaitAll", func(ctx context.Context) error { return spindle.WaitAll(ctx, p.Request) })
		s.Signal("ended")
		first := p.gets(s, 1, 8)
		assert.False(s, p.Cancel())
		assert.True(s, first == p.gets(s, 1, 8), "Wait is repeatable")
		p.Release()
	}, func(s *side) {
		s.Await("ended")
		send(s, s.Conn, 1, 1, 8)
	})
}

func TestASenderWithdrawsWithoutThePeerAndTheReceiveKeepsItsPlace(t *testing.T) {
	scene{Apart: true}.Run(t, func(s *side) {
		s.Await("posted")
		s.Peers[0].Stop()
		withdrawn := sendTransfer(s, s.Conn, 1, announced)
		requirePending(s, withdrawn.Request)
		require.True(s, withdrawn.Cancel())
		withdrawn.fails(s, context.Canceled)
		assert.ErrorIs(s, s.Conn.Send(within(s, moment), 1, harness.Payload(9, announced)), context.DeadlineExceeded)
		s.Peers[0].Continue()
		sendSeries(s, s.Conn, 1, 3, always(8))
	}, func(s *side) {
		receives := []posted{
			post(s.Node, spindle.AnyTag, announced), post(s.Conn, tagged(1), announced), post(s.Node, tagged(1), announced),
		}
		s.Signal("posted")
		for id, p := range receives {
			p.gets(s, id, 8)
			assert.True(s, bytes.Equal(p.buf[8:], make([]byte, announced-8)), "bytes of a withdrawn message")
		}
	})
}

func TestAReceiveThatCouldNotBeCancelledEndsIfItsMessageIsWithdrawn(t *testing.T) {
	// The proxy keeps the news of the match from the sender.
	scene{Only: []string{"tcp"}, Proxy: true, Config: spindle.Config{ConnBudget: minBudget}}.Run(t, func(s *side) {
		held, release := context.WithCancel(s.Ctx)
		defer release()
		s.Proxy.SetFilter(func(data []byte) []byte { <-held.Done(); return data })
		r := s.Conn.PostSend(1, harness.Payload(1, announced))
		s.Await("matched")
		require.True(s, r.Cancel())
	}, func(s *side) {
		require.NoError(s, errorOf(s.Conn.Probe(s.Ctx, tagged(1))))
		p := post(s.Conn, tagged(1), announced)
		p.Cancel()
		s.Signal("matched")
		assert.ErrorIs(s, errorOf(p.Wait(within(s, 10*time.Second))), context.Canceled)
		assert.Zero(s, p.buf[0])
	})
}

func TestATransferThatHasBegunFinishes(t *testing.T) {
	size := scaled(64*mib, 4*mib)
	t.Run("Cancel", func(t *testing.T) {
		scene{}.Run(t, func(s *side) {
			x := recvTransfer(s, s.Conn, 1, size)
			awaitFirstByte(s, x.data)
			s.Signal("begun")
			assert.False(s, x.Cancel())
			posted{x.Request, x.data}.gets(s, 1, size)
			x.free()
		}, func(s *side) {
			r := s.Conn.PostSend(1, harness.Payload(1, size))
			s.Await("begun")
			assert.False(s, r.Cancel())
			assert.NoError(s, outcome(s, r))
		})
	})
	t.Run("context", func(t *testing.T) {
		scene{}.Run(t, func(s *side) {
			buf, free := s.Reserve(size)
			ctx, cancel := context.WithCancel(s.Ctx)
			s.Go(func() {
				defer cancel()
				awaitFirstByte(s, buf)
				s.Signal("begun")
			})
			status, err := s.Conn.Recv(ctx, tagged(1), buf)
			requireWhole(s, status, err, buf, 1, size)
			s.Wait()
			free()
		}, func(s *side) {
			ctx, cancel := context.WithCancel(s.Ctx)
			s.Go(func() {
				defer cancel()
				s.Await("begun")
			})
			assert.NoError(s, s.Conn.Send(ctx, 1, harness.Payload(1, size)))
		})
	})
}

// keepPolling has a second goroutine make progress on the node, so that matching
// runs beside the caller.
func keepPolling(s *side) (stop func()) {
	ctx, cancel := context.WithCancel(s.Ctx)
	s.Go(func() {
		assert.ErrorIs(s, errorOf(s.Node.Space("unused").Recv(ctx, spindle.AnyTag, nil)), context.Canceled)
	})
	return cancel
}

// dither varies the moment of a cancellation: at once, a little later, or when
// the first of a batch has completed and the rest are about to.
func dither(s *side, r *rand.Rand, first *spindle.Request) {
	switch r.IntN(3) {
	case 1:
		spin(time.Duration(r.IntN(30_000)))
	case 2:
		require.NoError(s, outcome(s, first))
	}
}

func TestCancelRacingAMatchDeliversEachMessageExactlyOnce(t *testing.T) {
	const batch, eager = 20, 64
	races := batch * scaled(5000, 50)
	size := func(id int) int {
		if id%97 == 0 {
			return 2 * eager
		}
		return 8 + id%40
	}
	scene{Tune: eagerLimit(eager)}.Run(t, func(s *side) {
		defer keepPolling(s)()
		r, receivers := random(0), []receiver{s.Conn, s.Node}
		next, won := 0, 0
		for next < races {
			end := next + batch
			receives, undone := make([]posted, batch), make([]bool, batch)
			for i := range receives {
				receives[i] = post(receivers[r.IntN(2)], tagged(1), 2*eager)
			}
			send(s, s.Conn, 2, 0, 0)
			dither(s, r, receives[0].Request)
			for _, i := range r.Perm(batch) {
				undone[i] = receives[i].Cancel()
			}
			for i, p := range receives {
				if !undone[i] {
					p.gets(s, next, size(next))
					next++
				}
			}
			for ; next < end; next++ {
				recv(s, s.Conn, tagged(1), next, size(next))
			}
			for i, p := range receives {
				if undone[i] {
					won++
					require.True(s, errors.Is(outcome(s, p.Request), context.Canceled), "Wait after a true Cancel")
					require.Zero(s, p.buf[0], "a cancelled receive was written to")
				}
				p.Release()
			}
		}
		s.Logf("Cancel won %d of %d races", won, races)
		assert.True(s, 0 < won && won < races, "both outcomes should occur")
		s.Await("flushed")
		assertNothingQueued(s, s.Conn)
	}, func(s *side) {
		for id := range races {
			if id%batch == 0 {
				recv(s, s.Conn, tagged(2), 0, 0)
			}
			send(s, s.Conn, 1, id, size(id))
		}
		require.NoError(s, s.Conn.Flush(s.Ctx))
		s.Signal("flushed")
	})
}

func TestAnAnnouncedMessageIsReceivedIfAndOnlyIfCancelWasFalse(t *testing.T) {
	const batch, size = 8, 2 * kib
	races := batch * scaled(2500, 50)
	tagEnd := races
	scene{Tune: eagerLimit(size / 2)}.Run(t, func(s *side) {
		defer keepPolling(s)()
		r, sent := random(0), []int{}
		bufs := slices.Collect(slices.Chunk(make([]byte, batch*size), size))
		for first := 0; first < races; first += batch {
			requests := make([]*spindle.Request, batch)
			for i, buf := range bufs {
				harness.Fill(buf, first+i)
				requests[i] = s.Conn.PostSend(spindle.Tag(first+i), buf)
			}
			dither(s, r, requests[0])
			for _, i := range r.Perm(batch) {
				if requests[i].Cancel() {
					require.ErrorIs(s, outcome(s, requests[i]), context.Canceled)
				} else {
					require.NoError(s, outcome(s, requests[i]))
					sent = append(sent, first+i)
				}
				clear(bufs[i])
			}
		}
		send(s, s.Conn, spindle.Tag(tagEnd), tagEnd, size)
		slices.Sort(sent)
		s.Logf("Cancel won %d of %d races", races-len(sent), races)
		assert.True(s, 0 < len(sent) && len(sent) < races, "both outcomes should occur")
		assert.True(s, slices.Equal(append(sent, tagEnd), harness.Hear[[]int](s.Line, "received")), "sent and received differ")
	}, func(s *side) {
		var received []int
		for buf, id := make([]byte, size), 0; id != tagEnd; {
			status, err := s.Conn.Recv(s.Ctx, spindle.AnyTag, buf)
			id = int(status.Tag)
			requireWhole(s, status, err, buf, id, size)
			received = append(received, id)
		}
		assertNothingQueued(s, s.Conn)
		harness.Tell(s.Line, "received", received)
	})
}

func TestDeadlinesRacingOnBothSidesLoseAndDoubleNothing(t *testing.T) {
	count := mixedCount(1000)
	// persist repeats call, with ever longer deadlines, until it has an effect.
	persist := func(s *side, r *rand.Rand, call func(context.Context) error) error {
		for limit := time.Duration(1 + r.IntN(20_000)); ; limit *= 2 {
			if err := call(within(s, limit)); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
		}
	}
	scene{}.Run(t, func(s *side) {
		r, buf := random(0), make([]byte, announced)
		for id := range count {
			var status spindle.Status
			buf[0] = 0
			err := persist(s, r, func(ctx context.Context) (err error) {
				require.Zero(s, buf[0], "a receive that timed out was written to")
				status, err = s.Conn.Recv(ctx, spindle.AnyTag, buf)
				return err
			})
			requireWhole(s, status, err, buf, id, mixedSize(id))
		}
	}, func(s *side) {
		r := random(1)
		for id := range count {
			require.NoError(s, persist(s, r, func(ctx context.Context) error {
				return s.Conn.Send(ctx, 1, harness.Payload(id, mixedSize(id)))
			}))
		}
	})
}

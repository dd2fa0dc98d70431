package promises

// Promise 5: closing loses nothing that was accepted.

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func assertReceivesFail(s *side, r receiver, want error) {
	assert.ErrorIs(s, recvError(s, r), want, "Recv")
	assert.ErrorIs(s, errorOf(r.RecvMessage(s.Ctx, spindle.AnyTag)), want, "RecvMessage")
	assert.ErrorIs(s, errorOf(r.Probe(s.Ctx, spindle.AnyTag)), want, "Probe")
	assert.ErrorIs(s, errorOf(r.TryProbe(spindle.AnyTag)), want, "TryProbe")
	assert.ErrorIs(s, outcome(s, r.PostRecv(spindle.AnyTag, nil)), want, "PostRecv")
}

func assertSendsFail(s *side, c *spindle.Conn, want error) {
	for _, data := range [][]byte{nil, harness.Payload(0, announced)} {
		assert.ErrorIs(s, c.Send(s.Ctx, 1, data), want, "Send")
		assert.ErrorIs(s, c.TrySend(1, data), want, "TrySend")
		assert.ErrorIs(s, c.SendParts(s.Ctx, 1, data, data), want, "SendParts")
		assert.ErrorIs(s, c.SendSync(s.Ctx, 1, data), want, "SendSync")
		assert.ErrorIs(s, outcome(s, c.PostSend(1, data)), want, "PostSend")
	}
}

func TestWhatSendAcceptedLeavesWithoutAnotherCall(t *testing.T) {
	bursts := []int{1, 2, 3, 50, 1, scaled(5000, 500), 2}
	eachPollMode(t, func(t *testing.T, mode spindle.PollMode) {
		// Without heartbeats, nothing else can push the end of a burst out.
		scene{Config: spindle.Config{Poll: mode, PeerTimeout: never}}.Run(t, func(s *side) {
			for _, count := range bursts {
				sendSeries(s, s.Conn, 1, count, always(100))
				s.Await("received")
			}
		}, func(s *side) {
			for _, count := range bursts {
				recvSeries(s, s.Conn, 1, count, always(100))
				s.Signal("received")
			}
		})
	})
}

func TestNilFromFlushOrCloseMeansThatAllArrived(t *testing.T) {
	count := mixedCount(200)
	for name, c := range map[string]struct {
		finish func(*side) error
		then   error
	}{
		"Flush":      {func(s *side) error { return s.Conn.Flush(s.Ctx) }, spindle.ErrPeerLost},
		"Close":      {func(s *side) error { return s.Conn.Close() }, io.EOF},
		"Shutdown":   {func(s *side) error { return s.Conn.Shutdown(s.Ctx) }, io.EOF},
		"Node.Close": {func(s *side) error { return s.Node.Close() }, io.EOF},
	} {
		t.Run(name, func(t *testing.T) {
			scene{Apart: true}.Run(t, func(s *side) {
				// The peer never reads these.
				sendSeries(s, s.Conn, 2, 100, always(kib))
				s.Signal("go")
				s.Await("finished")
				s.Peers[0].Kill()
				recvSeries(s, s.Conn, 1, count, mixedSize)
				assert.ErrorIs(s, recvError(s, s.Conn), c.then)
			}, func(s *side) {
				s.Await("go")
				sendSeries(s, s.Conn, 1, count, mixedSize)
				require.NoError(s, c.finish(s))
				s.Signal("finished")
				s.AwaitKill()
			})
		})
	}
}

func TestFlushWaitsForBytesThatAreOnTheirWay(t *testing.T) {
	scene{Only: []string{"tcp"}, Proxy: true}.Run(t, func(s *side) {
		held, release := context.WithCancel(s.Ctx)
		s.Proxy.SetFilter(func(data []byte) []byte { <-held.Done(); return data })
		s.Signal("held")
		s.Await("waited")
		release()
		s.Await("flushed")
		assert.NoError(s, errorOf(s.Conn.TryProbe(tagged(1))))
	}, func(s *side) {
		s.Await("held")
		send(s, s.Conn, 1, 1, 8)
		assertHonours(s, "Flush", s.Conn.Flush)
		assert.ErrorIs(s, s.Conn.Flush(within(s, moment)), context.DeadlineExceeded)
		s.Signal("waited")
		require.NoError(s, s.Conn.Flush(s.Ctx))
		s.Signal("flushed")
	})
}

func TestCloseFailsWhatHasNotBegun(t *testing.T) {
	scene{Config: spindle.Config{ConnBudget: minBudget}}.Run(t, func(s *side) {
		receive, nodeWide := post(s.Conn, tagged(9), 8), post(s.Node, tagged(9), 8)
		s.Go(func() { assert.ErrorIs(s, errorOf(s.Conn.Recv(s.Ctx, tagged(9), nil)), spindle.ErrClosed) })
		s.Go(func() { assert.ErrorIs(s, errorOf(s.Conn.Probe(s.Ctx, tagged(9))), spindle.ErrClosed) })
		s.Go(func() { assert.ErrorIs(s, s.Conn.Send(s.Ctx, 2, harness.Payload(0, announced)), spindle.ErrClosed) })
		unmatched := s.Conn.PostSend(2, harness.Payload(0, announced))
		requests := exhaust(s, s.Conn, 1)

		require.NoError(s, s.Conn.Close())
		assert.ErrorIs(s, outcome(s, receive.Request), spindle.ErrClosed)
		assert.ErrorIs(s, outcome(s, unmatched), spindle.ErrClosed)
		assert.True(s, nodeWide.Cancel(), "a node-wide receive outlives a connection")
		var accepted []int
		for id, r := range requests {
			if err := outcome(s, r); err == nil {
				accepted = append(accepted, id)
			} else {
				require.ErrorIs(s, err, spindle.ErrClosed)
			}
		}
		assert.True(s, 0 < len(accepted) && len(accepted) < exhausting, "%d were accepted", len(accepted))
		harness.Tell(s.Line, "accepted", accepted)
	}, func(s *side) {
		for _, id := range harness.Hear[[]int](s.Line, "accepted") {
			recv(s, s.Conn, spindle.AnyTag, id, 100)
		}
		assert.ErrorIs(s, recvError(s, s.Conn), io.EOF)
	})
}

func TestAfterCloseOurCallsGetErrClosedAndThePeerGetsTheQueueThenEOF(t *testing.T) {
	count := mixedCount(40)
	scene{}.Run(t, func(s *side) {
		awaitUnmatched(s, s.Conn, 1)
		assert.NoError(s, s.Conn.Err())
		sendSeries(s, s.Conn, 1, count, mixedSize)
		require.NoError(s, s.Conn.Close())

		assert.ErrorIs(s, s.Conn.Err(), spindle.ErrClosed)
		assertReceivesFail(s, s.Conn, spindle.ErrClosed)
		assertSendsFail(s, s.Conn, spindle.ErrClosed)
		assert.ErrorIs(s, errorOf(s.Node.TryProbe(tagged(2))), spindle.ErrWouldBlock, "unread messages are discarded")
		assert.NoError(s, s.Conn.Close(), "a second time")
	}, func(s *side) {
		waiting := post(s.Conn, tagged(9), 8)
		unmatched := s.Conn.PostSendSync(2, nil)
		assert.ErrorIs(s, outcome(s, waiting.Request), io.EOF)
		assert.ErrorIs(s, outcome(s, unmatched), spindle.ErrClosed)
		assertSendsFail(s, s.Conn, spindle.ErrClosed)

		recvSeries(s, s.Conn, 1, count, mixedSize)
		assertReceivesFail(s, s.Conn, io.EOF)
		assert.ErrorIs(s, s.Conn.Err(), io.EOF)
		assert.NoError(s, s.Conn.Close())
	})
}

func TestCloseLosesNothingWhileThePeerKeepsSending(t *testing.T) {
	rounds, count := scaled(5, 2), scaled(1000, 200)
	scene{}.Run(t, func(s *side) {
		for range rounds {
			c := s.Connect()
			recvSeries(s, c, 2, 1, always(kib))
			sendSeries(s, c, 1, count, always(kib))
			require.NoError(s, c.Close())
		}
	}, func(s *side) {
		for range rounds {
			c := s.Connect()
			var err error
			for err == nil { // ends with the budget at the latest
				err = c.Send(s.Ctx, 2, harness.Payload(0, kib))
			}
			require.ErrorIs(s, err, spindle.ErrClosed)
			recvSeries(s, c, 1, count, always(kib))
			require.ErrorIs(s, recvError(s, c), io.EOF)
		}
	})
}

func TestCloseLetsASendThatHasBegunFinish(t *testing.T) {
	size := scaled(64*mib, 4*mib)
	scene{}.Run(t, func(s *side) {
		r := s.Conn.PostSend(1, harness.Payload(1, size))
		s.Await("begun")
		assert.NoError(s, s.Conn.Close())
		assert.NoError(s, outcome(s, r))
	}, func(s *side) {
		x := recvTransfer(s, s.Conn, 1, size)
		awaitFirstByte(s, x.data)
		s.Signal("begun")
		posted{x.Request, x.data}.gets(s, 1, size)
		x.free()
		assert.ErrorIs(s, recvError(s, s.Conn), io.EOF)
	})
}

func TestBothSidesMayCloseAtOnce(t *testing.T) {
	both := func(s *side) {
		for round := range scaled(40, 10) {
			c := s.Connect()
			s.Sync("connected")
			for id, r := range append(postSeries(c, 1, round%10, mixedSize), c.PostRecv(tagged(2), nil)) {
				s.Go(func() {
					if err := outcome(s, r); err != nil && !errors.Is(err, io.EOF) {
						assert.ErrorIs(s, err, spindle.ErrClosed, "request %d", id)
					}
				})
			}
			require.NoError(s, c.Close(), "round %d", round)
			s.Wait()
		}
	}
	scene{}.Run(t, both, both)
}

func TestClosingEndsThoughThePeerIsStuck(t *testing.T) {
	for name, c := range map[string]struct {
		timeout time.Duration
		finish  func(*side)
	}{
		"Close gives up":      {300 * time.Millisecond, func(s *side) { assert.Error(s, s.Conn.Close()) }},
		"Node.Close gives up": {300 * time.Millisecond, func(s *side) { assert.Error(s, s.Node.Close()) }},
		"Shutdown aborts": {time.Hour, func(s *side) {
			assert.ErrorIs(s, s.Conn.Shutdown(within(s, moment)), context.DeadlineExceeded)
		}},
		"Node.Shutdown aborts": {time.Hour, func(s *side) {
			assert.ErrorIs(s, s.Node.Shutdown(within(s, moment)), context.DeadlineExceeded)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			config := spindle.Config{PeerTimeout: never, CloseTimeout: c.timeout}
			scene{Apart: true, Quiet: true, Config: config}.Run(t, func(s *side) {
				x := sendTransfer(s, s.Conn, 1, endless)
				s.Await("begun")
				s.Peers[0].Stop()
				c.finish(s)
				assert.Error(s, errorOf(x.end(s)))
				s.Peers[0].Continue()
			}, func(s *side) {
				x := recvTransfer(s, s.Conn, 1, endless)
				awaitFirstByte(s, x.data)
				s.Signal("begun")
				x.fails(s, spindle.ErrPeerLost)
			})
		})
	}
}

func TestCloseOutlastsItsTimeoutWhilePayloadMoves(t *testing.T) {
	const timeout, size = 2 * time.Second, 96 * mib
	const perMiB = 3 * timeout / 2 / (size / mib)
	scene{Only: []string{"tcp"}, Proxy: true, Quiet: true, Config: spindle.Config{CloseTimeout: timeout}}.Run(t, func(s *side) {
		passed := 0
		s.Proxy.SetFilter(func(data []byte) []byte {
			if passed += len(data); passed >= mib {
				passed -= mib
				time.Sleep(perMiB)
			}
			return data
		})
		x := recvTransfer(s, s.Conn, 1, size)
		awaitFirstByte(s, x.data)
		s.Signal("begun")
		require.NoError(s, errorOf(x.end(s)))
	}, func(s *side) {
		x := sendTransfer(s, s.Conn, 1, size)
		s.Await("begun")
		assert.NoError(s, s.Conn.Close())
		assert.NoError(s, errorOf(x.end(s)))
	})
}

func TestNodeCloseClosesEveryConnectionAndFailsEveryCall(t *testing.T) {
	const count = 20
	scene{Peers: 3, Apart: true}.Run(t, func(s *side) {
		space := s.Node.Space("other")
		receives := []posted{post(s.Node, spindle.AnyTag, 0), post(space, spindle.AnyTag, 0), post(s.Conn, spindle.AnyTag, 0)}
		s.Go(func() { assert.ErrorIs(s, recvError(s, s.Node), spindle.ErrClosed) })
		s.Go(func() { assert.ErrorIs(s, errorOf(s.Listener.Accept(s.Ctx)), spindle.ErrClosed) })
		for _, p := range s.Peers {
			sendSeries(s, p.Conn, 1, count, mixedSize)
		}
		require.NoError(s, s.Node.Close())

		for _, p := range receives {
			assert.ErrorIs(s, outcome(s, p.Request), spindle.ErrClosed)
		}
		for _, r := range []receiver{s.Node, space, s.Node.Space("new"), s.Conn} {
			assertReceivesFail(s, r, spindle.ErrClosed)
		}
		assertSendsFail(s, s.Conn, spindle.ErrClosed)
		assert.ErrorIs(s, errorOf(s.Node.Listen(harness.Loopback)), spindle.ErrClosed)
		assert.ErrorIs(s, errorOf(s.Node.Dial(s.Ctx, s.Listener.Addr())), spindle.ErrClosed)
		assert.NoError(s, s.Node.Close(), "a second time")
		s.Sync("closed")
	}, func(s *side) {
		s.Sync("closed")
		recvSeries(s, s.Conn, 1, count, mixedSize)
		assert.ErrorIs(s, recvError(s, s.Conn), io.EOF)
	})
}

func TestAbortEndsAtOnceAndThePeerSeesALoss(t *testing.T) {
	scene{Config: spindle.Config{PeerTimeout: never}}.Run(t, func(s *side) {
		receive, unmatched := post(s.Conn, tagged(9), 8), s.Conn.PostSendSync(1, nil)
		s.Conn.Abort()
		assert.ErrorIs(s, outcome(s, receive.Request), spindle.ErrClosed)
		assert.ErrorIs(s, outcome(s, unmatched), spindle.ErrClosed)
		assertReceivesFail(s, s.Conn, spindle.ErrClosed)
		assertSendsFail(s, s.Conn, spindle.ErrClosed)
		s.Conn.Abort()
	}, func(s *side) {
		assert.ErrorIs(s, errorOf(s.Conn.Recv(s.Ctx, tagged(9), nil)), spindle.ErrPeerLost)
		assertSendsFail(s, s.Conn, spindle.ErrPeerLost)
	})
}

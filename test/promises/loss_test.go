package promises

// Promise 6: a dead peer is an error, never a hang or a crash.

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var (
	// peerTimeout leaves a loaded machine time for its heartbeats.
	peerTimeout = harness.Patience(time.Second)
	// outlast is a silence that peerTimeout would not survive.
	outlast = 2 * peerTimeout
)

// A PeerTimeout of never shows that a death is noticed by itself.
var noTimeout = spindle.Config{PeerTimeout: never}

func awaitKill(s *side) { s.AwaitKill() }

func TestAKilledPeerFailsEveryCallWhetherWeSleepOrSpin(t *testing.T) {
	eachPollMode(t, func(t *testing.T, mode spindle.PollMode) {
		config := spindle.Config{Poll: mode, PeerTimeout: never, ConnBudget: minBudget}
		scene{Apart: true, Config: config}.Run(t, func(s *side) {
			s.Go(func() { assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost) })
			s.Go(func() { assert.ErrorIs(s, errorOf(s.Conn.Probe(s.Ctx, tagged(1))), spindle.ErrPeerLost) })
			s.Go(func() { assert.ErrorIs(s, s.Conn.SendSync(s.Ctx, 1, nil), spindle.ErrPeerLost) })
			receive, unmatched := post(s.Conn, tagged(1), 8), s.Conn.PostSend(1, harness.Payload(0, announced))
			queued := exhaust(s, s.Conn, 1)[exhausting-1]
			s.Peers[0].Kill()
			s.Wait()

			for _, r := range []*spindle.Request{receive.Request, unmatched, queued} {
				assert.ErrorIs(s, outcome(s, r), spindle.ErrPeerLost)
			}
			assertReceivesFail(s, s.Conn, spindle.ErrPeerLost)
			assertSendsFail(s, s.Conn, spindle.ErrPeerLost)
			assert.ErrorIs(s, s.Conn.Flush(s.Ctx), spindle.ErrPeerLost)
			assert.ErrorIs(s, s.Conn.Err(), spindle.ErrPeerLost)
			assert.ErrorIs(s, s.Conn.Close(), spindle.ErrPeerLost)
		}, awaitKill)
	})
}

func TestAKilledPeerIsNoticedWithoutAnyCall(t *testing.T) {
	scene{Apart: true, Config: noTimeout}.Run(t, func(s *side) {
		events := subscribe(s)
		s.Peers[0].Kill()
		lost := awaitEvent[spindle.Lost](s, events)
		assert.Same(s, s.Conn, lost.Conn)
		assert.ErrorIs(s, lost.Err, spindle.ErrPeerLost)
	}, awaitKill)
}

func TestAPeerKilledInMidStreamLeavesAWholePrefix(t *testing.T) {
	eachPollMode(t, func(t *testing.T, mode spindle.PollMode) {
		scene{Apart: true, Config: spindle.Config{Poll: mode, PeerTimeout: never}}.Run(t, func(s *side) {
			buf, before := make([]byte, announced), mixedCount(100)
			for id := 0; ; id++ {
				if id == before {
					s.Go(s.Peers[0].Kill)
				}
				status, err := s.Conn.Recv(s.Ctx, spindle.AnyTag, buf)
				if err != nil && id >= before {
					assert.ErrorIs(s, err, spindle.ErrPeerLost)
					return
				}
				requireWhole(s, status, err, buf, id, mixedSize(id))
			}
		}, func(s *side) {
			for id := 0; ; id++ {
				send(s, s.Conn, 1, id, mixedSize(id))
			}
		})
	})
}

func TestWholeMessagesAreReceivedBeforeTheLoss(t *testing.T) {
	const count = 24
	scene{Apart: true, Config: noTimeout}.Run(t, func(s *side) {
		awaitUnmatched(s, s.Conn, count+1)
		s.Await("flushed")
		s.Peers[0].Kill()
		assert.ErrorIs(s, awaitEnd(s, s.Conn), spindle.ErrPeerLost)
		assert.ErrorIs(s, errorOf(s.Node.TryProbe(tagged(2))), spindle.ErrWouldBlock, "a message that never came is on offer")
		for id := range count {
			recv(s, []receiver{s.Conn, s.Node}[id%3%2], spindle.AnyTag, id, mixedSize(id))
		}
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
	}, func(s *side) {
		sendTransfer(s, s.Conn, 2, gib)
		sendSeries(s, s.Conn, 1, count, mixedSize)
		require.NoError(s, s.Conn.Flush(s.Ctx))
		s.Signal("flushed")
		s.AwaitKill()
	})
}

func TestATransferFailsWhenThePeerDiesOrFreezesInItsMiddle(t *testing.T) {
	for name, c := range map[string]struct {
		timeout time.Duration
		fault   func(*harness.Peer)
	}{
		"killed":  {never, (*harness.Peer).Kill},
		"stopped": {peerTimeout, (*harness.Peer).Stop},
	} {
		sc := scene{Apart: true, Quiet: c.timeout != never, Config: spindle.Config{PeerTimeout: c.timeout}}
		t.Run(name+" sender", func(t *testing.T) {
			sc.Run(t, func(s *side) {
				x := recvTransfer(s, s.Conn, 1, endless)
				awaitFirstByte(s, x.data)
				c.fault(s.Peers[0])
				x.fails(s, spindle.ErrPeerLost)
			}, func(s *side) {
				sendTransfer(s, s.Conn, 1, endless)
				s.AwaitKill()
			})
		})
		t.Run(name+" receiver", func(t *testing.T) {
			sc.Run(t, func(s *side) {
				x := sendTransfer(s, s.Conn, 1, endless)
				s.Await("begun")
				c.fault(s.Peers[0])
				x.fails(s, spindle.ErrPeerLost)
			}, func(s *side) {
				awaitFirstByte(s, recvTransfer(s, s.Conn, 1, endless).data)
				s.Signal("begun")
				s.AwaitKill()
			})
		})
	}
}

func TestASilentPeerIsLostAfterPeerTimeoutAndLearnsItOnWaking(t *testing.T) {
	scene{Apart: true, Quiet: true, Peers: 2, Config: spindle.Config{PeerTimeout: peerTimeout}}.Run(t, func(s *side) {
		start := time.Now()
		ping(s, s.Conn, 1)
		s.Peers[0].Stop()
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
		silence := time.Since(start)
		s.Logf("lost after %v", silence)
		assert.GreaterOrEqual(s, silence, peerTimeout*9/10)
		s.Peers[0].Continue()
		ping(s, s.Peers[1].Conn, 1)
	}, func(s *side) {
		pong(s, s.Conn, 1)
		if s.Index == 0 {
			assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
		}
	})
}

func TestOurOwnPauseIsNotCountedAgainstThePeer(t *testing.T) {
	// Two peers freeze together, as on a suspended machine, so the one that
	// wakes first finds no heartbeat waiting.
	config := spindle.Config{PeerTimeout: peerTimeout}
	scene{Apart: true, Quiet: true, Unconnected: true, Peers: 2, Config: config}.Run(t, func(s *side) {
		harness.Tell(s.Peers[1].Line, "address", harness.Hear[string](s.Peers[0].Line, "address"))
		s.Sync("connected")
		s.Peers[1].Stop()
		time.Sleep(peerTimeout / 4) // lets the other take in the last heartbeat
		s.Peers[0].Stop()
		time.Sleep(outlast)
		s.Peers[0].Continue()
		time.Sleep(moment)
		s.Peers[1].Continue()
		s.Sync("awake")
	}, func(s *side) {
		var c *spindle.Conn
		var err error
		if s.Index == 0 {
			listener := listen(s, s.Node, harness.Loopback)
			harness.Tell(s.Line, "address", listener.Addr())
			c, err = listener.Accept(s.Ctx)
		} else {
			c, err = s.Node.Dial(s.Ctx, harness.Hear[string](s.Line, "address"))
		}
		require.NoError(s, err)
		s.Sync("connected")
		s.Sync("awake")
		[]func(*side, *spindle.Conn, int){ping, pong}[s.Index](s, c, 8)
	})
}

func TestHeartbeatsNeedNeitherThePollerNorCredit(t *testing.T) {
	both := func(s *side) {
		entered, release := make(chan struct{}), make(chan struct{})
		requests := exhaust(s, s.Conn, 1)
		s.Until("a message to handle", func() bool { return s.Conn.Stats().UnmatchedMessages > 0 })
		s.Sync("exhausted")
		handled := 0
		s.Go(func() {
			s.Node.Handle(tagged(1), func(spindle.Message) {
				if handled++; handled == 1 {
					close(entered)
					<-release
				}
			})
		})
		harness.Take(s, "the handler", entered)
		time.Sleep(outlast)
		assert.NoError(s, s.Conn.Err())
		close(release)
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	}
	config := spindle.Config{PeerTimeout: peerTimeout, ConnBudget: minBudget}
	scene{Apart: true, Quiet: true, Config: config}.Run(t, both, both)
}

func TestHeartbeatsKeepToTheShorterTimeout(t *testing.T) {
	for name, c := range map[string]struct{ listener, dialler time.Duration }{
		"the listener's": {peerTimeout, time.Hour},
		"the dialler's":  {never, peerTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			scene{Apart: true, Quiet: true, Tune: func(s *side, config *spindle.Config) {
				config.PeerTimeout = c.dialler
				if s.IsMain() {
					config.PeerTimeout = c.listener
				}
			}}.Run(t, func(s *side) {
				time.Sleep(outlast)
				ping(s, s.Conn, 1)
			}, func(s *side) {
				pong(s, s.Conn, 1)
			})
		})
	}
}

func TestANodeWideReceiveOutlivesPeersThatDieOrClose(t *testing.T) {
	scene{Apart: true, Peers: 3, Config: noTimeout}.Run(t, func(s *side) {
		waiting := post(s.Node, spindle.AnyTag, 8)
		s.Peers[0].Kill()
		s.Peers[1].Signal("go")
		assert.ErrorIs(s, awaitEnd(s, s.Peers[0].Conn), spindle.ErrPeerLost)
		assert.ErrorIs(s, awaitEnd(s, s.Peers[1].Conn), io.EOF)
		requirePending(s, waiting.Request)
		s.Peers[2].Signal("go")
		assert.Same(s, s.Peers[2].Conn, waiting.gets(s, 2, 8).Conn)

		assert.ErrorIs(s, awaitEnd(s, s.Peers[2].Conn), io.EOF)
		requirePending(s, s.Node.PostRecv(spindle.AnyTag, nil)) // though no connection is left
	}, func(s *side) {
		s.Await("go")
		if s.Index == 2 {
			send(s, s.Conn, 1, 2, 8)
		}
		assert.NoError(s, s.Conn.Close())
	})
}

func TestANodeWideReceiveFailsIfMatchedToTheDeadPeersUnfinishedMessage(t *testing.T) {
	scene{Apart: true, Peers: 2, Config: noTimeout}.Run(t, func(s *side) {
		matched, unmatched := recvTransfer(s, s.Node, 1, endless), post(s.Node, tagged(1), 8)
		awaitFirstByte(s, matched.data)
		s.Peers[0].Kill()
		assert.Same(s, s.Conn, matched.fails(s, spindle.ErrPeerLost).Conn)
		s.Peers[1].Signal("go")
		assert.Same(s, s.Peers[1].Conn, unmatched.gets(s, 1, 8).Conn)
	}, func(s *side) {
		if s.Index == 0 {
			sendTransfer(s, s.Conn, 1, endless)
			s.AwaitKill()
		}
		s.Await("go")
		send(s, s.Conn, 1, 1, 8)
	})
}

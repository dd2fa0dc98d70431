package lifecycle

// Suspend and resume: the transport is released, and nothing else is.

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func suspend(s *side) {
	require.NoError(s, s.Conn.Suspend(s.Ctx))
	require.True(s, s.Conn.Suspended())
	s.Sync("suspended")
}

// beSuspended is the other side of suspend.
func beSuspended(s *side) {
	s.Until("the suspension", s.Conn.Suspended)
	s.Sync("suspended")
}

func resume(s *side) {
	require.NoError(s, s.Conn.Resume(s.Ctx))
	require.False(s, s.Conn.Suspended())
}

func segments(s *side) []string {
	mapped, err := harness.Segments()
	require.NoError(s, err)
	return mapped
}

func TestSuspendReleasesTheTransportAndKeepsOnlyTheSocket(t *testing.T) {
	role := func(begin func(*side)) func(*side) {
		return func(s *side) {
			require.NoError(s, s.Conn.Close())
			held := s.Holdings()
			s.Sync("closed")

			s.Conn = s.Connect()
			exchange(s, s.Conn)
			assert.Equal(s, s.Plugin.Name == "shm", len(segments(s)) != 0)
			s.Sync("used")
			begin(s)
			assert.Empty(s, segments(s))
			assert.Empty(s, s.Conn.Plugin())
			assert.Len(s, harness.Added(held, s.Holdings()), 1)
			s.Sync("checked")
			resume(s)
			assert.Equal(s, s.Plugin.Name, s.Conn.Plugin())
			exchange(s, s.Conn)
		}
	}
	eachVariant(t, func(t *testing.T, config spindle.Config) {
		scene{Apart: true, Config: config}.Run(t, role(suspend), role(beSuspended))
	})
}

func TestReceivesAndQueuedMessagesSurviveASuspensionAndSendsWait(t *testing.T) {
	count := len(mixedSizes)
	eachSide(t, func(_ *testing.T, run func(scene, func(*side), func(*side))) {
		run(scene{}, func(s *side) {
			early := post(s.Conn, 1)
			sendSeries(s, s.Conn, count)
			suspend(s)

			assert.ErrorIs(s, s.Conn.TrySend(99, nil), spindle.ErrWouldBlock)
			assert.ErrorIs(s, s.Conn.Send(within(s, moment), 99, nil), context.DeadlineExceeded)
			waiting := postSend(s.Conn, count)
			requirePending(s, waiting)
			assert.ErrorIs(s, s.Conn.Flush(within(s, moment)), context.DeadlineExceeded)
			assert.NoError(s, s.Conn.Err())
			s.Sync("checked")
			early.arrives(s)
			assert.NoError(s, outcome(s, waiting))
		}, func(s *side) {
			beSuspended(s)
			recvSeries(s, s.Conn, count)
			waiting := postSend(s.Conn, 1)
			requirePending(s, waiting)
			s.Sync("checked")
			resume(s)
			recv(s, s.Conn, count)
			assert.NoError(s, outcome(s, waiting))
		})
	})
}

func TestAnUnmatchedAnnouncementSurvivesASuspension(t *testing.T) {
	const size = mib
	scene{Config: spindle.Config{ConnBudget: 256 * kib}}.Run(t, func(s *side) {
		_, err := s.Conn.Probe(s.Ctx, spindle.AnyTag)
		require.NoError(s, err)
		suspend(s)
		matched := postSized(s.Conn, 1, size)
		requirePending(s, matched.Request)
		resume(s)
		matched.arrives(s)
	}, func(s *side) {
		beyondBudget := s.Conn.PostSend(1, harness.Payload(1, size))
		beSuspended(s)
		assert.NoError(s, outcome(s, beyondBudget))
	})
}

func TestAHandlersReplyWaitsForTheResume(t *testing.T) {
	scene{Apart: true}.Run(t, func(s *side) {
		beSuspended(s)
		replied := make(chan error, 1)
		s.Node.Handle(spindle.AnyTag, func(m spindle.Message) { replied <- m.Reply(m.Tag, m.Data) })
		assert.NoError(s, harness.Take(s, "the reply", replied))
		s.Signal("replied")
	}, func(s *side) {
		send(s, s.Conn, 0)
		suspend(s)
		s.Await("replied")
		reply := post(s.Conn, 0)
		requirePending(s, reply.Request)
		resume(s)
		reply.arrives(s)
	})
}

func TestSuspendAndResumeAreIdempotentAndHaveNoEvents(t *testing.T) {
	scene{Apart: true}.Run(t, func(s *side) {
		events := subscribe(s.Node)
		resume(s)
		suspend(s)
		assert.NoError(s, s.Conn.Suspend(s.Ctx))
		s.Sync("again")
		resume(s)
		resume(s)
		exchange(s, s.Conn)
		s.Sync("used")
		assertOnlyClosed(s, events)
		assert.ErrorIs(s, s.Conn.Suspend(s.Ctx), spindle.ErrClosed)
	}, func(s *side) {
		beSuspended(s)
		assert.NoError(s, s.Conn.Suspend(s.Ctx))
		s.Sync("again")
		exchange(s, s.Conn)
		s.Sync("used")
	})
}

func TestBothSidesMaySuspendAndResumeAtOnce(t *testing.T) {
	both := func(s *side) {
		for id := range harness.Scaled(40, len(mixedSizes)) {
			sent := postSend(s.Conn, id)
			s.Sync("open")
			suspend(s)
			resume(s)
			recv(s, s.Conn, id)
			require.NoError(s, outcome(s, sent))
		}
	}
	for _, name := range []string{"plain", "both"} {
		t.Run(name, func(t *testing.T) { scene{Config: variants[name]}.Run(t, both, both) })
	}
}

func TestSuspensionsUnderTrafficLoseNothing(t *testing.T) {
	// Neither side waits for the other, so their calls cross in every way.
	both := func(s *side) {
		stream(s, func() {
			for range harness.Scaled(10, 3) {
				awaitTraffic(s)
				require.NoError(s, s.Conn.Suspend(s.Ctx))
				require.NoError(s, s.Conn.Resume(s.Ctx))
			}
		})
		assert.Zero(s, s.Conn.Reconnects(), "a suspension has broken the link")
	}
	eachVariant(t, func(t *testing.T, config spindle.Config) { scene{Config: config}.Run(t, both, both) })
}

func TestSuspendFinishesALargeMessageThatHasBegun(t *testing.T) {
	faults := fault.New(1)
	scene{Tune: faulty(faults)}.Run(t, func(s *side) {
		hurry := inject(s, faults, crawl)
		begun, free := recvLarge(s)
		s.Go(func() { assert.NoError(s, s.Conn.Suspend(s.Ctx)) })
		requirePending(s, begun.Request)
		assert.False(s, s.Conn.Suspended())
		hurry()
		s.Wait()
		assert.True(s, s.Conn.Suspended())
		begun.arrives(s)
		free()
	}, sendLarge)
}

func TestASuspendWhoseContextEndsIsTakenBack(t *testing.T) {
	faults := fault.New(1)
	scene{Tune: faulty(faults)}.Run(t, func(s *side) {
		hurry := inject(s, faults, crawl)
		begun, free := recvLarge(s)
		assert.ErrorIs(s, s.Conn.Suspend(within(s, moment)), context.DeadlineExceeded)
		hurry()
		begun.arrives(s)
		free()
		exchange(s, s.Conn)
		assert.False(s, s.Conn.Suspended())
	}, func(s *side) {
		sendLarge(s)
		exchange(s, s.Conn)
	})
}

func TestSuspendAndResumeHonourTheirContextWhileThePeerIsStopped(t *testing.T) {
	scene{Apart: true, Config: spindle.Config{PeerTimeout: never}}.Run(t, func(s *side) {
		peer := s.Peers[0]
		peer.Stop()
		assert.ErrorIs(s, s.Conn.Suspend(within(s, moment)), context.DeadlineExceeded)
		peer.Continue()
		exchange(s, s.Conn)
		s.Sync("used")

		suspend(s)
		peer.Stop()
		assert.ErrorIs(s, s.Conn.Resume(within(s, moment)), context.DeadlineExceeded)
		peer.Continue()
		resume(s)
		exchange(s, s.Conn)
	}, func(s *side) {
		exchange(s, s.Conn)
		s.Sync("used")
		beSuspended(s)
		exchange(s, s.Conn)
	})
}

func TestResumeMayEndOnAnotherPlugin(t *testing.T) {
	eachVariant(t, func(t *testing.T, config spindle.Config) {
		faults := fault.New(1)
		tune := func(s *side, config *spindle.Config) {
			faulty(faults)(s, config)
			config.Plugins = []string{s.Plugin.Name, "tcp"}
		}
		check := func(s *side, plugin string) {
			exchange(s, s.Conn)
			assert.Equal(s, plugin, s.Conn.Plugin())
			assert.Equal(s, plugin == "tcp", slices.ContainsFunc(s.Conn.PassedOver(), func(p spindle.PassedOver) bool {
				return p.Plugin == s.Plugin.Name && strings.Contains(p.Reason, fault.ErrInjected.Error())
			}), "passed over: %v", s.Conn.PassedOver())
			s.Sync("checked")
		}
		scene{Only: []string{"shm", "self", "verbs", "verbs-ud"}, Config: config, Tune: tune}.Run(t, func(s *side) {
			allow := inject(s, faults, fault.Rule{Kind: fault.Decline, Plugin: s.Plugin.Name})
			suspend(s)
			resume(s)
			check(s, "tcp")
			allow()
			suspend(s)
			check(s, s.Plugin.Name)
		}, func(s *side) {
			beSuspended(s)
			check(s, "tcp")
			beSuspended(s)
			resume(s)
			check(s, s.Plugin.Name)
		})
	})
}

func TestAResumeThatFindsNoPluginIsALoss(t *testing.T) {
	faults := fault.New(1)
	scene{Tune: faulty(faults)}.Run(t, func(s *side) {
		suspend(s)
		inject(s, faults, fault.Rule{Kind: fault.Decline})
		assert.ErrorIs(s, s.Conn.Resume(s.Ctx), spindle.ErrPeerLost)
	}, func(s *side) {
		beSuspended(s)
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
	})
}

func TestPeerTimeoutDoesNotRunWhileSuspendedAndDoesAfterwards(t *testing.T) {
	scene{Apart: true, Quiet: true, Config: spindle.Config{PeerTimeout: peerTimeout}}.Run(t, func(s *side) {
		suspend(s)
		s.Peers[0].Stop()
		time.Sleep(2 * peerTimeout)
		require.NoError(s, s.Conn.Err())
		s.Peers[0].Continue()
		resume(s)
		exchange(s, s.Conn)
		s.Sync("used")
		s.Peers[0].Stop()
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
	}, func(s *side) {
		beSuspended(s)
		exchange(s, s.Conn)
		s.Sync("used")
		s.AwaitKill()
	})
}

func TestClosingASuspendedConnectionLosesNothing(t *testing.T) {
	count := len(mixedSizes)
	eachSide(t, func(_ *testing.T, run func(scene, func(*side), func(*side))) {
		run(scene{}, func(s *side) {
			sendSeries(s, s.Conn, count)
			suspend(s)
			waiting := postSend(s.Conn, count)
			assert.NoError(s, s.Conn.Close())
			assert.ErrorIs(s, outcome(s, waiting), spindle.ErrClosed)
			s.Signal("closed")
		}, func(s *side) {
			beSuspended(s)
			s.Await("closed")
			recvSeries(s, s.Conn, count)
			assert.ErrorIs(s, recvError(s, s.Conn), io.EOF)
			assert.NoError(s, s.Conn.Close())
		})
	})
}

func TestClosingASuspendedConnectionEndsThoughThePeerIsStopped(t *testing.T) {
	config := spindle.Config{PeerTimeout: never, CloseTimeout: 200 * time.Millisecond}
	scene{Apart: true, Quiet: true, Config: config}.Run(t, func(s *side) {
		suspend(s)
		s.Peers[0].Stop()
		assert.Error(s, s.Conn.Close())
	}, func(s *side) {
		beSuspended(s)
		s.AwaitKill()
	})
}

func TestThePeersDeathIsSeenWhileSuspended(t *testing.T) {
	scene{Apart: true, Config: spindle.Config{PeerTimeout: never}}.Run(t, func(s *side) {
		beSuspended(s)
		waiting := postSend(s.Conn, 0)
		s.Peers[0].Kill()
		assert.ErrorIs(s, outcome(s, waiting), spindle.ErrPeerLost)
		recvSeries(s, s.Conn, len(mixedSizes))
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
		assert.ErrorIs(s, s.Conn.Resume(s.Ctx), spindle.ErrPeerLost)
	}, func(s *side) {
		sendSeries(s, s.Conn, len(mixedSizes))
		suspend(s)
		s.AwaitKill()
	})
}

func TestAnAbortIsSeenWhileSuspended(t *testing.T) {
	for _, name := range []string{"plain", "reconnect"} {
		t.Run(name, func(t *testing.T) {
			eachSide(t, func(_ *testing.T, run func(scene, func(*side), func(*side))) {
				run(scene{Apart: true, Config: variants[name]}, func(s *side) {
					suspend(s)
					s.Conn.Abort()
					assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrClosed)
				}, func(s *side) {
					beSuspended(s)
					assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
				})
			})
		})
	}
}

// crowd is a node with several peers, which play follow.
var crowd = scene{Peers: 3}

func follow(s *side) {
	beSuspended(s)
	exchange(s, s.Conn)
}

func TestAWholeNodeSuspendsAndResumes(t *testing.T) {
	crowd.Run(t, func(s *side) {
		unmade := declare(s, contact{"unmade", vacant()})
		require.NoError(s, s.Node.Suspend(s.Ctx))
		for _, p := range s.Peers {
			assert.True(s, p.Conn.Suspended())
		}
		assert.Empty(s, segments(s))
		s.Sync("suspended")
		require.NoError(s, s.Node.Resume(s.Ctx))
		assert.False(s, unmade.Suspended())
		for _, p := range s.Peers {
			assert.False(s, p.Conn.Suspended())
			exchange(s, p.Conn)
		}
	}, follow)
}

func TestASuspendedNodeClosesInOrder(t *testing.T) {
	scene{Apart: true, Peers: 2}.Run(t, func(s *side) {
		for _, p := range s.Peers {
			send(s, p.Conn, 0)
		}
		require.NoError(s, s.Node.Suspend(s.Ctx))
		assert.NoError(s, s.Node.Close())
		assert.ErrorIs(s, s.Node.Suspend(s.Ctx), spindle.ErrClosed)
	}, func(s *side) {
		recv(s, s.Conn, 0)
		assert.ErrorIs(s, recvError(s, s.Conn), io.EOF)
	})
}

func TestASignalSuspendsAndResumesANodeThatOptedIn(t *testing.T) {
	for name, second := range map[string]unix.Signal{"two signals": unix.SIGUSR2, "one signal": unix.SIGUSR1} {
		t.Run(name, func(t *testing.T) {
			crowd.Run(t, func(s *side) {
				stop := s.Node.SuspendOn(unix.SIGUSR1, second)
				require.NoError(s, unix.Kill(os.Getpid(), unix.SIGUSR1))
				for _, p := range s.Peers {
					s.Until("the suspension", p.Conn.Suspended)
				}
				s.Sync("suspended")
				require.NoError(s, unix.Kill(os.Getpid(), second))
				for _, p := range s.Peers {
					exchange(s, p.Conn)
				}

				// Go ignores this signal when nobody asks for it.
				stop()
				require.NoError(s, unix.Kill(os.Getpid(), unix.SIGUSR1))
				time.Sleep(moment)
				assert.False(s, s.Conn.Suspended())
			}, follow)
		})
	}
}

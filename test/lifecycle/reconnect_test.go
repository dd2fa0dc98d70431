package lifecycle

// Reconnect: when a link heals, and when it must not.

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var (
	cut    = fault.Rule{Kind: fault.Cut}
	refuse = fault.Rule{Kind: fault.Refuse}

	// With healing, only an answer or a refusal ends a connection within a scene.
	healing = spindle.Config{Reconnect: patient, PeerTimeout: never}
)

// breakLink cuts the main side's link and keeps it from healing until mend.
func breakLink(s *side, faults *fault.Injector) (mend func()) {
	mend = inject(s, faults, refuse, cut)
	s.Until("a redial to be refused", func() bool { return faults.Stats().Refused != 0 })
	return mend
}

// reconnects gives each side its own Reconnect, and the main side faults.
func reconnects(faults *fault.Injector, listener, dialler time.Duration) func(*side, *spindle.Config) {
	return func(s *side, config *spindle.Config) {
		faulty(faults)(s, config)
		config.PeerTimeout, config.Reconnect = never, dialler
		if s.IsMain() {
			config.Reconnect = listener
		}
	}
}

func beLost(s *side) { assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost) }

func TestABrokenLinkHealsUnderTrafficWithoutAnEvent(t *testing.T) {
	const cuts = 5
	for _, name := range []string{"reconnect", "both"} {
		t.Run(name, func(t *testing.T) {
			faults := fault.New(1)
			scene{Apart: true, Config: variants[name], Tune: faulty(faults)}.Run(t, func(s *side) {
				events := subscribe(s.Node)
				stream(s, func() {
					for i := range cuts {
						awaitTraffic(s)
						remove := inject(s, faults, cut)
						s.Until("the link to heal", func() bool { return s.Conn.Reconnects() > i && s.Conn.Plugin() != "" })
						remove()
					}
				})
				assert.Equal(s, cuts, s.Conn.Reconnects())
				assertNothingToAccept(s)
				assertOnlyClosed(s, events)
			}, func(s *side) {
				stream(s, func() {})
				assert.Positive(s, s.Conn.Reconnects())
			})
		})
	}
}

func TestAHalfSentLargeMessageSurvivesACut(t *testing.T) {
	faults := fault.New(1)
	scene{Config: healing, Tune: faulty(faults)}.Run(t, func(s *side) {
		hurry := inject(s, faults, crawl)
		begun, free := recvLarge(s)
		mend := breakLink(s, faults)
		hurry()
		requirePending(s, begun.Request)
		mend()
		begun.arrives(s)
		free()
		exchange(s, s.Conn)
	}, func(s *side) {
		sendLarge(s)
		exchange(s, s.Conn)
	})
}

func TestALinkMayHealOnAnotherPlugin(t *testing.T) {
	faults := fault.New(1)
	tune := func(s *side, config *spindle.Config) {
		faulty(faults)(s, config)
		config.Plugins = []string{s.Plugin.Name, "tcp"}
	}
	healed := func(s *side) {
		exchange(s, s.Conn)
		assert.Equal(s, "tcp", s.Conn.Plugin())
	}
	scene{Only: []string{"shm", "self"}, Config: healing, Tune: tune}.Run(t, func(s *side) {
		inject(s, faults, fault.Rule{Kind: fault.Decline, Plugin: s.Plugin.Name}, cut)
		s.Signal("cut")
		healed(s)
	}, func(s *side) {
		s.Await("cut")
		healed(s)
	})
}

func TestReconnectNeedsBothSidesAndTheShorterTimeCounts(t *testing.T) {
	const brief = 300 * time.Millisecond
	for name, c := range map[string]struct{ listener, dialler time.Duration }{
		"off at the listener":   {0, patient},
		"off at the dialler":    {patient, 0},
		"brief at the listener": {brief, patient},
		"brief at the dialler":  {patient, brief},
	} {
		t.Run(name, func(t *testing.T) {
			faults := fault.New(1)
			scene{Apart: true, Quiet: true, Tune: reconnects(faults, c.listener, c.dialler)}.Run(t, func(s *side) {
				s.Await("flushed")
				start, waiting := time.Now(), s.Conn.PostSendSync(99, nil)
				inject(s, faults, refuse, cut)
				err := outcome(s, waiting)
				assert.ErrorIs(s, err, spindle.ErrPeerLost)
				assert.NotErrorIs(s, err, context.DeadlineExceeded, "that would be the caller's context")
				assert.GreaterOrEqual(s, time.Since(start), min(c.listener, c.dialler))
				recv(s, s.Conn, 0)
				beLost(s)
				assert.Zero(s, s.Conn.Reconnects())
			}, func(s *side) {
				send(s, s.Conn, 0)
				require.NoError(s, s.Conn.Flush(s.Ctx))
				s.Signal("flushed")
				_, err := s.Conn.Recv(s.Ctx, spindle.Match{Tag: 1}, nil)
				assert.ErrorIs(s, err, spindle.ErrPeerLost)
			})
		})
	}
}

func TestARestartedPeerIsLostAtOnceAndNeverSpliced(t *testing.T) {
	// The peer listens, and the main side plays its successor with a new node.
	scene{Apart: true, Unconnected: true, Config: healing}.Run(t, func(s *side) {
		s.Await("listening")
		var err error
		s.Conn, err = s.Node.Dial(s.Ctx, vacant())
		require.NoError(s, err)
		exchange(s, s.Conn)
		s.Sync("used")
		s.Peers[0].Kill()
		waiting := s.Conn.PostSendSync(1, nil)
		requirePending(s, waiting)

		successor := s.Open(harness.PeerName(0))
		s.Listener = listen(s, successor, vacant())
		assert.ErrorIs(s, outcome(s, waiting), spindle.ErrPeerLost)
		beLost(s)
		assertNothingToAccept(s)
		_, err = successor.TryProbe(spindle.AnyTag)
		assert.ErrorIs(s, err, spindle.ErrWouldBlock)
	}, func(s *side) {
		s.Listener = listen(s, s.Node, vacant())
		s.Signal("listening")
		exchange(s, accept(s))
		s.Sync("used")
		s.AwaitKill()
	})
}

func TestAnAbortIsNotWaitedOut(t *testing.T) {
	eachSide(t, func(_ *testing.T, run func(scene, func(*side), func(*side))) {
		run(scene{Config: healing}, func(s *side) {
			exchange(s, s.Conn)
			s.Sync("used")
			s.Conn.Abort()
			assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrClosed)
		}, func(s *side) {
			exchange(s, s.Conn)
			s.Sync("used")
			beLost(s)
		})
	})
}

func TestAnAbortWhileTheLinkIsBrokenEndsTheRedialling(t *testing.T) {
	faults := fault.New(1)
	scene{Config: healing, Tune: faulty(faults)}.Run(t, func(s *side) {
		mend := breakLink(s, faults)
		s.Conn.Abort()
		mend()
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrClosed)
	}, beLost)
}

func TestCloseWaitsForABrokenLinkToHealAndLosesNothing(t *testing.T) {
	faults := fault.New(1)
	scene{Config: healing, Tune: faulty(faults)}.Run(t, func(s *side) {
		exchange(s, s.Conn)
		s.Sync("used")
		// The message is accepted, and then lost with the link.
		reopen := inject(s, faults, fault.Rule{Kind: fault.Partition})
		send(s, s.Conn, 0)
		mend := inject(s, faults, refuse, cut)
		reopen()
		s.Go(func() { assert.NoError(s, s.Conn.Close()) })
		s.Until("the close to begin", func() bool { return s.Conn.Err() != nil })
		s.Until("a redial to be refused", func() bool { return faults.Stats().Refused != 0 })
		mend()
	}, func(s *side) {
		exchange(s, s.Conn)
		s.Sync("used")
		recv(s, s.Conn, 0)
		assert.ErrorIs(s, recvError(s, s.Conn), io.EOF)
	})
}

func TestCloseGivesUpOnALinkThatStaysBroken(t *testing.T) {
	faults := fault.New(1)
	config := healing
	config.CloseTimeout = 200 * time.Millisecond
	scene{Quiet: true, Config: config, Tune: faulty(faults)}.Run(t, func(s *side) {
		mend := breakLink(s, faults)
		assert.Error(s, s.Conn.Close())
		mend()
	}, beLost)
}

func TestASilentLinkIsReplacedAfterPeerTimeout(t *testing.T) {
	faults := fault.New(1)
	config := spindle.Config{Reconnect: patient, PeerTimeout: peerTimeout}
	scene{Quiet: true, Config: config, Tune: faulty(faults)}.Run(t, func(s *side) {
		reopen := inject(s, faults, fault.Rule{Kind: fault.Partition})
		sent := postSend(s.Conn, 0)
		s.Until("a redial", func() bool { return faults.Stats().HeldHandshakes != 0 })
		reopen()
		recv(s, s.Conn, 1)
		assert.NoError(s, outcome(s, sent))
		assert.Positive(s, s.Conn.Reconnects())
	}, func(s *side) {
		recv(s, s.Conn, 0)
		send(s, s.Conn, 1)
	})
}

func TestAViolationOfTheProtocolIsNeverHealed(t *testing.T) {
	faults := fault.New(1)
	scene{Apart: true, Config: healing, Tune: faulty(faults)}.Run(t, func(s *side) {
		inject(s, faults, fault.Rule{Kind: fault.Garble, Direction: fault.In, Times: 1})
		s.Signal("garbling")
		beLost(s)
		assert.EqualValues(s, 1, faults.Stats().Garbled)
		assert.Zero(s, s.Conn.Reconnects())
	}, func(s *side) {
		s.Await("garbling")
		postSend(s.Conn, 0) // an earlier frame may have been struck already
		beLost(s)
	})
}

func TestSuspendWaitsForABrokenLinkToHeal(t *testing.T) {
	faults := fault.New(1)
	scene{Config: healing, Tune: faulty(faults)}.Run(t, func(s *side) {
		mend := breakLink(s, faults)
		s.Go(func() { suspend(s) })
		time.Sleep(moment)
		assert.False(s, s.Conn.Suspended())
		mend()
		s.Wait()
		resume(s)
		exchange(s, s.Conn)
	}, follow)
}

// shutDownSocket breaks the one TCP connection that this process has.
func shutDownSocket(s *side) {
	open, err := harness.Descriptors()
	require.NoError(s, err)
	var connected []int
	for _, description := range open {
		var fd int
		_, err := fmt.Sscan(description, &fd)
		require.NoError(s, err)
		if peer, _ := unix.Getpeername(fd); peer != nil {
			if _, ok := peer.(*unix.SockaddrInet4); ok {
				connected = append(connected, fd)
			}
		}
	}
	require.Len(s, connected, 1)
	require.NoError(s, unix.Shutdown(connected[0], unix.SHUT_RDWR))
}

func TestASuspensionOutlivesItsSocket(t *testing.T) {
	eachSide(t, func(_ *testing.T, run func(scene, func(*side), func(*side))) {
		run(scene{Apart: true, Config: healing}, func(s *side) {
			suspend(s)
			waiting := postSend(s.Conn, 0)
			shutDownSocket(s)
			s.Until("a new suspension", func() bool { return s.Conn.Reconnects() != 0 && s.Conn.Suspended() })
			requirePending(s, waiting)
			resume(s)
			assert.NoError(s, outcome(s, waiting))
			exchange(s, s.Conn)
		}, func(s *side) {
			beSuspended(s)
			recv(s, s.Conn, 0)
			exchange(s, s.Conn)
		})
	})
}

func TestAResumeThatIsLostWithTheSocketStillEndsTheSuspension(t *testing.T) {
	eachSide(t, func(_ *testing.T, run func(scene, func(*side), func(*side))) {
		run(scene{Apart: true, Config: healing}, func(s *side) {
			suspend(s)
			exchange(s, s.Conn)
		}, func(s *side) {
			beSuspended(s)
			shutDownSocket(s)
			require.NoError(s, s.Conn.Resume(s.Ctx))
			exchange(s, s.Conn)
		})
	})
}

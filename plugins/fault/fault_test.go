package fault_test

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/memory"
	"github.com/spindle-go/spindle/plugins/plugintest"
	"github.com/spindle-go/spindle/plugins/tcp"
	"github.com/spindle-go/spindle/shm"
)

var (
	plain   = spindle.Config{}
	patient = spindle.Config{PeerTimeout: -1}
	healing = spindle.Config{Reconnect: time.Minute}
)

func TestADelayStrikesOnlyItsPeersAndDirection(t *testing.T) {
	play(t, 1, plain, func(s *scene) {
		toDB, fromDB := s.connect("db/1")
		toWeb, fromWeb := s.connect("web")
		s.add(fault.Rule{Kind: fault.Delay, Peer: "db*", Direction: fault.Out, Delay: time.Second},
			fault.Rule{Kind: fault.Delay, Plugin: "tcp", Delay: time.Hour})
		s.takes(time.Second, toDB, fromDB)
		s.takes(0, fromDB, toDB)
		s.takes(0, toWeb, fromWeb)
		remove := s.add(fault.Rule{Kind: fault.Delay, Delay: 2 * time.Second})
		s.takes(3*time.Second, toDB, fromDB)
		s.takes(2*time.Second, fromDB, toDB)
		remove()
		s.takes(time.Second, toDB, fromDB)
		assert.NotZero(s, s.faults.Stats().Delayed)
	})
}

func TestDelayedFramesOverlapAndKeepTheirOrder(t *testing.T) {
	play(t, 1, plain, func(s *scene) {
		ours, theirs := s.connect("db")
		s.add(fault.Rule{Kind: fault.Delay, Delay: time.Second, Jitter: time.Second})
		for _, way := range [][2]*spindle.Conn{{ours, theirs}, {theirs, ours}} {
			began := time.Now()
			for i := range 100 {
				require.NoError(s, way[0].Send(s.Context(), spindle.Tag(i), nil))
			}
			for i := range 100 {
				status, err := way[1].Recv(s.Context(), spindle.AnyTag, nil)
				require.NoError(s, err)
				require.EqualValues(s, i, status.Tag)
			}
			assert.WithinRange(s, time.Now(), began.Add(1500*time.Millisecond), began.Add(2010*time.Millisecond))
		}
	})
}

func TestABandwidthCapSetsATransfersTime(t *testing.T) {
	play(t, 1, plain, func(s *scene) {
		ours, theirs := s.connect("db")
		s.add(fault.Rule{Kind: fault.Bandwidth, Rate: 1 << 20})
		time.Sleep(time.Minute) // an idle link saves nothing up
		assert.InEpsilon(s, 4*time.Second, s.travel(ours, theirs, 4<<20), 0.02)
		assert.InEpsilon(s, 4*time.Second, s.travel(theirs, ours, 4<<20), 0.02)
		assert.NotZero(s, s.faults.Stats().Throttled)
	})
}

func TestRemovingARuleFreesTheFramesThatWait(t *testing.T) {
	for _, r := range []fault.Rule{
		{Kind: fault.Delay, Delay: time.Hour}, {Kind: fault.Bandwidth, Rate: 1}, {Kind: fault.Stall}, {Kind: fault.Partition},
	} {
		play(t, 1, patient, func(s *scene) {
			ours, theirs := s.connect("db")
			time.AfterFunc(time.Second, s.add(r))
			s.takes(time.Second, ours, theirs)
			s.add(r)
			time.AfterFunc(time.Second, s.faults.Clear)
			s.takes(time.Second, theirs, ours)
		})
	}
}

func TestAOneWayPartitionSilencesHeartbeatsOneWay(t *testing.T) {
	for _, direction := range []fault.Direction{fault.Out, fault.In} {
		play(t, 1, plain, func(s *scene) {
			speaker, deaf := s.connect("db")
			if direction == fault.In {
				speaker, deaf = deaf, speaker
			}
			s.add(fault.Rule{Kind: fault.Partition, Direction: direction})
			s.takes(0, deaf, speaker)
			began := time.Now()
			_, err := deaf.RecvMessage(s.Context(), spindle.AnyTag)
			require.ErrorIs(s, err, spindle.ErrPeerLost)
			assert.WithinDuration(s, began.Add(10*time.Second), time.Now(), 5*time.Second)
			assert.NotZero(s, s.faults.Stats().HeldFrames)
		})
	}
}

type noWaker struct{ plugins.Waker }

func (noWaker) Wake() {}

func links(t *testing.T, faults *fault.Injector) (a, b plugins.Link) {
	a, b = plugintest.Pair(t, faults.Wrap(memory.New()), plugintest.Options{})
	for _, l := range []plugins.Link{a, b} {
		l.Start(noWaker{})
		t.Cleanup(func() { assert.NoError(t, l.Close()) })
	}
	return a, b
}

func TestAPartitionHoldsABoundedAmountAndDropsNothing(t *testing.T) {
	faults := fault.New(1)
	a, b := links(t, faults)
	require.NoError(t, faults.Set(fault.Rule{Kind: fault.Partition, Direction: fault.Out}))
	const frames = fault.MaxHeld / 1024
	data := make([]byte, 1024-16)
	for i := range uint64(frames) {
		require.Equal(t, plugins.Held, a.Send(plugins.Header{Arg: i}, data))
	}
	require.Equal(t, plugins.Full, a.Send(plugins.Header{}, nil))
	require.False(t, a.Flush())
	require.Equal(t, fault.Stats{HeldFrames: frames}, faults.Stats())

	faults.Clear()
	for i := range uint64(frames) {
		a.Flush()
		f, err := b.Recv()
		require.NoError(t, err)
		require.Equal(t, i, f.Arg)
	}
	require.True(t, a.Flush())
}

func TestAStalledLinkIsFullAtOnce(t *testing.T) {
	faults := fault.New(1)
	a, _ := links(t, faults)
	require.NoError(t, faults.Set(fault.Rule{Kind: fault.Stall, Peer: "listener", Direction: fault.Out}))
	require.Equal(t, plugins.Full, a.Send(plugins.Header{}, nil))
	require.Zero(t, a.SendBulk(plugins.Header{}, []byte{1}))
	require.Equal(t, fault.Stats{Stalls: 1}, faults.Stats())
	faults.Clear()
	require.False(t, a.Arm(true), "there is room again")
	require.Equal(t, plugins.Sent, a.Send(plugins.Header{}, nil))
}

func TestACutComesAfterItsBytes(t *testing.T) {
	for _, r := range []fault.Rule{{Peer: "listener", Direction: fault.Out}, {Peer: "dialler", Direction: fault.In}} {
		faults := fault.New(1)
		a, b := links(t, faults)
		r.Kind, r.After = fault.Cut, 300
		require.NoError(t, faults.Set(r))
		for i := range 5 {
			a.Send(plugins.Header{}, make([]byte, 100-16))
			f, _ := b.Recv()
			require.Equal(t, i < 3, f != nil, "frame %d", i)
		}
		_, err := map[fault.Direction]plugins.Link{fault.Out: a, fault.In: b}[r.Direction].Recv()
		require.ErrorIs(t, err, fault.ErrInjected)
		require.Equal(t, fault.Stats{Cuts: 1}, faults.Stats())
	}
}

func TestACutBreaksAnIdleLinkForBothSidesAndSparesLaterOnes(t *testing.T) {
	play(t, 1, patient, func(s *scene) {
		ours, theirs := s.connect("db")
		s.add(fault.Rule{Kind: fault.Cut})
		for _, c := range []*spindle.Conn{ours, theirs} {
			_, err := c.RecvMessage(s.Context(), spindle.AnyTag)
			require.ErrorIs(s, err, spindle.ErrPeerLost)
		}
		assert.ErrorIs(s, ours.Err(), fault.ErrInjected)
		ours, theirs = s.connect("db")
		s.takes(0, ours, theirs)
		assert.Equal(s, fault.Stats{Cuts: 1}, s.faults.Stats())
	})
}

func TestAScheduleStartsRepeatsAndEnds(t *testing.T) {
	play(t, 1, patient, func(s *scene) {
		ours, theirs := s.connect("db")
		s.add(fault.Rule{Kind: fault.Partition, Start: 2 * time.Second, Duration: 3 * time.Second, Every: 10 * time.Second, Times: 2})
		began := time.Now()
		for _, step := range [][2]time.Duration{{1, 0}, {2, 3}, {6, 0}, {13, 2}, {22, 0}} {
			time.Sleep(time.Until(began.Add(step[0] * time.Second)))
			s.takes(step[1]*time.Second, ours, theirs)
		}
	})
}

func TestSetKeepsTheScheduleOfARuleThatStays(t *testing.T) {
	play(t, 1, patient, func(s *scene) {
		ours, theirs := s.connect("db")
		stall := fault.Rule{Kind: fault.Stall, Duration: 5 * time.Second}
		require.NoError(s, s.faults.Set(stall))
		time.Sleep(3 * time.Second)
		require.NoError(s, s.faults.Set(fault.Rule{Kind: fault.Refuse}, stall))
		require.ErrorContains(s, s.faults.Set(fault.Rule{Kind: fault.Cut}, fault.Rule{}), "rule 2: unknown kind")
		s.takes(2*time.Second, ours, theirs)
	})
}

func TestRepeatedCutsHealUnderReconnect(t *testing.T) {
	play(t, 1, healing, func(s *scene) {
		ours, theirs := s.connect("db")
		s.add(fault.Rule{Kind: fault.Cut, Start: time.Second, Every: 10 * time.Second, Times: 4})
		time.Sleep(2 * time.Minute)
		s.takes(0, ours, theirs)
		assert.EqualValues(s, 4, s.faults.Stats().Cuts)
		assert.Equal(s, 4, ours.Reconnects())
	})
}

func TestAPartitionHoldsUpRedials(t *testing.T) {
	play(t, 1, healing, func(s *scene) {
		ours, theirs := s.connect("db")
		s.add(fault.Rule{Kind: fault.Partition, Direction: fault.In, Duration: 25 * time.Second}, fault.Rule{Kind: fault.Cut})
		assert.GreaterOrEqual(s, s.travel(ours, theirs, 8), 25*time.Second)
		assert.NotZero(s, s.faults.Stats().HeldHandshakes)
	})
}

func TestAPartitionThatLastsFailsADial(t *testing.T) {
	play(t, 1, plain, func(s *scene) {
		s.add(fault.Rule{Kind: fault.Partition, Peer: "db"})
		_, err := s.app.Dial(s.Context(), s.listen("db").Addr())
		require.Error(s, err)
		s.connect("web")
		assert.Equal(s, fault.Stats{HeldHandshakes: 1}, s.faults.Stats())
	})
}

func TestRefuseFailsAHandshakeAndDeclinePassesOverAPlugin(t *testing.T) {
	faults, network := fault.New(1), memory.New()
	var nodes [2]*spindle.Node
	for i, p := range []plugins.Plugin{network, faults.Wrap(network)} {
		var err error
		nodes[i], err = spindle.Open(spindle.Config{Instances: []plugins.Plugin{p}, LogLevel: "off", IgnoreEnv: true})
		require.NoError(t, err)
		defer func() { _ = nodes[i].Close() }()
	}
	listener, err := nodes[0].Listen("127.0.0.1:0")
	require.NoError(t, err)

	require.NoError(t, faults.Set(fault.Rule{Kind: fault.Refuse, Times: 2}))
	for range 2 {
		_, err = nodes[1].Dial(t.Context(), listener.Addr())
		require.Error(t, err)
	}
	conn, _ := connect(t, nodes[1], listener)
	assert.Equal(t, "memory", conn.Plugin())

	require.NoError(t, faults.Set(fault.Rule{Kind: fault.Decline}))
	conn, _ = connect(t, nodes[1], listener)
	assert.NotEqual(t, "memory", conn.Plugin())
	assert.Contains(t, conn.PassedOver()[0].Reason, "injected fault")
	assert.Equal(t, fault.Stats{Refused: 2, Declined: 1}, faults.Stats())
}

func TestAGarbledFrameEndsItsConnection(t *testing.T) {
	play(t, 1, healing, func(s *scene) {
		ours, theirs := s.connect("db")
		s.add(fault.Rule{Kind: fault.Garble, Direction: fault.Out, Times: 1})
		require.NoError(s, ours.Send(s.Context(), 1, nil))
		_, err := theirs.RecvMessage(s.Context(), spindle.AnyTag)
		require.ErrorIs(s, err, spindle.ErrPeerLost)
		assert.Equal(s, fault.Stats{Garbled: 1}, s.faults.Stats())
	})
}

func TestTheSeedDecidesWhichBitsFlip(t *testing.T) {
	damage := func(seed uint64, bystander bool) (received []byte) {
		play(t, seed, patient, func(s *scene) {
			s.add(fault.Rule{Kind: fault.Corrupt, Peer: "db", Probability: 0.25}, fault.Rule{Kind: fault.Delay, Jitter: time.Second})
			if bystander {
				ours, theirs := s.connect("web")
				s.travel(ours, theirs, 100)
			}
			ours, theirs := s.connect("db")
			data, flipped := []byte{0}, 0
			for range 200 {
				require.NoError(s, ours.Send(s.Context(), 1, data))
				m, err := theirs.RecvMessage(s.Context(), spindle.AnyTag)
				require.NoError(s, err)
				received, flipped = append(received, m.Data...), flipped+bits.OnesCount8(m.Data[0])
			}
			assert.Zero(s, data[0], "the sender's buffer")
			assert.EqualValues(s, flipped, s.faults.Stats().Corrupted)
			assert.InDelta(s, 50, flipped, 25)
		})
		return received
	}
	first := damage(7, false)
	assert.Equal(t, first, damage(7, true))
	assert.NotEqual(t, first, damage(8, false))
}

func TestTheSeedDecidesWhichPeriodsStrike(t *testing.T) {
	pattern := func(seed uint64) (struck []bool) {
		play(t, seed, patient, func(s *scene) {
			ours, theirs := s.connect("db")
			s.add(fault.Rule{Kind: fault.Stall, Duration: time.Second, Every: 2 * time.Second, Probability: 0.5})
			for range 40 {
				took := s.travel(ours, theirs, 8)
				struck = append(struck, took > time.Second/2)
				time.Sleep(2*time.Second - took)
			}
		})
		return struck
	}
	first := pattern(1)
	assert.Subset(t, first, []bool{true, false})
	assert.Equal(t, first, pattern(1))
	assert.NotEqual(t, first, pattern(2))
}

func TestTheWrapperHasTheAbilitiesOfWhatItWraps(t *testing.T) {
	for _, p := range []plugins.Plugin{memory.New(), tcp.Plugin()} {
		wrapped := fault.New(1).Wrap(p)
		assert.Equal(t, p.Info(), wrapped.Info())
		abilities := func(p plugins.Plugin) (network, returner bool) {
			a, b := plugintest.Pair(t, p, plugintest.Options{})
			_, network = p.(plugins.Network)
			_, returner = a.(plugins.SocketReturner)
			assert.NoError(t, a.Close())
			assert.NoError(t, b.Close())
			return network, returner
		}
		assert.Equal(t, fmt.Sprint(abilities(p)), fmt.Sprint(abilities(wrapped)))
	}
}

// exchange sends messages of all sizes both ways at once, and checks each.
func exchange(t *testing.T, ours, theirs *spindle.Conn) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	message := func(i int) []byte { return noise[i:][:(len(noise)-100)>>(i%20)] }
	var sends []*spindle.Request
	for i := range 60 {
		sends = append(sends, ours.PostSend(1, message(i)), theirs.PostSend(1, message(i)))
	}
	for i := range 60 {
		for _, c := range []*spindle.Conn{ours, theirs} {
			m, err := c.RecvMessage(ctx, spindle.AnyTag)
			require.NoError(t, err)
			require.True(t, string(message(i)) == string(m.Data), "message %d", i)
		}
		if i == 30 {
			require.NoError(t, ours.Suspend(ctx))
			require.NoError(t, theirs.Resume(ctx))
		}
	}
	require.NoError(t, spindle.WaitAll(ctx, sends...))
	require.NoError(t, ours.Close())
}

func TestFaultsThatOnlyHoldBackLoseNothing(t *testing.T) {
	const ms = time.Millisecond
	storm := func(t *testing.T, p plugins.Plugin, addr string) {
		faults := fault.New(1)
		listener, err := open(t, plain, p).Listen(addr)
		require.NoError(t, err)
		ours, theirs := connect(t, open(t, plain, faults.Wrap(p)), listener)
		require.NoError(t, faults.Set(
			fault.Rule{Kind: fault.Delay, Jitter: 2 * ms, Duration: 4 * ms, Every: 17 * ms},
			fault.Rule{Kind: fault.Bandwidth, Rate: 100 << 20, Duration: 5 * ms, Every: 19 * ms},
			fault.Rule{Kind: fault.Stall, Direction: fault.In, Duration: 3 * ms, Every: 11 * ms},
			fault.Rule{Kind: fault.Stall, Direction: fault.Out, Duration: 2 * ms, Every: 13 * ms},
			fault.Rule{Kind: fault.Partition, Duration: 4 * ms, Every: 23 * ms, Probability: 0.7},
		))
		exchange(t, ours, theirs)
		assert.NotZero(t, faults.Stats().Stalls)
	}
	t.Run("memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { storm(t, memory.New(memory.Capacity(1)), "memory://db") })
	})
	t.Run("tcp", func(t *testing.T) { storm(t, tcp.Plugin(), "127.0.0.1:0") })
	t.Run("shm", func(t *testing.T) {
		requireUsable(t, shm.Plugin())
		storm(t, shm.Plugin(), "127.0.0.1:0")
	})
}

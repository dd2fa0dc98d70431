package datagram_test

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/datagram"
	"github.com/spindle-go/spindle/verbs/internal/datagram/datagramtest"
)

// These tests run on a fake clock, which moves only when every goroutine sleeps.
// So time that passes is time spent waiting for a timer.

type (
	end    = datagramtest.End
	script = datagramtest.Script
)

var (
	short   = script{Frames: 1, Size: 100}
	endless = script{Frames: math.MaxInt, Size: 20000}
)

func pair(t *testing.T, f *fabric) (a, b *end) {
	x, y := datagramtest.Open(t, f), datagramtest.Open(t, f)
	a, b = datagramtest.MustConnect(t, x, y)
	time.Sleep(time.Second)
	return a, b
}

// scene runs a test on two connected links.
func scene(t *testing.T, play func(t *testing.T, f *fabric, a, b *end)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		a, b := pair(t, f)
		play(t, f, a, b)
	})
}

func (f *fabric) total(count func(*port) *atomic.Int64) (sum int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.ports {
		sum += count(p).Load()
	}
	return sum
}

func sent(p *port) *atomic.Int64  { return &p.sent }
func calls(p *port) *atomic.Int64 { return &p.calls }

// dropData loses those transmissions of data, counted from 1, that are listed, and
// returns the count.
func (f *fabric) dropData(which ...int64) *atomic.Int64 {
	seen := new(atomic.Int64)
	f.setFilter(func(_ *port, b []byte) bool {
		return !datagram.CarriesData(b) || !slices.Contains(which, seen.Add(1))
	})
	return seen
}

func TestFramesArriveOnceAndInOrderInAnyWeather(t *testing.T) {
	for i, w := range []*datagramtest.Weather{
		{Loss: 0.3}, {Repeat: 0.5}, {Delay: 0.5}, {Loss: 0.1, Repeat: 0.1, Delay: 0.1},
	} {
		for _, mtu := range []int{datagram.MinMTU, 1024, datagram.MaxMTU} {
			t.Run(fmt.Sprintf("loss %v repeat %v delay %v mtu %d", w.Loss, w.Repeat, w.Delay, mtu), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := newFabric()
					w.Seed = uint64(i)
					f.limits.MTU, f.weather = mtu, w
					a, b := pair(t, f)
					datagramtest.Echo(t, script{Frames: 500, Size: 300}, [2]*end{a, b})
					datagramtest.Echo(t, script{Frames: 6, Size: plugins.MaxFrame}, [2]*end{a, b})
					require.Positive(t, w.Faults.Load())
				})
			})
		}
	}
}

func TestALostFrameIsRepeatedWithoutAnotherCall(t *testing.T) {
	scene(t, func(t *testing.T, f *fabric, a, b *end) {
		f.dropData(1, 2, 3)
		require.NoError(t, a.Play(short))
		require.NoError(t, b.Expect(short))
	})
}

func TestOnlyWhatWasLostIsRepeatedAndNoTimeoutIsAwaited(t *testing.T) {
	scene(t, func(t *testing.T, f *fabric, a, b *end) {
		const packets = 60
		data := f.dropData(2, 20, 21)
		begun := time.Now()
		require.Equal(t, plugins.Sent, a.Send(plugins.Header{}, make([]byte, packets*4050)))
		_, err := b.Next()
		require.NoError(t, err)
		require.Less(t, time.Since(begun), 3*time.Millisecond, "that is the shortest timeout")
		time.Sleep(time.Minute)
		require.EqualValues(t, packets+3, data.Load())
	})
}

func TestRepeatsBackOffAndOutlastAnOutage(t *testing.T) {
	scene(t, func(t *testing.T, f *fabric, a, b *end) {
		f.cut()
		before := f.total(sent)
		taken := a.Offer(endless)
		time.Sleep(time.Minute)
		require.InDelta(t, 90, f.total(sent)-before, 20, "a first flight, and then about one datagram a second")
		f.mend()
		require.NoError(t, b.Expect(taken))
	})
}

func TestAcknowledgementsRideOnAnswers(t *testing.T) {
	scene(t, func(t *testing.T, f *fabric, a, b *end) {
		const trips = 100
		before := f.total(sent)
		for range trips {
			datagramtest.Echo(t, short, [2]*end{a, b})
		}
		time.Sleep(time.Second)
		require.EqualValues(t, 2*trips+1, f.total(sent)-before)
	})
}

func TestAnIdleLinkLeavesThePortAlone(t *testing.T) {
	scene(t, func(t *testing.T, f *fabric, a, b *end) {
		datagramtest.Echo(t, script{Frames: 100, Size: 50000}, [2]*end{a, b})
		time.Sleep(time.Second)
		before := f.total(calls) + f.total(sent)
		for range 1000 {
			frame, err := a.Recv()
			require.NoError(t, err)
			require.Nil(t, frame)
		}
		require.True(t, b.Arm(false))
		time.Sleep(time.Hour)
		require.Equal(t, before, f.total(calls)+f.total(sent), "every timer that fires asks the port")
	})
}

func TestAPolledLinkFindsItsDatagramsItself(t *testing.T) {
	scene(t, func(t *testing.T, f *fabric, a, b *end) {
		f.deaf.Store(true)
		for range 100 {
			require.NoError(t, a.Play(short))
			frame, err := b.Recv()
			require.NoError(t, err)
			require.NotNil(t, frame)
			a, b = b, a
		}
	})
}

func TestALinkThatIsNotReadHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		x, y := datagramtest.Open(t, f), datagramtest.Open(t, f)
		a, unread := datagramtest.MustConnect(t, x, y)
		c, d := datagramtest.MustConnect(t, x, y)
		taken := a.Offer(endless)
		datagramtest.Echo(t, script{Frames: 300, Size: 20000}, [2]*end{c, d})
		require.NoError(t, unread.Expect(taken))
	})
}

func TestASenderLearnsOfRoomThoughTheWordIsLost(t *testing.T) {
	scene(t, func(t *testing.T, f *fabric, a, b *end) {
		big := make([]byte, plugins.MaxFrame)
		require.Equal(t, plugins.Sent, a.Send(plugins.Header{}, big))
		require.Equal(t, plugins.Full, a.Send(plugins.Header{}, big))
		time.Sleep(time.Minute)
		f.cut()
		_, err := b.Next()
		require.NoError(t, err)
		f.mend()
		require.NoError(t, a.Sleep(true))
		require.Equal(t, plugins.Sent, a.Send(plugins.Header{}, big))
	})
}

func TestAPortWithLittleRoomToSendServesEveryLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		f.burst = 3
		x, y := datagramtest.Open(t, f), datagramtest.Open(t, f)
		pairs := make([][2]*end, 10)
		for i := range pairs {
			pairs[i][0], pairs[i][1] = datagramtest.MustConnect(t, x, y)
		}
		datagramtest.Echo(t, script{Frames: 30, Size: 50000}, pairs...)
	})
}

func TestManySendersSettleWithinOneReceiveQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		f.limits = datagram.Limits{MTU: 256, Depth: 128}
		f.slow = 100 * time.Microsecond
		hub := datagramtest.Open(t, f)
		datagramtest.MustConnect(t, hub, hub) // makes it port 0
		pairs := make([][2]*end, 50)
		for i := range pairs {
			pairs[i][0], pairs[i][1] = datagramtest.MustConnect(t, datagramtest.Open(t, f), hub)
		}
		s := script{Frames: 20, Size: 20000}
		for _, p := range pairs {
			require.NoError(t, p[0].Play(s))
		}
		time.Sleep(time.Minute) // a link that is polled would empty the queue
		for _, p := range pairs {
			require.NoError(t, p[1].Expect(s))
		}
		overruns := f.port(0).overruns.Load()
		t.Logf("%d overruns, %d datagrams", overruns, f.total(sent))
		require.Positive(t, overruns, "the first flights alone exceed the queue")
		require.Less(t, overruns, f.total(sent)/50)
	})
}

func TestAnIdleLinkTakesLittleMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		x, y := datagramtest.Open(t, f), datagramtest.Open(t, f)
		const pairs = 500
		var heap [2]runtime.MemStats
		for i, count := range []int{1, pairs} {
			for range count {
				a, b := datagramtest.MustConnect(t, x, y)
				datagramtest.Echo(t, script{Frames: 2, Size: 50000}, [2]*end{a, b})
				a.Link.(plugins.Trimmer).Trim()
				b.Link.(plugins.Trimmer).Trim()
			}
			time.Sleep(time.Second)
			runtime.GC()
			runtime.ReadMemStats(&heap[i])
		}
		each := (int(heap[1].HeapAlloc) - int(heap[0].HeapAlloc)) / (2 * pairs)
		t.Logf("%d bytes a link, with the test's own", each)
		require.Less(t, each, 2<<10)
	})
}

func TestStrayAndStaleDatagramsReachNoLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		x, y := datagramtest.Open(t, f), datagramtest.Open(t, f)
		recorded := make(chan []byte, 1000)
		f.setFilter(func(_ *port, b []byte) bool {
			recorded <- slices.Clone(b)
			return true
		})
		a, b := datagramtest.MustConnect(t, x, y)
		datagramtest.Echo(t, script{Seed: 1, Frames: 20, Size: 5000}, [2]*end{a, b})
		require.NoError(t, a.Close())
		require.NoError(t, b.Close())
		time.Sleep(time.Minute)
		f.mend()

		// The new link has the old one's ports and sequence numbers.
		a, b = datagramtest.MustConnect(t, x, y)
		recorded <- nil
		recorded <- []byte("not one of ours, though long enough to be one")
		for len(recorded) != 0 {
			stale := <-recorded
			f.port(0).arrive(stale)
			f.port(1).arrive(stale)
			synctest.Wait()
		}
		datagramtest.Echo(t, script{Seed: 2, Frames: 20, Size: 5000}, [2]*end{a, b})
	})
}

func TestWhatWasTakenOutlivesCloseAndLossesWithoutAReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		f.weather = &datagramtest.Weather{Seed: 3, Loss: 0.2}
		x := datagramtest.Open(t, f)
		a, b := datagramtest.MustConnect(t, x, datagramtest.Open(t, f))
		taken := a.Offer(endless)
		require.NoError(t, a.Close())
		require.NoError(t, x.Close())
		require.NoError(t, b.Expect(taken))
		_, err := b.Next()
		require.ErrorIs(t, err, io.EOF)
	})
}

func TestClosingGivesUpOnASilentPeer(t *testing.T) {
	for frames, limit := range []time.Duration{time.Second / 2, 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			f := newFabric()
			x := datagramtest.Open(t, f)
			a, _ := datagramtest.MustConnect(t, x, datagramtest.Open(t, f))
			f.cut()
			require.NoError(t, a.Play(script{Frames: frames}))
			begun := time.Now()
			require.NoError(t, a.Close())
			require.NoError(t, x.Close())
			require.Less(t, time.Since(begun), limit)
		})
	}
}

func TestLinksAgreeOnTheSmallerMTU(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		x := datagramtest.Open(t, f)
		f.limits.MTU = 512
		a, b := datagramtest.MustConnect(t, x, datagramtest.Open(t, f))
		datagramtest.Echo(t, script{Frames: 20, Size: 20000}, [2]*end{a, b})
	})
}

func TestConnectDeclinesAPathThatDoesNotCarryItsDatagrams(t *testing.T) {
	for name, filter := range map[string]func(*port, []byte) bool{
		"one way":     func(from *port, _ []byte) bool { return from.index == 0 },
		"smaller MTU": func(_ *port, b []byte) bool { return len(b) <= 1024 },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFabric()
				f.setFilter(filter)
				a, b, err := datagramtest.Connect(t, datagramtest.Open(t, f), datagramtest.Open(t, f))
				require.ErrorContains(t, err, "did not answer datagrams of 4096 bytes within 3s")
				require.Nil(t, a)
				require.Nil(t, b)
			})
		})
	}
}

func TestAFailedPortBreaksItsLinksAndIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		x := datagramtest.Open(t, f)
		a, b := datagramtest.MustConnect(t, x, x)
		f.port(0).broken.Store(true)
		require.NoError(t, a.Play(script{Frames: 1}))
		_, err := a.Next()
		require.ErrorIs(t, err, errPortBroken)

		c, d := datagramtest.MustConnect(t, x, x)
		datagramtest.Echo(t, short, [2]*end{c, d})
		require.False(t, f.port(0).closed.Load(), "its links are still open")
		require.NoError(t, a.Close())
		require.NoError(t, b.Close())
		datagramtest.MustConnect(t, x, x)
		require.True(t, f.port(0).closed.Load())
	})
}

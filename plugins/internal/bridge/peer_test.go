package bridge

import (
	"errors"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

type countingWaker struct {
	plugins.Waker
	wakes atomic.Int32
}

func (w *countingWaker) Wake() { w.wakes.Add(1) }

// tell writes a word in the name of a link that has not been started.
func tell(t *testing.T, from *accessor, w word, argument uint64) {
	_, err := from.socket.conn.Write(le.AppendUint64([]byte{byte(w)}, argument))
	require.NoError(t, err)
}

func (l *link) await(t *testing.T, condition func() bool) {
	require.Eventually(t, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return condition()
	}, 10*time.Second, time.Millisecond)
}

func TestAWordOutOfTurnBreaksTheLink(t *testing.T) {
	for _, w := range []word{wordGot, wordLast} {
		a, b := pair(t)
		b.Start(noWaker{})
		tell(t, a, w, 0)
		<-b.socket.read
		_, err := b.Recv()
		require.ErrorContains(t, err, "out of turn")
	}
}

func TestARingForPacketsThatNeverComeLeavesTheLinkAsleep(t *testing.T) {
	a, b := pair(t)
	w := &countingWaker{}
	b.Start(w)
	require.True(t, b.Arm(false))
	tell(t, a, wordRing, math.MaxUint64)
	b.await(t, func() bool { return w.wakes.Load() == 1 })
	require.True(t, b.Arm(false))
	require.Never(t, func() bool { return w.wakes.Load() != 1 }, 20*stallTime, stallTime)
}

func TestHaltNeedsNoWordFromThePeerWhereClosingRegionsWillDo(t *testing.T) {
	a, _ := pair(t)
	a.jobs.lateWrites = false
	a.Start(noWaker{})
	_, err := a.Register(make([]byte, 8), plugins.MayWrite)
	require.NoError(t, err)
	library := a.endpoint.(*fake)
	a.Halt()
	require.Empty(t, library.regions)
	require.False(t, a.socket.said, "the farewell is left to Close")
}

func TestTheTimeThatAPeerHasBeenSilentCountsAgainstIt(t *testing.T) {
	a, b := pair(t)
	a.Start(noWaker{})
	require.Equal(t, plugins.Held, a.Send(plugins.Header{}, nil))
	require.Equal(t, lingerTime, a.patience())
	require.True(t, a.Arm(false))
	a.idle.askedAt = a.idle.askedAt.Add(-lingerTime)
	require.Equal(t, leastPatience, a.patience())
	b.Start(noWaker{})
	a.await(t, func() bool { return a.patience() == lingerTime })
}

func TestAReadThatHasBegunCannotOutliveAWindow(t *testing.T) {
	a, b := pair(t)
	a.Start(noWaker{})
	b.Start(noWaker{})
	mem, local := []byte("the past"), make([]byte, 8)
	window, err := b.Register(mem, plugins.MayRead)
	require.NoError(t, err)
	window.(*region).opened = time.Now().Add(-offerTime)
	require.NoError(t, a.Post(plugins.Operation{Kind: plugins.Read, Token: window.Token(), Local: local}))
	_, err = b.Recv()
	require.NoError(t, err)

	require.NoError(t, window.Close())
	copy(mem, "a secret")
	for range quietPolls {
		_, err = b.Recv()
		require.NoError(t, err)
	}
	require.Equal(t, "the past", string(local))
}

func TestARecallDoesNotWaitForOperationsOnOtherRegions(t *testing.T) {
	a, b := pair(t)
	a.Start(noWaker{})
	b.Start(noWaker{})
	unused, err := b.Register(make([]byte, 8), plugins.MayWrite)
	require.NoError(t, err)
	// The library never answers an operation with an unknown key.
	endless := token{b.mark, 99, 8, plugins.MayRead, make([]byte, 8)}.encode()
	require.NoError(t, a.Post(plugins.Operation{Kind: plugins.Read, Token: endless, Local: make([]byte, 8)}))
	require.NoError(t, unused.Close())
	_, err = b.Recv()
	require.NoError(t, err)
}

type unclosable struct{ Endpoint }

func (e unclosable) Close() error { return errors.Join(e.Endpoint.Close(), errors.New("it is busy")) }

func TestMemoryStaysWhereTheLibraryCannotBeClosed(t *testing.T) {
	a, _ := pair(t)
	a.endpoint = unclosable{a.endpoint}
	a.Start(noWaker{})
	mem := new([64]byte)
	kept := weak.Make(mem)
	_, err := a.Register(mem[:], plugins.MayRead)
	require.NoError(t, err)
	require.ErrorContains(t, a.Close(), "it is busy")
	runtime.GC()
	require.NotNil(t, kept.Value())
}

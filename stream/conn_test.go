package stream

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"github.com/spindle-go/spindle"
)

func TestAStreamIsANetConn(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		r := newRig(t, config)
		nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
			a, err := Dial(t.Context(), r.client, r.addr)
			if err != nil {
				return nil, nil, nil, err
			}
			assert.Equal(t, config.Plugins[0], a.(*Conn).Carrier().Plugin())
			b, err := r.listener.Accept()
			return a, b, func() { a.Close(); b.Close() }, err
		})
	})
}

func TestReadsOfAnySizeLoseNothing(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		a, b := newRig(t, config).pair(t)
		want := pattern(3 << 20)
		wrote := inBackground(func() error {
			_, err := a.Write(want)
			return errors.Join(err, a.Close())
		})
		sizes := []int{1, 0, 7, b.chunk - 1, b.chunk, 3, b.chunk + 1, 1 << 20}
		var got []byte
		buf := make([]byte, 1<<20)
		for i := 0; ; i++ {
			n, err := b.Read(buf[:sizes[i%len(sizes)]])
			if got = append(got, buf[:n]...); err != nil {
				require.Same(t, io.EOF, err)
				break
			}
		}
		require.NoError(t, <-wrote)
		assert.True(t, bytes.Equal(want, got), "the bytes differ")
	})
}

func TestCloseWriteEndsOneDirection(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		a, b := newRig(t, config).pair(t)
		write(t, a, []byte("question"))
		require.NoError(t, a.CloseWrite())
		require.NoError(t, a.CloseWrite())
		_, err := a.Write([]byte("more"))
		require.ErrorIs(t, err, syscall.EPIPE)
		require.NoError(t, iotest.TestReader(b, []byte("question")))
		pass(t, b, a, "answer")
		require.NoError(t, b.Close())
		assert.Same(t, io.EOF, readErr(a))
	})
}

func TestCloseUnblocksCallsAndFailsLaterOnes(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		a, b := newRig(t, config).pair(t)
		read, wrote := blockedCalls(t, a)
		require.NoError(t, a.Close())
		_, later := a.Write(nil)
		for _, err := range []error{<-read, <-wrote, later, readErr(a), a.Close(), a.CloseWrite(), a.SetDeadline(time.Now())} {
			assert.ErrorIs(t, err, net.ErrClosed)
		}
		n, err := io.Copy(io.Discard, b)
		require.NoError(t, err)
		assert.EqualValues(t, firstWindowBytes, n)
	})
}

func TestClosingTheNodeUnblocksCalls(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		r := newRig(t, config)
		_, b := r.pair(t)
		read, wrote := blockedCalls(t, b)
		accepted := inBackground(func() error { _, err := r.listener.Accept(); return err })
		require.NoError(t, r.server.Close())
		_, listened := Listen(r.server, loopback)
		_, dialled := Dial(t.Context(), r.server, r.addr)
		for _, err := range []error{<-read, <-wrote, <-accepted, listened, dialled} {
			assert.ErrorIs(t, err, net.ErrClosed)
		}
	})
}

func TestADeadlineCanBeChangedUnderABlockedCall(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		a, b := newRig(t, config).pair(t)
		require.NoError(t, a.SetDeadline(time.Now().Add(time.Hour)))
		read, wrote := blockedCalls(t, a)
		require.NoError(t, a.SetReadDeadline(time.Now().Add(time.Millisecond)))
		require.ErrorIs(t, <-read, os.ErrDeadlineExceeded)
		assert.Empty(t, wrote)
		require.NoError(t, a.SetWriteDeadline(time.Unix(1, 0)))
		require.ErrorIs(t, <-wrote, os.ErrDeadlineExceeded)

		require.NoError(t, a.SetReadDeadline(time.Now().Add(time.Millisecond)))
		later := time.Now().Add(30 * time.Millisecond)
		require.NoError(t, a.SetReadDeadline(later))
		require.ErrorIs(t, readErr(a), os.ErrDeadlineExceeded)
		assert.False(t, time.Now().Before(later), "the earlier deadline has struck")
		pass(t, b, a, "still in step")
	})
}

func TestAWriteThatTimesOutCountsWhatItSent(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		a, b := newRig(t, config).pair(t)
		want, sent := pattern(2<<20), 0
		for range 3 {
			require.NoError(t, a.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
			n, err := a.Write(want[sent:])
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			expect(t, b, want[sent:sent+n])
			sent += n
		}
		require.NoError(t, a.Close())
		assert.Same(t, io.EOF, readErr(b))
	})
}

func TestConcurrentWritesDoNotInterleave(t *testing.T) {
	const writers, size = 8, firstWindowBytes + 1000
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		a, b := newRig(t, config).pair(t)
		var wg sync.WaitGroup
		for i := range writers {
			wg.Go(func() {
				_, err := a.Write(bytes.Repeat([]byte{byte(i)}, size))
				assert.NoError(t, err)
			})
		}
		got := make([]byte, size)
		for range writers {
			_, err := io.ReadFull(b, got)
			require.NoError(t, err)
			assert.Equal(t, size, bytes.Count(got, got[:1]))
		}
		wg.Wait()
	})
}

func TestWritingToAStreamThatThePeerClosedFails(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		r := newRig(t, config)
		a, b := r.pair(t)
		read, wrote := blockedCalls(t, a)
		require.NoError(t, b.Close())
		assert.ErrorIs(t, <-wrote, syscall.EPIPE)
		assert.Same(t, io.EOF, <-read)

		a, b = r.pair(t)
		require.NoError(t, b.Close())
		require.Same(t, io.EOF, readErr(a))
		_, err := a.Write([]byte("late"))
		assert.ErrorIs(t, err, syscall.EPIPE)
	})
}

func TestWhatWasWrittenArrivesThoughTheNodeClosesAtOnce(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		want := pattern(firstWindowBytes)
		r := newRig(t, config)
		var ours, theirs []*Conn
		for range 16 {
			a, b := r.pair(t)
			ours, theirs = append(ours, a), append(theirs, b)
		}
		for _, a := range ours {
			write(t, a, want)
			require.NoError(t, a.Close())
		}
		require.NoError(t, r.client.Close())
		for _, b := range theirs {
			expect(t, b, want)
			assert.Same(t, io.EOF, readErr(b))
		}
	})
}

func TestAConnectionThatEndsUnderAStreamIsNoEOF(t *testing.T) {
	ends := map[string]func(*spindle.Conn){
		"closed":  func(c *spindle.Conn) { _ = c.Close() },
		"aborted": (*spindle.Conn).Abort,
	}
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		for name, end := range ends {
			a, b := newRig(t, config).pair(t)
			read, wrote := blockedCalls(t, a)
			end(b.Carrier())
			for _, err := range []error{<-read, <-wrote} {
				assert.ErrorIs(t, err, spindle.ErrPeerLost, name)
				assert.NotErrorIs(t, err, io.EOF, name)
			}
		}
	})
}

func TestNothingOfAClosedStreamStays(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		r := newRig(t, config)
		keptA, keptB := r.pair(t)
		data := pattern(firstWindowBytes)
		for i := range 20 {
			a, b := r.pair(t)
			write(t, a, data)
			write(t, b, data)
			expect(t, a, data[:i*10_000])
			require.NoError(t, a.Close())
			require.NoError(t, b.Close())
		}
		for _, kept := range []*Conn{keptA, keptB} {
			eventually(t, "only the open stream is left", func() bool {
				stats := kept.Carrier().Stats()
				return streamsOf(kept.session) == 1 && stats.UnmatchedMessages+stats.QueuedSends == 0 && kept.session.growth.Load() == 0
			})
		}
	})
}

func TestAStreamTellsWhoItsPeerIs(t *testing.T) {
	a, b := newRig(t, spindle.Config{Key: "sixteen bytes or more"}).pair(t)
	assert.True(t, a.PeerIdentity().SharedKey)
	assert.True(t, b.PeerIdentity().SharedKey)
	assert.Equal(t, a.LocalAddr(), b.RemoteAddr())
	assert.Equal(t, "spindle", a.RemoteAddr().Network())
}

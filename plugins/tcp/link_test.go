package tcp

import (
	"bytes"
	"io"
	"net"
	"os"
	"os/signal"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

// idleWaker serves tests that poll.
type idleWaker struct {
	wakes int
	err   error
}

func (w *idleWaker) Wake()                 { w.wakes++ }
func (w *idleWaker) Watch(int, bool) error { return w.err }
func (w *idleWaker) WatchEach(int) error   { return nil }
func (w *idleWaker) Watching() bool        { return false }

// rawPeer returns a started link and the other end of its socket. It is a Unix
// socket, so what is written can be read at once.
func rawPeer(t testing.TB) (l *link, peer int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	require.NoError(t, prepare(fds[0]))
	require.NoError(t, prepare(fds[1]))
	l = newLink(fds[0], nil)
	l.waker = new(idleWaker)
	t.Cleanup(func() {
		assert.NoError(t, l.Close())
		assert.NoError(t, unix.Close(fds[1]))
	})
	return l, fds[1]
}

func put(t testing.TB, fd int, p []byte) {
	n, err := unix.Write(fd, p)
	require.NoError(t, err)
	require.Equal(t, len(p), n)
}

// drain returns all that can be read from fd now.
func drain(fd int) (all []byte) {
	buf := make([]byte, 64<<10)
	for {
		n, _ := unix.Read(fd, buf)
		if n <= 0 {
			return all
		}
		all = append(all, buf[:n]...)
	}
}

func encode(op uint32, bulk bool, length int, payload []byte) []byte {
	b := make([]byte, headerBytes)
	header{Header: plugins.Header{Op: op}, length: length, bulk: bulk}.put(b)
	return append(b, payload...)
}

func TestFramesHaveTheDocumentedFormat(t *testing.T) {
	l, peer := rawPeer(t)
	h := plugins.Header{Op: 0x04030201, Arg: 0x0c0b0a0908070605}
	require.Equal(t, plugins.Sent, l.Send(h, []byte("hi")))
	require.Equal(t, 3, l.SendBulk(h, []byte("abc")))
	const opArg = "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c"
	require.Equal(t, "\x02\x00\x00\x00"+opArg+"hi"+"\x03\x00\x00\x80"+opArg+"abc", string(drain(peer)))
}

func TestBadLengthIsAFinalErrorAfterTheGoodFrames(t *testing.T) {
	for want, bad := range map[string][]byte{
		"a frame of 262145 bytes":       encode(2, false, plugins.MaxFrame+1, nil),
		"a bulk frame of 4194305 bytes": encode(2, true, maxBulkBytes+1, nil),
		"a bulk frame of 0 bytes":       encode(2, true, 0, nil),
	} {
		l, peer := rawPeer(t)
		good := encode(1, false, 2, []byte("ok"))
		put(t, peer, bytes.Join([][]byte{good, bad, good}, nil))
		f, err := l.Recv()
		require.NoError(t, err)
		require.Equal(t, "ok", string(f.Data))
		for range 2 {
			require.False(t, l.Arm(false))
			_, err = l.Recv()
			require.ErrorContains(t, err, want)
		}
	}
}

func TestHangUpInMidFrameIsNotAnOrderlyEnd(t *testing.T) {
	l, peer := rawPeer(t)
	put(t, peer, encode(1, false, 10, []byte("half")))
	require.NoError(t, unix.Shutdown(peer, unix.SHUT_WR))
	f, _ := l.Recv()
	require.Nil(t, f)
	_, err := l.Recv()
	require.ErrorIs(t, err, errHungUp)
	require.NotErrorIs(t, err, io.EOF)
}

func TestFailedWriteFailsRecvWithoutASignal(t *testing.T) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGPIPE)
	l, peer := rawPeer(t)
	put(t, peer, encode(1, false, 0, nil))
	require.NoError(t, unix.Shutdown(l.fd, unix.SHUT_WR))

	l.Send(plugins.Header{}, nil)
	signal.Stop(signals) // waits for a signal that is on its way
	require.Empty(t, signals)
	require.Equal(t, 1, l.waker.(*idleWaker).wakes)
	require.Equal(t, plugins.Full, l.Send(plugins.Header{}, nil))
	require.Zero(t, l.SendBulk(plugins.Header{}, []byte{1}))
	require.False(t, l.Arm(false))

	f, err := l.Recv()
	require.NoError(t, err)
	require.EqualValues(t, 1, f.Op)
	_, err = l.Recv()
	require.ErrorIs(t, err, unix.EPIPE)
}

func TestFailedWatchFailsRecv(t *testing.T) {
	l, _ := rawPeer(t)
	l.waker = &idleWaker{err: unix.ENOSPC}
	require.False(t, l.Arm(false))
	_, err := l.Recv()
	require.ErrorIs(t, err, unix.ENOSPC)
}

func TestHeldBytesAreBoundedAndTrimGivesTheMemoryBack(t *testing.T) {
	l, peer := rawPeer(t)
	data := make([]byte, plugins.MaxFrame)
	sent := 0
	for l.Send(plugins.Header{}, data) != plugins.Full {
		sent += newHeader(plugins.Header{}, len(data), false).size() + len(data)
		require.Less(t, l.out.held.len(), holdBytes+paddedBytes+plugins.MaxFrame)
	}
	got := 0
	for range 10000 {
		l.Flush()
		if got += len(drain(peer)); got == sent {
			break
		}
	}
	require.Equal(t, sent, got)
	require.False(t, l.Arm(true), "the refused Send can now go on")
	require.True(t, l.Arm(true), "which Arm says once")

	put(t, peer, encode(1, false, 2*idleBytes, data[:2*idleBytes]))
	f, err := l.Recv()
	require.NoError(t, err)
	require.Len(t, f.Data, 2*idleBytes)

	l.Trim()
	require.Empty(t, l.out.held.mem)
	require.Same(t, &l.in.home[0], &l.in.buf.mem[0])
	require.Less(t, int(reflect.TypeFor[link]().Size()), 4<<10)
}

func TestFillKeepsABulkStreamOutOfTheLinksBuffer(t *testing.T) {
	l, peer := rawPeer(t)
	payload := bytes.Repeat([]byte("0123456789"), 300)
	frame := encode(7, true, len(payload), payload)
	put(t, peer, frame)
	f, err := l.Recv()
	require.NoError(t, err)
	dst := make([]byte, 5*len(payload))
	n := copy(dst, f.Data)
	for range 4 {
		put(t, peer, frame)
		for filled := 1; filled > 0; n += filled {
			filled = l.Fill(dst[n:])
			require.LessOrEqual(t, l.in.buf.len(), tailBytes)
		}
		// Recv takes over whenever Fill has run dry between two frames.
		if f, err = l.Recv(); f != nil {
			require.LessOrEqual(t, len(f.Data), tailBytes)
			n += copy(dst[n:], f.Data)
		}
		require.NoError(t, err)
	}
	n += l.Fill(dst[n:])
	require.Equal(t, bytes.Repeat(payload, 5), dst[:n])
}

func TestDuplicateIsNotInheritedAndNeedsAStreamSocket(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	fd, err := duplicate(conn)
	require.NoError(t, err)
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	require.NoError(t, err)
	require.Equal(t, unix.FD_CLOEXEC, flags)
	require.NoError(t, unix.Close(fd))

	conn.Close()
	_, err = duplicate(conn)
	require.ErrorIs(t, err, net.ErrClosed)

	pipe, _ := net.Pipe()
	_, err = duplicate(pipe)
	require.ErrorContains(t, err, "not on a plain socket")

	datagrams, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer func() { assert.NoError(t, datagrams.Close()) }()
	_, err = duplicate(datagrams)
	require.ErrorContains(t, err, "not a stream socket")
}

package spindle_test

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/memory"
)

// ctlSocketPath is shorter than t.TempDir, whose name may not fit a socket's.
func ctlSocketPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "spindle")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir + "/s"
}

func ctlRawDial(t *testing.T, l *spindle.Listener) *net.TCPConn {
	t.Helper()
	sock, err := net.Dial("tcp", l.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { sock.Close() })
	require.NoError(t, sock.SetDeadline(time.Now().Add(ctlPatience)))
	return sock.(*net.TCPConn)
}

func ctlAwaitHangUp(t *testing.T, sock net.Conn) {
	t.Helper()
	_, err := io.ReadAll(sock)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestAListenersAddressCanBeDialled(t *testing.T) {
	addrs := map[string]string{
		"IPv4": "127.0.0.1:0", "IPv6": "[::1]:0", "name": "localhost:0", "path": "unix:" + ctlSocketPath(t),
	}
	if runtime.GOOS == "linux" {
		addrs["abstract"] = "unix:@spindle-test-" + rand.Text()
	}
	for name, addr := range addrs {
		t.Run(name, func(t *testing.T) {
			if name == "IPv6" {
				probe, err := net.Listen("tcp", addr)
				if err != nil {
					t.Skipf("this host has no IPv6 loopback: %v", err)
				}
				probe.Close()
			}
			ctlOnEachPlugin(t, func(t *testing.T, config spindle.Config) {
				config.Name = "server"
				l, err := ctlOpen(t, config).Listen(addr)
				require.NoError(t, err)
				config.Name = "client"
				a, b := ctlConnect(t, ctlOpen(t, config), l)
				ctlWorks(t, a, b)
				assert.Equal(t, []string{config.Plugins[0], "server", l.Addr()}, []string{a.Plugin(), a.PeerName(), a.RemoteAddr()})
				assert.Equal(t, []string{config.Plugins[0], "client", l.Addr()}, []string{b.Plugin(), b.PeerName(), b.LocalAddr()})
				assert.Equal(t, a.LocalAddr(), b.RemoteAddr())
			})
		})
	}
}

func TestListeningBeyondLoopbackNeedsInsecure(t *testing.T) {
	node := ctlOpen(t, spindle.Config{})
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		_, err := node.Listen(addr)
		assert.ErrorIs(t, err, spindle.ErrUnauthorized, addr)
		assert.ErrorContains(t, err, "Config.Insecure", addr)
	}
}

func TestASocketFileIsNeverStolenAndIsRemovedOnClose(t *testing.T) {
	node, path := ctlOpen(t, spindle.Config{}), ctlSocketPath(t)
	l, err := node.Listen("unix:" + path)
	require.NoError(t, err)
	_, err = node.Listen("unix:" + path)
	require.ErrorIs(t, err, unix.EADDRINUSE)
	ctlConnect(t, node, l)
	require.NoError(t, l.Close())
	assert.NoFileExists(t, path)
}

func TestDialsToAPausedListenerWaitAndThenSucceed(t *testing.T) {
	ctlNoLeaks(t)
	for _, addr := range []string{"127.0.0.1:0", "unix:" + ctlSocketPath(t)} {
		log, logger := newCtlLog()
		server := ctlOpen(t, spindle.Config{Logger: logger})
		client := ctlOpen(t, spindle.Config{HandshakeTimeout: ctlPatience})
		l, err := server.Listen(addr)
		require.NoError(t, err)
		a, b := ctlConnect(t, client, l)
		require.NoError(t, l.Resume())
		require.NoError(t, l.Pause())
		require.NoError(t, l.Pause())

		ctx, results := ctlContext(t), make(chan error, 5)
		for range cap(results) {
			go func() {
				_, err := client.Dial(ctx, l.Addr())
				results <- err
			}()
		}
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		_, err = client.Dial(brief, l.Addr())
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = client.Listen(l.Addr())
		require.ErrorIs(t, err, unix.EADDRINUSE)
		ctlWorks(t, a, b)
		require.Empty(t, results)

		require.NoError(t, l.Resume())
		for range cap(results) {
			require.NoError(t, ctlAwait(t, results))
			accepted, err := l.Accept(ctx)
			require.NoError(t, err)
			require.NoError(t, accepted.Flush(ctx))
		}
		require.NoError(t, server.Close())
		assert.LessOrEqual(t, len(log), 1, "only the dial that gave up may be logged")
	}
}

func TestAListenerOnAPluginsPlacePausesToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := spindle.Config{Instances: []plugins.Plugin{memory.New()}, Plugins: []string{"memory"}, Advertise: "gate"}
		server, client := ctlOpen(t, config), ctlOpen(t, config)
		l, err := server.Listen("memory://here")
		require.NoError(t, err)
		assert.Equal(t, "memory://here", l.Addr())
		require.NoError(t, l.Pause())
		const pause = 5 * time.Second
		start := time.Now()
		time.AfterFunc(pause, func() { assert.NoError(t, l.Resume()) })
		a, b := ctlConnect(t, client, l)
		assert.GreaterOrEqual(t, time.Since(start), pause)
		ctlWorks(t, a, b)

		for _, addr := range []string{"memory://here", "tcp://here", "unknown://here"} {
			_, err = server.Listen(addr)
			assert.ErrorContains(t, err, "spindle: listen "+addr)
		}
	})
}

func TestClosingAPausedListenerEndsTheDialsThatWait(t *testing.T) {
	ctlNoLeaks(t)
	l := ctlListen(t, ctlOpen(t, spindle.Config{}))
	require.NoError(t, l.Pause())
	first, second := ctlRawDial(t, l), ctlRawDial(t, l)
	require.NoError(t, l.Close())
	ctlAwaitHangUp(t, first)
	ctlAwaitHangUp(t, second)
	assert.ErrorIs(t, l.Pause(), spindle.ErrClosed)
	assert.ErrorIs(t, l.Resume(), spindle.ErrClosed)
}

func TestAcceptGivesTheOldestThatIsOpenOrUnread(t *testing.T) {
	server, client := ctlOpen(t, spindle.Config{}), ctlOpen(t, spindle.Config{})
	l, ctx := ctlListen(t, server), ctlContext(t)
	events := ctlEvents(server)
	var conns [20]*spindle.Conn
	for i := range conns {
		var err error
		conns[i], err = client.Dial(ctx, l.Addr())
		require.NoError(t, err)
	}
	// The first ends empty, the second is drained by the node, the third is unread.
	require.NoError(t, conns[1].Send(ctx, 1, nil))
	require.NoError(t, conns[2].Send(ctx, 2, nil))
	for _, c := range conns[:3] {
		require.NoError(t, c.Close())
	}
	for range len(conns) + 3 {
		ctlAwait(t, events)
	}
	_, err := server.Recv(ctx, spindle.Match{Tag: 1}, nil)
	require.NoError(t, err)

	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, err = l.Accept(ended)
	require.ErrorIs(t, err, context.Canceled)
	for _, c := range conns[2:] {
		accepted, err := l.Accept(ctx)
		require.NoError(t, err)
		require.Equal(t, c.LocalAddr(), accepted.RemoteAddr())
	}
}

func TestClosingAListenerSparesItsConnectionsAndEndsItsHandshakes(t *testing.T) {
	server, client := ctlOpen(t, spindle.Config{HandshakeTimeout: time.Hour}), ctlOpen(t, spindle.Config{})
	for range 20 {
		l, ctx := ctlListen(t, server), ctlContext(t)
		stranger := ctlRawDial(t, l)
		conn, err := client.Dial(ctx, l.Addr())
		require.NoError(t, err)
		require.NoError(t, l.Close())

		require.NoError(t, conn.Send(ctx, 1, nil))
		status, err := server.Recv(ctx, spindle.AnyTag, nil)
		require.NoError(t, err)
		ctlWorks(t, conn, status.Conn)
		ctlAwaitHangUp(t, stranger)
		_, err = l.Accept(ctx)
		require.ErrorIs(t, err, spindle.ErrClosed)
	}
}

func TestMaxConnsIsExplainedToTheDiallerAndFreedByAClose(t *testing.T) {
	limited, free := ctlOpen(t, spindle.Config{MaxConns: 1}), ctlOpen(t, spindle.Config{})
	l := ctlListen(t, limited)
	_, accepted := ctlConnect(t, free, l)
	_, err := free.Dial(ctlContext(t), l.Addr())
	assert.ErrorContains(t, err, "the peer refused")
	assert.ErrorContains(t, err, "SPINDLE_MAX_CONNS")
	_, err = limited.Dial(ctlContext(t), ctlListen(t, free).Addr())
	assert.ErrorContains(t, err, "limit of 1 connections")

	require.NoError(t, accepted.Close())
	a, b := ctlConnect(t, free, l)
	ctlWorks(t, a, b)
}

func TestAProbeLogsNothingAndStrangersLogLittle(t *testing.T) {
	for input, lines := range map[string]int{"": 0, "GET / HTTP/1.0\r\n\r\n": 3} {
		log, logger := newCtlLog()
		node := ctlOpen(t, spindle.Config{Logger: logger})
		l := ctlListen(t, node)
		for range 20 {
			sock := ctlRawDial(t, l)
			_, err := sock.Write([]byte(input))
			require.NoError(t, err)
			if input == "" {
				require.NoError(t, sock.CloseWrite())
			}
			ctlAwaitHangUp(t, sock)
		}
		require.NoError(t, node.Close())
		require.Len(t, log, lines)
		for range lines {
			assert.Contains(t, <-log, "not a Spindle node")
		}
	}
}

func TestASilentDiallerIsDroppedAtTheDeadline(t *testing.T) {
	log, logger := newCtlLog()
	l := ctlListen(t, ctlOpen(t, spindle.Config{Logger: logger, HandshakeTimeout: 20 * time.Millisecond}))
	ctlAwaitHangUp(t, ctlRawDial(t, l))
	assert.Contains(t, ctlAwait(t, log), "SPINDLE_HANDSHAKE_TIMEOUT")
}

func TestSilentDiallersCannotCrowdOutARealOne(t *testing.T) {
	const maxPending = 512
	node := ctlOpen(t, spindle.Config{HandshakeTimeout: time.Hour})
	l := ctlListen(t, node)
	oldest := ctlRawDial(t, l)
	for range maxPending - 1 {
		ctlRawDial(t, l)
	}
	a, b := ctlConnect(t, node, l)
	ctlWorks(t, a, b)
	ctlAwaitHangUp(t, oldest)
}

func TestAListenerSurvivesRunningOutOfDescriptors(t *testing.T) {
	log, logger := newCtlLog()
	node := ctlOpen(t, spindle.Config{Logger: logger, Plugins: []string{"tcp"}})
	l := ctlListen(t, node)
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	defer unix.Close(fd) //nolint:errcheck // nothing was written
	require.NoError(t, unix.SetNonblock(fd, true))

	func() {
		var limit unix.Rlimit
		require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}))
		defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
		addr := netip.MustParseAddrPort(l.Addr())
		if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}); err != nil {
			require.ErrorIs(t, err, unix.EINPROGRESS)
		}
		assert.Contains(t, strings.ToLower(ctlAwait(t, log)), "too many open files")
	}()
	a, b := ctlConnect(t, node, l)
	ctlWorks(t, a, b)
}

package stream

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/testkit"
)

func TestStreamsToOneAddressShareAConnectionUntilItIsUnused(t *testing.T) {
	r := newRig(t, spindle.Config{})
	conns := make([]net.Conn, 16)
	var wg sync.WaitGroup
	for i := range conns {
		wg.Go(func() {
			var err error
			conns[i], err = Dial(t.Context(), r.client, r.addr)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	carrier := conns[0].(*Conn).Carrier()
	for _, c := range conns {
		assert.Same(t, carrier, c.(*Conn).Carrier())
		write(t, c, []byte("bye"))
		require.NoError(t, c.Close())
	}
	eventually(t, "the connection is closed", func() bool { return carrier.Err() != nil })
	for range conns {
		got, err := io.ReadAll(accept(t, r.listener))
		require.NoError(t, err)
		assert.Equal(t, "bye", string(got))
	}
	a, b := r.pair(t)
	pass(t, a, b, "anew")
}

func startServer(t *testing.T, addr string) (kill func(), bound string) {
	t.Helper()
	c := testkit.StartChild(t, serverVariable+"="+addr)
	return c.Kill, c.Addr
}

// socketAddr is an address that no other program takes while it is free.
func socketAddr(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "stream") // shorter than t.TempDir, as a socket's path must be
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return "unix:" + dir + "/socket"
}

func TestAKilledServerIsAnErrorAndItsSuccessorIsDialledAnew(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		client := open(t, config)
		kill, addr := startServer(t, socketAddr(t))
		old := dial(t, client, addr)
		pass(t, old, old, "first")
		kill()
		startServer(t, addr)
		fresh := dial(t, client, addr)
		pass(t, fresh, fresh, "second")
		err := readErr(old)
		assert.ErrorIs(t, err, spindle.ErrPeerLost)
		assert.NotErrorIs(t, err, io.EOF)
	})
}

func TestEachListenerGetsOnlyItsOwnStreams(t *testing.T) {
	server, client := open(t, spindle.Config{}), open(t, spindle.Config{})
	plain, err := server.Listen(loopback)
	require.NoError(t, err)
	rest, first, second := listen(t, server, ""), listen(t, server, loopback), listen(t, server, loopback)
	_, err = Listen(server, "")
	require.ErrorContains(t, err, "already")
	listeners := map[string]net.Listener{plain.Addr(): rest, first.Addr().String(): first, second.Addr().String(): second}
	for addr := range listeners {
		write(t, dial(t, client, addr), []byte(addr))
	}
	for addr, l := range listeners {
		expect(t, accept(t, l), []byte(addr))
	}

	require.NoError(t, first.Close())
	_, err = Dial(t.Context(), client, first.Addr().String())
	assert.Error(t, err, "a closed listener's streams go to no other")
	require.NoError(t, rest.Close())
	_, err = Dial(t.Context(), client, plain.Addr())
	assert.ErrorIs(t, err, ErrNoListener)
}

func TestClosingAListenerRefusesOnlyTheUnaccepted(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		server, client, addr := open(t, config), open(t, config), socketAddr(t)
		l := listen(t, server, addr)
		a, b := dial(t, client, addr), accept(t, l)
		waiting := dial(t, client, addr)
		write(t, waiting, []byte("never read"))
		require.NoError(t, l.Close())

		assert.ErrorIs(t, readErr(waiting), ErrNoListener)
		_, err := waiting.Write([]byte("nor this"))
		assert.Error(t, err)
		_, err = l.Accept()
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.ErrorIs(t, l.Close(), net.ErrClosed)
		eventually(t, "the refused stream is gone", func() bool { return streamsOf(b.session) == 1 })

		l = listen(t, server, addr)
		pass(t, dial(t, client, addr), accept(t, l), "to the successor")
		pass(t, a, b, "still here")
	})
}

func TestADialBeyondALimitFailsUntilThereIsRoom(t *testing.T) {
	r := newRig(t, spindle.Config{})
	first := dial(t, r.client, r.addr)
	for range maxStreams - 1 {
		dial(t, r.client, r.addr)
	}
	_, err := Dial(t.Context(), r.client, r.addr)
	require.ErrorIs(t, err, ErrLimit)
	assert.ErrorContains(t, err, "the connection has its limit")

	other := open(t, spindle.Config{})
	_, err = Dial(t.Context(), other, r.addr)
	require.ErrorIs(t, err, ErrLimit)
	assert.ErrorContains(t, err, "Accept")

	accepted := accept(t, r.listener)
	accept(t, r.listener)
	dial(t, other, r.addr)
	require.NoError(t, first.Close())
	require.NoError(t, accepted.Close())
	eventually(t, "the stream's place is free", func() bool {
		return streamsOf(first.session) < maxStreams && streamsOf(accepted.session) < maxStreams
	})
	dial(t, r.client, r.addr)
}

// connected returns two nodes and the two ends of a connection between them.
func connected(t *testing.T, config spindle.Config) (nodes [2]*spindle.Node, ends [2]*spindle.Conn) {
	t.Helper()
	nodes = [2]*spindle.Node{open(t, config), open(t, config)}
	l, err := nodes[1].Listen(loopback)
	require.NoError(t, err)
	ends[0], err = nodes[0].Dial(t.Context(), l.Addr())
	require.NoError(t, err)
	ends[1], err = l.Accept(t.Context())
	require.NoError(t, err)
	return nodes, ends
}

func TestBothEndsOfAConnectionCanDialOnIt(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		nodes, ends := connected(t, config)
		wildcard := ends[1].PostRecv(spindle.AnyTag, nil)
		var dialled, accepted [2]net.Conn
		for i := range nodes {
			l := listen(t, nodes[1-i], "")
			var err error
			dialled[i], err = DialOn(t.Context(), nodes[i], ends[i])
			require.NoError(t, err)
			accepted[i] = accept(t, l)
			write(t, dialled[i], []byte{byte(i)})
		}
		for i := range nodes {
			expect(t, accepted[i], []byte{byte(i)})
			assert.Same(t, ends[i], dialled[i].(*Conn).Carrier())
			require.NoError(t, dialled[i].Close())
			require.NoError(t, accepted[i].Close())
		}
		require.NoError(t, ends[0].Send(t.Context(), 7, nil))
		status, err := wildcard.Wait(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 7, status.Tag)
	})
}

func TestANodeCanDialItself(t *testing.T) {
	node := open(t, spindle.Config{})
	l := listen(t, node, loopback)
	a, b := dial(t, node, l.Addr().String()), accept(t, l)
	pass(t, a, b, "there")
	pass(t, b, a, "and back")
}

func TestADialToANodeWithoutStreamsSaysSoAndLeavesTheConnectionOpen(t *testing.T) {
	nodes, ends := connected(t, spindle.Config{})
	_, err := DialOn(t.Context(), nodes[0], ends[0])
	require.ErrorIs(t, err, ErrNoListener)
	assert.ErrorContains(t, err, "stream.Listen")
	assert.NoError(t, ends[0].Err())
}

func TestADialThatGaveUpLeavesNothingBehind(t *testing.T) {
	for name, addr := range map[string]string{"accepted late": "", "refused late": loopback} {
		t.Run(name, func(t *testing.T) {
			nodes, ends := connected(t, spindle.Config{})
			s, err := sessionOn(nodes[0], ends[0])
			require.NoError(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			dialled := inBackground(func() error { _, err := DialOn(ctx, nodes[0], ends[0]); return err })
			eventually(t, "the request has arrived", func() bool { return ends[1].Stats().UnmatchedMessages == 1 })
			cancel()
			require.ErrorIs(t, <-dialled, context.Canceled)

			listen(t, nodes[1], addr)
			eventually(t, "the stream is gone", func() bool { return streamsOf(s) == 0 })
			assert.Zero(t, ends[0].Stats().UnmatchedMessages)
		})
	}
}

func TestBadArgumentsAreErrors(t *testing.T) {
	nodes, ends := connected(t, spindle.Config{})
	_, err := DialOn(t.Context(), nodes[0], ends[1])
	assert.ErrorContains(t, err, "another node")
	_, err = DialOn(t.Context(), nodes[0], nil)
	assert.ErrorContains(t, err, "connection is nil")
	_, err = Listen(nil, loopback)
	assert.ErrorContains(t, err, "node is nil")
	_, err = Listen(nodes[0], "no port")
	assert.ErrorContains(t, err, "no port")
	_, err = Dial(t.Context(), nodes[0], socketAddr(t))
	assert.ErrorIs(t, err, syscall.ENOENT)
	ctx, cancel := context.WithDeadline(t.Context(), time.Unix(1, 0))
	defer cancel()
	_, err = DialOn(ctx, nodes[0], ends[0])
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

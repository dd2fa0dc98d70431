package memory_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/memory"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	plugintest.Run(t, memory.New(), plugintest.Options{Network: "unix"})
}

func TestCapacityBoundsALink(t *testing.T) {
	a, b := plugintest.Pair(t, memory.New(memory.Capacity(100)), plugintest.Options{})
	defer func() { assert.NoError(t, a.Close()) }()
	defer func() { assert.NoError(t, b.Close()) }()
	a.Start(nil)
	b.Start(nil)
	for _, want := range []plugins.Result{plugins.Sent, plugins.Sent, plugins.Full} {
		require.Equal(t, want, a.Send(plugins.Header{}, make([]byte, 50-16)))
	}
	require.Equal(t, plugins.Sent, b.Send(plugins.Header{}, make([]byte, plugins.MaxFrame)), "an empty queue takes any frame")

	_, err := memory.New(memory.Capacity(0)).Open(plugins.Env{})
	assert.ErrorContains(t, err, "want at least 1")
}

func TestNodesWithTwoInstancesGetNoLink(t *testing.T) {
	var nodes [2]*spindle.Node
	for i := range nodes {
		var err error
		nodes[i], err = spindle.Open(spindle.Config{
			Instances: []plugins.Plugin{memory.New()}, Plugins: []string{"memory"}, LogLevel: "off", IgnoreEnv: true,
		})
		require.NoError(t, err)
		defer func() { assert.NoError(t, nodes[i].Close()) }()
	}
	listener, err := nodes[0].Listen("127.0.0.1:0")
	require.NoError(t, err)
	_, err = nodes[1].Dial(t.Context(), listener.Addr())
	assert.ErrorContains(t, err, "does not share this instance")
}

func withSockets(t *testing.T, check func(t *testing.T, a, b net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		network := memory.New()
		listener, err := network.Listen("db")
		require.NoError(t, err)
		a, err := network.Dial(t.Context(), "db")
		require.NoError(t, err)
		b, err := listener.Accept()
		require.NoError(t, err)
		require.NoError(t, listener.Close())
		assert.Equal(t, "memory://db", a.RemoteAddr().String())
		check(t, a, b)
	})
}

func TestASocketDeliversEverythingAndThenEOF(t *testing.T) {
	withSockets(t, func(t *testing.T, a, b net.Conn) {
		data := bytes.Repeat([]byte("spindle"), 100000)
		go func() {
			defer a.Close()
			_, err := a.Write(data)
			assert.NoError(t, err)
		}()
		got, err := io.ReadAll(b)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(data, got))
		_, err = b.Write(data)
		assert.ErrorIs(t, err, unix.EPIPE)
	})
}

func TestDeadlinesAndCloseEndABlockedCall(t *testing.T) {
	withSockets(t, func(t *testing.T, a, _ net.Conn) {
		began := time.Now()
		require.NoError(t, a.SetWriteDeadline(began.Add(time.Second)))
		n, err := a.Write(make([]byte, 1<<20))
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, 64<<10, n)

		time.AfterFunc(time.Second, func() { assert.NoError(t, a.SetReadDeadline(began.Add(5*time.Second))) })
		_, err = a.Read(make([]byte, 1))
		assert.True(t, os.IsTimeout(err), err)
		assert.Equal(t, 5*time.Second, time.Since(began))

		require.NoError(t, a.SetDeadline(time.Time{}))
		time.AfterFunc(time.Second, func() { a.Close() })
		_, err = a.Read(make([]byte, 1))
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestAPlaceHasOneListenerAndABoundedBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memory.New()
		listener, err := network.Listen("db")
		require.NoError(t, err)
		_, err = network.Listen("db")
		require.ErrorIs(t, err, unix.EADDRINUSE)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var waiting net.Conn
		for range 128 {
			waiting, err = network.Dial(ctx, "db")
			require.NoError(t, err)
		}
		_, err = network.Dial(ctx, "db")
		require.ErrorIs(t, err, context.DeadlineExceeded)

		require.NoError(t, listener.Close())
		_, err = waiting.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
		_, err = listener.Accept()
		assert.ErrorIs(t, err, net.ErrClosed)
		_, err = network.Dial(t.Context(), "db")
		assert.ErrorIs(t, err, unix.ECONNREFUSED)
		_, err = network.Listen("db")
		assert.NoError(t, err)
	})
}

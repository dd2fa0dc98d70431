package compat

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// The two programs of a recorded connection. They take turns, so that their frames do not
// depend on timing. Recordings are played against them, so they never change.

const (
	tagHello spindle.Tag = iota + 1
	tagLong
	tagKey
	tagOrder
	tagDone
)

// long has a padded header on a socket.
var long = bytes.Repeat([]byte("long"), 1025)

func expect(ctx context.Context, t *testing.T, conn *spindle.Conn, tag spindle.Tag, want []byte) {
	t.Helper()
	buf := make([]byte, len(want))
	_, err := conn.Recv(ctx, spindle.Match{Tag: tag}, buf)
	require.NoError(t, err)
	require.Equal(t, want, buf)
}

func playDialler(t *testing.T, addr string) {
	ctx, node := bounded(t), open(t, spindle.Config{Name: "dialler"})
	conn, err := node.DialPeer(ctx, addr, "listener")
	require.NoError(t, err)
	require.NoError(t, conn.Send(ctx, tagHello, []byte("hello")))
	require.NoError(t, conn.Flush(ctx))
	require.NoError(t, conn.SendSync(ctx, tagLong, long))
	expect(ctx, t, conn, tagLong, long)

	orders := node.Space("orders")
	require.NoError(t, orders.On(conn).Send(ctx, tagOrder, []byte("order")))
	key, err := conn.RecvMessage(ctx, spindle.Match{Tag: tagKey})
	require.NoError(t, err)
	orders.Close()

	window, err := conn.Attach(ctx, key.Data)
	require.NoError(t, err)
	require.NoError(t, window.Put(ctx, 0, words(10)))
	require.NoError(t, spindle.Accumulate(ctx, window, 0, spindle.OpSum, []uint64{5}))
	old, err := window.FetchAdd(ctx, 0, 1)
	require.NoError(t, err)
	require.EqualValues(t, 15, old)
	old, err = window.CompareSwap(ctx, 0, 16, 42)
	require.NoError(t, err)
	require.EqualValues(t, 16, old)
	got := make([]byte, 8)
	require.NoError(t, window.Get(ctx, 0, got))
	require.Equal(t, words(42), got)

	require.NoError(t, conn.Send(ctx, tagDone, []byte("done")))
	expect(ctx, t, conn, tagDone, []byte("done"))
	require.NoError(t, conn.Flush(ctx))
	require.NoError(t, conn.Close())
}

func playListener(t *testing.T, listening func(addr string)) {
	ctx, node := bounded(t), open(t, spindle.Config{Name: "listener"})
	orders := node.Space("orders")
	listener, err := node.Listen("127.0.0.1:0")
	require.NoError(t, err)
	listening(listener.Addr())
	conn, err := listener.Accept(ctx)
	require.NoError(t, err)
	require.Equal(t, "dialler", conn.PeerName())
	expect(ctx, t, conn, tagHello, []byte("hello"))
	expect(ctx, t, conn, tagLong, long)
	require.NoError(t, conn.SendSync(ctx, tagLong, long))
	expect(ctx, t, orders.On(conn), tagOrder, []byte("order"))

	window, err := node.Expose(make([]byte, 64), spindle.AccessRead|spindle.AccessWrite|spindle.AccessAtomic)
	require.NoError(t, err)
	require.NoError(t, conn.Send(ctx, tagKey, window.Key()))
	expect(ctx, t, conn, tagDone, []byte("done"))
	require.NoError(t, window.Close())
	require.Equal(t, words(42), window.Bytes()[:8])
	require.NoError(t, conn.Send(ctx, tagDone, []byte("done")))

	_, err = conn.RecvMessage(ctx, spindle.AnyTag)
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, conn.Close())
}

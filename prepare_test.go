package spindle_test

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestPrepareRunsBeforeAnyActorAndKnowsTheAddress(t *testing.T) {
	node := ctlOpen(t, spindle.Config{})
	refusal := errors.New("not now")
	_, err := node.Prepare("127.0.0.1:0", func(string) error { return refusal })
	require.ErrorIs(t, err, refusal)

	none, err := node.Prepare("", func(addr string) error {
		require.Empty(t, addr)
		return nil
	})
	require.NoError(t, err)
	require.Nil(t, none)

	l, err := node.Prepare("127.0.0.1:0", func(addr string) error {
		node.System().ProcessRegistry.Address = addr
		return nil
	})
	require.NoError(t, err)
	conn, err := node.Dial(t.Context(), l.Addr())
	require.NoError(t, err)
	require.Equal(t, l.Addr(), conn.PID().Address)

	for _, addr := range []string{"", "127.0.0.1:0"} {
		_, err = node.Prepare(addr, func(string) error { return refusal })
		require.ErrorIs(t, err, spindle.ErrStarted)
	}
}

func TestAListenerKnowsItsConnectionsAndTheirEndIsSignalled(t *testing.T) {
	server, client := ctlOpen(t, spindle.Config{}), ctlOpen(t, spindle.Config{})
	first, err := server.Listen("127.0.0.1:0")
	require.NoError(t, err)
	second, err := server.Listen("127.0.0.1:0")
	require.NoError(t, err)
	dialled, err := client.Dial(t.Context(), second.Addr())
	require.NoError(t, err)
	taken, err := second.Accept(t.Context())
	require.NoError(t, err)
	require.True(t, second.Took(taken))
	require.False(t, first.Took(taken))
	require.False(t, second.Took(dialled))

	select {
	case <-taken.Done():
		t.Fatal("an open connection is done")
	default:
	}
	require.NoError(t, client.Context().Err())
	require.NoError(t, client.Close())
	<-taken.Done()
	require.ErrorIs(t, context.Cause(client.Context()), spindle.ErrClosed)
}

func TestListeningTwiceAtAnAddressSaysWhoHasIt(t *testing.T) {
	node, other := ctlOpen(t, spindle.Config{}), ctlOpen(t, spindle.Config{})
	l := ctlListen(t, node)
	_, err := node.Listen(l.Addr())
	require.ErrorContains(t, err, "this node listens there already")
	_, err = other.Listen(l.Addr())
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	require.NotContains(t, err.Error(), "this node")
}

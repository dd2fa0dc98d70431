package faulttest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/tcp"
)

func open(t *testing.T, name string, plugin plugins.Plugin) *spindle.Node {
	node, err := spindle.Open(spindle.Config{
		Name:      name,
		Instances: []plugins.Plugin{plugin},
		Plugins:   []string{"tcp"}, // or the nodes would find shared memory
		Reconnect: time.Minute,
		IgnoreEnv: true,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	return node
}

func TestNoOrderIsLostWhenTheLinkIsCut(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	faults := fault.New(42)
	require.NoError(t, faults.Set(
		fault.Rule{Kind: fault.Delay, Peer: "warehouse-*", Jitter: 2 * time.Millisecond},
		fault.Rule{Kind: fault.Cut, Peer: "warehouse-*", Direction: fault.Out, After: 2000, Times: 3},
	))
	warehouse, shop := open(t, "warehouse-1", tcp.Plugin()), open(t, "shop", faults.Wrap(tcp.Plugin()))
	listener, err := warehouse.Listen("127.0.0.1:0")
	require.NoError(t, err)
	conn, err := shop.Dial(ctx, listener.Addr())
	require.NoError(t, err)

	const orders = 500
	for i := range orders {
		require.NoError(t, conn.Send(ctx, 1, fmt.Append(nil, "order ", i)))
	}
	for i := range orders {
		m, err := warehouse.RecvMessage(ctx, spindle.AnyTag)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint("order ", i), string(m.Data))
	}
	// Without this, a rule that matched nobody would let the test pass.
	require.EqualValues(t, 3, faults.Stats().Cuts)
}

package synctest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/memory"
)

func open(t *testing.T, name string, plugin plugins.Plugin) *spindle.Node {
	node, err := spindle.Open(spindle.Config{
		Name:        name,
		Instances:   []plugins.Plugin{plugin},
		Plugins:     []string{"memory"},
		Poll:        spindle.PollSleep, // the fake clock stands still while anything spins
		PeerTimeout: time.Minute,
		IgnoreEnv:   true,
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() }) // a lost peer is an error here, and expected
	return node
}

// An hour passes in this test, and nobody waits for it.
func TestAQuietPeerIsKeptAndASilentOneIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, faults := memory.New(), fault.New(1)
		server, client := open(t, "db", network), open(t, "app", faults.Wrap(network))
		listener, err := server.Listen("memory://db")
		require.NoError(t, err)
		conn, err := client.Dial(t.Context(), listener.Addr())
		require.NoError(t, err)

		time.Sleep(time.Hour)
		require.NoError(t, conn.Err(), "heartbeats keep it open")

		_, err = faults.Add(fault.Rule{Kind: fault.Partition, Peer: "db"})
		require.NoError(t, err)
		began := time.Now()
		_, err = conn.RecvMessage(t.Context(), spindle.AnyTag)
		require.ErrorIs(t, err, spindle.ErrPeerLost)
		require.WithinDuration(t, began.Add(time.Minute), time.Now(), 30*time.Second)
	})
}

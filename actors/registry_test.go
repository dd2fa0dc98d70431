package actors

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/handshake"
	"github.com/spindle-go/spindle/internal/secure"
	"github.com/spindle-go/spindle/internal/settings"
)

// admitter returns a function that admits a peer with that uid to one node.
func admitter() func(uid int, peer handshake.Hello) (*Conn, bool, error) {
	n := NewNode(Options{Settings: &settings.Values{Reconnect: time.Second}})
	return func(uid int, peer handshake.Hello) (*Conn, bool, error) {
		res := handshake.Result{Peer: peer, Identity: secure.Identity{Process: &secure.Process{UID: uid}}}
		return n.registry.admit(n, res, newConn(n), func() error { return nil })
	}
}

func TestOnlyTheSamePeerRejoinsASessionEvenIfItMissedTheWelcome(t *testing.T) {
	admit := admitter()
	peer := handshake.Hello{ID: "run 1", Terms: handshake.Terms{Reconnect: time.Second, Session: "s"}}
	first, rejoins, err := admit(1, peer)
	require.NoError(t, err)
	require.False(t, rejoins)

	for _, peer.Rejoin = range []bool{false, true} {
		again, rejoins, err := admit(1, peer)
		require.NoError(t, err)
		require.True(t, rejoins)
		require.Same(t, first, again)

		_, _, err = admit(2, peer)
		require.ErrorContains(t, err, "has ended there")
	}
	peer.ID = "run 2"
	_, _, err = admit(1, peer)
	require.ErrorContains(t, err, "has ended there")
}

func TestADeclaredNamePassesOnlyToARestartWithTheSameIdentity(t *testing.T) {
	admit := admitter()
	peer := handshake.Hello{Name: "db", ID: "run 1", Terms: handshake.Terms{Declared: true}}
	first, _, err := admit(1, peer)
	require.NoError(t, err)

	peer.ID = "run 2"
	_, _, err = admit(2, peer)
	require.ErrorContains(t, err, "another identity")
	restarted, _, err := admit(1, peer)
	require.NoError(t, err)
	require.NotSame(t, first, restarted)
}

func TestTheSameRunOverAnotherKindOfSocketIsOnlyADuplicate(t *testing.T) {
	admit := admitter()
	peer := handshake.Hello{ID: "run 1", Terms: handshake.Terms{Declared: true, WantID: "us"}}
	_, _, err := admit(1, peer)
	require.NoError(t, err)
	_, _, err = admit(2, peer)
	var refusal handshake.Refusal
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, codeDuplicate, refusal.Code)
}

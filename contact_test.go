package spindle_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// openTwin opens a node that has the name of every other, and listens at addr.
func openTwin(t *testing.T, addr string) (*spindle.Node, spindle.Contact) {
	node := openNamed(t, "twin", "")
	listener, err := node.Listen(addr)
	require.NoError(t, err)
	return node, spindle.Contact{Name: node.Name(), ID: node.ID(), Addr: listener.Addr()}
}

func declareContact(t *testing.T, node *spindle.Node, peer spindle.Contact) *spindle.Conn {
	conn, err := node.DeclareContact(peer)
	require.NoError(t, err)
	return conn
}

func TestContactsWithOneNameHaveOneConnectionEach(t *testing.T) {
	hub, hubContact := openTwin(t, "127.0.0.1:0")
	for tag := range spindle.Tag(3) {
		node, contact := openTwin(t, "127.0.0.1:0")
		ends := []*spindle.Conn{declareContact(t, hub, contact), declareContact(t, node, hubContact)}
		require.NoError(t, spindle.WaitAll(t.Context(), ends[0].PostSend(tag, nil), ends[1].PostSend(tag, nil)))
		for _, conn := range ends {
			status, err := conn.Recv(t.Context(), spindle.AnyTag, nil)
			require.NoError(t, err)
			require.Equal(t, tag, status.Tag)
		}
		require.Equal(t, node.ID(), ends[0].PeerID())
		require.Same(t, ends[0], declareContact(t, hub, contact))
	}
	_, err := hub.DeclareContact(spindle.Contact{Name: "twin", Addr: hubContact.Addr})
	require.ErrorContains(t, err, "no ID")
}

func TestAContactThatHasGoneFailsAtOnceAndALaterRunIsNeverReached(t *testing.T) {
	node, _ := openTwin(t, "127.0.0.1:0")
	first, contact := openTwin(t, "unix:"+ctlSocketPath(t))
	require.NoError(t, first.Close())
	fails := func(why string) {
		err := declareContact(t, node, contact).Send(t.Context(), 1, nil)
		require.ErrorIs(t, err, spindle.ErrPeerLost)
		require.ErrorContains(t, err, why)
		require.NotContains(t, err.Error(), "SPINDLE_HANDSHAKE_TIMEOUT")
	}
	fails("nobody listens")
	later, _ := openTwin(t, contact.Addr)
	fails("listen")
	_, err := later.TryProbe(spindle.AnyTag)
	require.ErrorIs(t, err, spindle.ErrWouldBlock)
}

func TestAContactsLastMessagesAreFoundAfterItsEnd(t *testing.T) {
	node, contact := openTwin(t, "127.0.0.1:0")
	peer, peerContact := openTwin(t, "127.0.0.1:0")
	require.NoError(t, declareContact(t, peer, contact).Send(t.Context(), 1, []byte("last")))
	require.NoError(t, peer.Close())

	conn := declareContact(t, node, peerContact)
	<-conn.Done()
	require.Same(t, conn, declareContact(t, node, peerContact))
	message, err := conn.RecvMessage(t.Context(), spindle.AnyTag)
	require.NoError(t, err)
	require.Equal(t, "last", string(message.Data))
	_, err = conn.Recv(t.Context(), spindle.AnyTag, nil)
	require.ErrorIs(t, err, io.EOF)
	require.NotSame(t, conn, declareContact(t, node, peerContact))
}

func TestANodeThatClosesWhileItDialsAContactIsNoLoss(t *testing.T) {
	peer, contact := openTwin(t, "127.0.0.1:0")
	for round := range 60 {
		node, ours := openTwin(t, "127.0.0.1:0")
		theirs := declareContact(t, peer, ours)
		declareContact(t, node, contact).PostSend(1, nil)
		declareContact(t, node, spindle.Contact{ID: "gone", Addr: "unix:" + ctlSocketPath(t)}).PostSend(1, nil)
		time.Sleep(time.Duration(round) * 20 * time.Microsecond) // sweeps the moment
		require.NoError(t, node.Close())
		require.NoError(t, theirs.Close())
	}
}

package spindle_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/testkit"
)

// crowd is how much the engine still has to fail or discard when an end first shows.
const crowd = 5000

// onEachSignOfAnEnd calls next the moment that the end of a connection shows. The
// connection is the only one that node may have, and has been declared but not accepted.
func onEachSignOfAnEnd(t *testing.T, next func(t *testing.T, node *spindle.Node, l *spindle.Listener, ended *spindle.Conn)) {
	signs := map[string]func(t *testing.T, node *spindle.Node, conn, peer *spindle.Conn) <-chan struct{}{
		"a posted receive fails": func(_ *testing.T, _ *spindle.Node, conn, peer *spindle.Conn) <-chan struct{} {
			first := conn.PostRecv(spindle.AnyTag, nil).Done()
			for range crowd {
				conn.PostRecv(spindle.AnyTag, nil)
			}
			go peer.Abort()
			return first
		},
		"a message is too large for a handler": func(t *testing.T, node *spindle.Node, conn, peer *spindle.Conn) <-chan struct{} {
			require.NoError(t, peer.Send(ctlContext(t), 1, make([]byte, 2048)))
			for range crowd {
				require.NoError(t, peer.Send(ctlContext(t), 1, nil))
			}
			require.NoError(t, peer.Flush(ctlContext(t)))
			go node.Handle(spindle.AnyTag, func(spindle.Message) {})
			return conn.Done()
		},
	}
	for name, sign := range signs {
		t.Run(name, func(t *testing.T) {
			for range testkit.Rounds(10, 3) {
				node := ctlOpen(t, spindle.Config{Name: "node", MaxConns: 1, MaxAlloc: 1024})
				other := ctlOpen(t, spindle.Config{Name: "peer"})
				l := ctlListen(t, node)
				peer, err := other.Declare("node", l.Addr())
				require.NoError(t, err)
				require.NoError(t, peer.Flush(ctlContext(t)))
				conn, err := node.Declare("peer", "")
				require.NoError(t, err)
				ctlAwait(t, sign(t, node, conn, peer))
				next(t, node, l, conn)
				_, _ = node.Close(), other.Close() // they may report the loss
			}
		})
	}
}

func TestAcceptNeverGivesAnEmptyConnectionWhoseEndHasShown(t *testing.T) {
	onEachSignOfAnEnd(t, func(t *testing.T, _ *spindle.Node, l *spindle.Listener, _ *spindle.Conn) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := l.Accept(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestDeclareGivesANewConnectionOnceAnEndHasShown(t *testing.T) {
	onEachSignOfAnEnd(t, func(t *testing.T, node *spindle.Node, _ *spindle.Listener, ended *spindle.Conn) {
		conn, err := node.Declare("peer", "")
		require.NoError(t, err)
		require.False(t, conn == ended)
	})
}

func TestDialFindsThePlaceFreeOnceAnEndHasShown(t *testing.T) {
	elsewhere := ctlListen(t, ctlOpen(t, spindle.Config{}))
	onEachSignOfAnEnd(t, func(t *testing.T, node *spindle.Node, _ *spindle.Listener, _ *spindle.Conn) {
		_, err := node.Dial(ctlContext(t), elsewhere.Addr())
		require.NoError(t, err)
	})
}

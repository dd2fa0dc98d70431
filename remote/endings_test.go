package remote

import (
	"context"
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle"
)

// processFunc runs on the reader, and so can hold it up as a full mailbox would.
type processFunc func(message any)

func (f processFunc) SendUserMessage(_ *actor.PID, message any) { f(message) }
func (processFunc) SendSystemMessage(*actor.PID, any)           {}
func (processFunc) Stop(*actor.PID)                             {}

func (m *member) peerFor(address string) *peer {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.routes[address].out.peer
}

func TestOrderHoldsWhenARoutePassesToASecondConnection(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a, b := start(t, setup{plugin: plugin}), start(t, setup{plugin: plugin})
		a.mustEcho(b.pid("echo"))
		a.mustEcho(otherName(t, b, "echo"))
		here, there := a.peerFor(b.address), b.peerFor(a.address)
		held, release := context.WithCancel(t.Context())
		defer release()
		entered, got := make(chan struct{}), make(chan int64, 2)
		b.system.ProcessRegistry.Add(processFunc(func(message any) {
			n := message.(*wrapperspb.Int64Value).Value
			if n == 0 {
				close(entered)
				<-held.Done()
			}
			got <- n
		}), "slow")

		a.root.Send(b.pid("slow"), number(0))
		next(t, entered)
		here.conn.Abort()
		next(t, here.quiet)
		a.root.Send(b.pid("slow"), number(1))
		eventually(t, "the second connection is read", func() bool { return len(got) != 0 || there.life.Err() != nil })
		release()
		assert.Equal(t, []int64{0, 1}, []int64{next(t, got), next(t, got)})
	})
}

func TestShutdownReportsTheQueueOfANodeThatHasJustBeenLost(t *testing.T) {
	a, slow, _ := stalled(t, Config{})
	entered := make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	a.system.EventStream.Subscribe(func(e any) {
		if _, ok := e.(*actor.DeadLetterEvent); ok {
			enter()
			<-a.life.Done()
		}
	})
	for range 10 {
		a.root.Send(slow.pid("echo"), text(""))
	}
	abort(slow.node)
	next(t, entered)
	eventually(t, "the node is lost", func() bool { return a.Stats().Nodes == 0 })
	require.ErrorIs(t, a.Shutdown(t.Context()), spindle.ErrPeerLost)
}

func TestANodeThatOutlivesItsRemoteTellsCallersSo(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a, b := start(t, setup{plugin: plugin}), start(t, setup{plugin: plugin})
		listener, err := b.node.Listen(loopback)
		require.NoError(t, err)
		require.NoError(t, b.Close())
		_, err = a.Spawn(t.Context(), listener.Addr(), "echo")
		require.ErrorContains(t, err, "the remote has shut down")
	})
}

func TestWhatComesAfterShutdownIsNotKept(t *testing.T) {
	a := start(t, setup{})
	k := greetedMock(t, a, hello{address: newPrivateAddress()})
	require.NoError(t, a.Close())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, k.conn.SendSync(ctx, tagRecords, recordOf(t, "echo", text(""), nil)))
	assert.Zero(t, a.Stats().Received)
}

func TestAMissingNodeOrConnectionIsAnError(t *testing.T) {
	_, err := Start(nil, "")
	require.ErrorContains(t, err, "the node is nil")
	_, err = start(t, setup{}).Attach(t.Context(), nil)
	require.ErrorContains(t, err, "the connection is nil")
}

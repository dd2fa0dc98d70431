package spindle_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/memory"
)

// hookInBubble gives test a node whose custom events go to f. The bubble fails if a goroutine is left.
func hookInBubble(t *testing.T, f func(*spindle.Node), test func(t *testing.T, node *spindle.Node)) {
	synctest.Test(t, func(t *testing.T) {
		node := ctlOpen(t, spindle.Config{
			Instances: []plugins.Plugin{memory.New()}, Plugins: []string{"memory"}, Poll: spindle.PollSleep,
			CloseTimeout: time.Minute, Trace: t.TempDir(), Profile: t.TempDir() + "/traffic",
		})
		require.NoError(t, must(node.Hook(spindle.CustomEvent, func(spindle.HookEvent) { f(node) })).Activate())
		test(t, node)
	})
}

func TestAClosedNodeHasNoCallbacksAndNoGoroutineForThem(t *testing.T) {
	calls := 0
	hookInBubble(t, func(*spindle.Node) { calls++ }, func(t *testing.T, node *spindle.Node) {
		node.Emit(0, "")
		require.NoError(t, node.Close())
		node.Emit(0, "")
	})
	require.Equal(t, 1, calls)
}

func TestShutdownDoesNotWaitOutACloseThatACallbackHoldsUp(t *testing.T) {
	hookInBubble(t, func(*spindle.Node) { time.Sleep(time.Hour) }, func(t *testing.T, node *spindle.Node) {
		node.Emit(0, "")
		closed := make(chan error)
		go func() { closed <- node.Close() }()
		synctest.Wait()
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, node.Shutdown(ctx), context.DeadlineExceeded)
		require.LessOrEqual(t, time.Since(began), 1500*time.Millisecond)
		require.ErrorContains(t, <-closed, "callback has not returned")
		time.Sleep(2 * time.Hour)
	})
}

func TestAHastyShutdownDoesNotBlameACallbackThatReturns(t *testing.T) {
	hookInBubble(t, func(*spindle.Node) { time.Sleep(time.Millisecond) }, func(t *testing.T, node *spindle.Node) {
		node.Emit(0, "")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_ = node.Shutdown(ctx) // which may report ctx
		require.NoError(t, node.Close())
	})
}

func TestACallbackThatClosesItsNodeIsToldAfterCloseTimeout(t *testing.T) {
	var inside error
	hookInBubble(t, func(node *spindle.Node) { inside = node.Close() }, func(t *testing.T, node *spindle.Node) {
		node.Emit(0, "")
		require.ErrorContains(t, node.Close(), "callback has not returned")
		time.Sleep(time.Second)
	})
	require.ErrorContains(t, inside, "callback has not returned")
}

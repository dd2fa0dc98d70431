package remote

import (
	"context"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestRegisteredKindsAreSpawnedWithAndWithoutAName(t *testing.T) {
	a, b := start(t, setup{addr: "-"}), start(t, setup{})
	b.Register("echo", actor.PropsFromFunc(echo))
	assert.Equal(t, []string{"echo"}, b.Kinds())
	ids := map[string]bool{}
	for _, m := range []*member{a, a, b} {
		pid, err := m.Spawn(t.Context(), b.address, "echo")
		require.NoError(t, err)
		m.mustEcho(pid)
		ids[pid.Id] = true
	}
	assert.Len(t, ids, 3)

	first, err := a.SpawnNamed(t.Context(), b.address, "one", "echo")
	require.NoError(t, err)
	second, err := a.SpawnNamed(t.Context(), b.address, "one", "echo")
	require.ErrorIs(t, err, actor.ErrNameExists)
	assert.True(t, first.Equal(second))

	b.Register("echo", nil)
	_, err = a.Spawn(t.Context(), b.address, "echo")
	require.ErrorIs(t, err, ErrUnknownKind)
}

func TestASpawnThatFailsSaysWhy(t *testing.T) {
	a := start(t, setup{})
	b := start(t, setup{Config: Config{MaxSpawned: 1, Kinds: map[string]*actor.Props{
		"echo":   actor.PropsFromFunc(echo),
		"broken": actor.PropsFromProducer(func() actor.Actor { panic("no wool") }),
	}}})
	_, err := a.Spawn(t.Context(), b.address, "broken")
	require.ErrorContains(t, err, "no wool")
	_, err = a.SpawnNamed(t.Context(), b.address, strings.Repeat("x", maxName), "echo")
	require.ErrorContains(t, err, "the limit is")

	pid, err := a.Spawn(t.Context(), b.address, "echo")
	require.NoError(t, err)
	_, err = a.Spawn(t.Context(), b.address, "echo")
	require.ErrorContains(t, err, "MaxSpawned")
	require.NoError(t, a.root.StopFuture(pid).Wait())
	_, err = a.Spawn(t.Context(), b.address, "echo")
	require.NoError(t, err, "an actor that has stopped no longer counts")
}

func TestASlowProducerHoldsUpNothingAndTheWaitForItEnds(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	b.Register("slow", actor.PropsFromProducer(func() actor.Actor {
		entered <- struct{}{}
		<-release
		return actor.ReceiveFunc(echo)
	}))
	failed := make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, ctx := range []context.Context{ctx, t.Context()} {
		go func() {
			_, err := a.Spawn(ctx, b.address, "slow")
			failed <- err
		}()
		next(t, entered)
	}
	a.mustEcho(b.pid("echo"))
	cancel()
	require.ErrorIs(t, next(t, failed), context.Canceled)
	abort(a.node)
	require.ErrorIs(t, next(t, failed), spindle.ErrClosed)
}

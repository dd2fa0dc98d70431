package remote

import (
	"fmt"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func watchers(m *member, n int, who *actor.PID) []*inbox {
	all := make([]*inbox, n)
	for i := range all {
		all[i] = m.inbox(fmt.Sprint("watcher", i))
		all[i].watch(who)
	}
	return all
}

func (m *member) mustHoldWatches(watching, watched int) {
	m.t.Helper()
	eventually(m.t, "the watch tables", func() bool { s := m.Stats(); return s.Watching == watching && s.Watched == watched })
}

func TestEveryWatcherOfAnActorHearsOfItsEndOnce(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	all := watchers(a, 5, b.pid("echo"))
	all[0].watch(b.pid("echo"))
	b.mustHoldWatches(0, 5)
	b.root.Stop(b.pid("echo"))
	for _, w := range all {
		w.mustHearOfEnd(b.pid("echo"), stopped)
	}
	a.mustHoldWatches(0, 0)
	b.mustHoldWatches(0, 0)
	b.root.Send(a.pid("watcher0"), number(0))
	all[0].mustCount(0, 1)
}

func TestEveryWatcherHearsOfAKilledNode(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a := start(t, setup{plugin: plugin})
		address, kill := startChild(t, loopback, plugin)
		pid := actor.NewPID(address, "echo")
		all := watchers(a, 5, pid)
		a.mustEcho(pid)
		kill()
		for _, w := range all {
			w.mustHearOfEnd(pid, addressTerminated)
		}
		a.mustHoldWatches(0, 0)
	})
}

func TestWatchingWhatIsNotThereGivesTerminated(t *testing.T) {
	config := Config{Redial: -1}
	a, b, gone := start(t, setup{Config: config}), start(t, setup{}), start(t, setup{})
	require.NoError(t, gone.Close())
	in := a.inbox("inbox")
	in.watch(b.pid("nobody"))
	in.mustHearOfEnd(b.pid("nobody"), notFound)
	for _, pid := range []*actor.PID{gone.pid("echo"), actor.NewPID("", "x"), actor.NewPID(newPrivateAddress(), "x")} {
		in.watch(pid)
		in.mustHearOfEnd(pid, addressTerminated)
	}
}

func TestUnwatchTakesBackOnlyItsOwnWatch(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	all := watchers(a, 2, b.pid("echo"))
	all[0].do(func(c actor.Context) { c.Unwatch(b.pid("echo")) })
	a.root.Stop(b.pid("echo"))
	all[1].mustHearOfEnd(b.pid("echo"), stopped)
	b.root.Send(a.pid("watcher0"), number(0))
	all[0].mustCount(0, 1)
}

func TestWatchTablesEmptyWhenTheWatcherOrItsNodeEnds(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	all := watchers(a, 3, b.pid("echo"))
	b.mustHoldWatches(0, 3)
	a.root.Stop(all[0].self)
	a.mustHoldWatches(2, 0)
	b.mustHoldWatches(0, 2)
	abort(a.node)
	b.mustHoldWatches(0, 0)
}

func TestPoisonWaitsItsTurnAndStopFutureCompletes(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	in := b.inbox("inbox")
	for i := range 100 {
		a.root.Send(b.pid("inbox"), number(i))
	}
	require.NoError(t, a.root.PoisonFuture(b.pid("inbox")).Wait())
	assert.Len(t, in.got, 100)
	require.NoError(t, a.root.StopFuture(b.pid("echo")).Wait())
	_, alive := b.system.ProcessRegistry.GetLocal("echo")
	assert.False(t, alive)
}

func TestAWatchOverTheLimitOfEitherSideIsAnsweredAndCounted(t *testing.T) {
	limited := setup{Config: Config{MaxWatches: 2}}
	for _, pair := range [][2]setup{{limited, {}}, {{}, limited}} {
		a, b := start(t, pair[0]), start(t, pair[1])
		all := watchers(a, 3, b.pid("echo"))
		all[2].mustHearOfEnd(b.pid("echo"), addressTerminated)
		assert.EqualValues(t, 1, a.Stats().Refused+b.Stats().Refused)
		b.mustHoldWatches(0, 2)
	}
}

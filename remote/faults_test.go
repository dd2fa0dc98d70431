package remote

import (
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins/fault"
)

func TestAfterAPartitionOldPIDsWorkAndNothingComesTwice(t *testing.T) {
	faults := fault.New(1)
	a := start(t, setup{faults: faults, node: spindle.Config{PeerTimeout: time.Second}})
	b := start(t, setup{plugin: "tcp", node: spindle.Config{Name: "b", PeerTimeout: time.Second}})
	c := start(t, setup{plugin: "tcp"})
	here, there := a.inbox("inbox"), b.inbox("inbox")
	target, back := b.pid("inbox"), a.pid("inbox")
	here.watch(target)
	a.root.Send(target, number(0))
	there.mustCount(0, 1)
	there.watch(back)
	a.mustHoldWatches(1, 1)

	heal, err := faults.Add(fault.Rule{Kind: fault.Partition, Peer: "b"})
	require.NoError(t, err)
	for i := 1; i < 100; i++ {
		a.root.Send(target, number(i))
	}
	a.mustEcho(c.pid("echo"))
	c.mustEcho(b.pid("echo"))
	here.mustHearOfEnd(target, addressTerminated)
	there.mustHearOfEnd(back, addressTerminated)
	heal()

	here.watch(target)
	a.root.Send(target, number(100))
	for last := int64(0); last != 100; {
		got := there.next().Message.(*wrapperspb.Int64Value).Value
		require.Greater(t, got, last)
		last = got
	}
	b.root.Send(back, number(0))
	here.mustCount(0, 1)
	a.root.Stop(target)
	here.mustHearOfEnd(target, stopped)
}

func TestCutLinksNeitherRepeatNorReorder(t *testing.T) {
	faults := fault.New(1)
	a, b := start(t, setup{faults: faults}), start(t, setup{plugin: "tcp"})
	here, there := a.inbox("inbox"), b.inbox("inbox")
	target, sent := b.pid("inbox"), 0
	for range 4 {
		here.watch(target)
		a.mustEcho(b.pid("echo"))
		_, err := faults.Add(fault.Rule{Kind: fault.Cut, After: 4 << 10, Times: 1})
		require.NoError(t, err)
		for range 1000 {
			sent++
			a.root.Send(target, number(sent))
		}
		here.mustHearOfEnd(target, addressTerminated)
	}
	a.root.Send(target, number(sent+1))
	for last := int64(0); last <= int64(sent); {
		got := there.next().Message.(*wrapperspb.Int64Value).Value
		require.Greater(t, got, last)
		last = got
	}
}

// stalled returns a node whose link to slow takes nothing until heal.
func stalled(t *testing.T, config Config) (a, slow *member, heal func()) {
	faults := fault.New(1)
	a = start(t, setup{faults: faults, Config: config, node: spindle.Config{PeerTimeout: -1}})
	slow = start(t, setup{plugin: "tcp", node: spindle.Config{Name: "slow", PeerTimeout: -1}})
	a.mustEcho(slow.pid("echo"))
	heal, err := faults.Add(fault.Rule{Kind: fault.Stall, Peer: "slow", Direction: fault.Out})
	require.NoError(t, err)
	return a, slow, heal
}

func TestASlowNodeHoldsUpNoOtherAndItsOverflowIsCounted(t *testing.T) {
	const limit, total = 32 << 10, 2000
	a, slow, heal := stalled(t, Config{QueueLimit: limit})
	other, there := start(t, setup{plugin: "tcp"}), slow.inbox("inbox")
	for i := range total {
		a.root.Send(slow.pid("inbox"), number(i))
	}
	stats := a.Stats()
	require.Positive(t, stats.Overflowed)
	assert.Less(t, stats.QueuedBytes, limit+200)
	assert.Equal(t, "inbox", next(t, a.dead).PID.Id)
	assert.Contains(t, a.logs.String(), "queue for its node is full")
	_, err := a.ask(slow.pid("echo"), text(""))
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	a.mustEcho(other.pid("echo"))

	heal()
	there.mustCount(0, total-int(stats.Overflowed))
	eventually(t, "the queue empties", func() bool { return a.Stats().QueuedBytes == 0 })
}

func TestSystemMessagesPassAFullQueue(t *testing.T) {
	a, slow, heal := stalled(t, Config{QueueLimit: 1})
	here, there := a.inbox("inbox"), slow.inbox("inbox")
	there.watch(a.pid("echo"))
	a.mustHoldWatches(0, 1)
	for range 2 {
		a.root.Send(slow.pid("echo"), text(""))
	}
	require.Positive(t, a.Stats().Overflowed)
	here.watch(slow.pid("echo"))
	a.root.Stop(slow.pid("echo"))
	require.NoError(t, a.root.StopFuture(a.pid("echo")).Wait())
	heal()
	here.mustHearOfEnd(slow.pid("echo"), stopped)
	there.mustHearOfEnd(a.pid("echo"), stopped)
}

func TestTooManySystemMessagesEndTheConnectionAndSoTellTheWatchers(t *testing.T) {
	a, slow, _ := stalled(t, Config{MaxWatches: 2})
	here := a.inbox("inbox")
	here.watch(slow.pid("echo"))
	for range 2 * controlsPerWatch {
		a.root.Stop(slow.pid("nobody"))
	}
	here.mustHearOfEnd(slow.pid("echo"), addressTerminated)
	next(t, a.events)
	assert.ErrorIs(t, next(t, a.events).(Disconnected).Err, errControlFull)
}

func TestWhatWasQueuedForALostNodeBecomesDeadLetters(t *testing.T) {
	a, slow, _ := stalled(t, Config{})
	futures := []*actor.Future{
		a.root.RequestFuture(slow.pid("echo"), text(""), patience),
		a.root.RequestFuture(slow.pid("echo"), blob(2*frameSize), patience),
	}
	abort(slow.node)
	for _, f := range futures {
		assert.ErrorIs(t, f.Wait(), actor.ErrDeadLetter)
	}
	assert.EqualValues(t, 2, a.Stats().Unreachable)
}

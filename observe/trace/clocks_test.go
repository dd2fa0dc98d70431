package trace_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

const (
	us = int64(time.Microsecond)
	ms = int64(time.Millisecond)
)

func TestSkewedHostsAreAlignedByTheirFastestMessages(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Millisecond, -time.Hour, -epoch} {
		a, b, c, quiet := newFake("a", 0), newFake("b", int64(skew)), newFake("c", 5000*ms), newFake("quiet", int64(skew))
		quiet.Clock, quiet.Process = b.Clock, b.Process
		for i := range int64(10) {
			a.send(b, i*ms, (20+i*30)*us)
			b.send(a, i*ms+400*us, (290-i*30)*us)
			b.send(c, i*ms, 7*us)
			c.send(b, i*ms+400*us, 7*us)
		}
		tr := load(t, folder(t, a, b, c, quiet))
		require.Len(t, tr.Processes, 4)
		for _, p := range tr.Processes {
			require.Zero(t, p.Start, "%s truly starts with the others (skew %v)", p.Name, skew)
		}
		_, pa := named(t, tr, "a")
		_, pb := named(t, tr, "b")
		require.Equal(t, skew, pa.Offset-pb.Offset)
	}
}

func TestOneWayMessagesMoveAClockOnlyAsFarAsNeeded(t *testing.T) {
	for skew, want := range map[int64]int64{3 * ms: 3*ms + 50*us, -3 * ms: 0} {
		a, b := newFake("a", 0), newFake("b", skew)
		a.send(b, 10*ms, 50*us)
		m := load(t, folder(t, a, b)).Messages[0]
		require.Equal(t, want, m.Arrived-m.Sent)
	}
}

func TestAHostKeepsOneClockEvenIfItsWallClockIsSet(t *testing.T) {
	a, b := newFake("a", 0), newFake("b", -int64(time.Hour))
	b.Clock, a.Boot, b.Boot = a.Clock, 1e18, 1e18-int64(time.Hour)
	a.send(b, ms, 900*us)
	b.send(a, 3*ms, 2*us)
	tr := load(t, folder(t, a, b))
	require.Equal(t, []int64{900 * us, 2 * us}, []int64{tr.Messages[0].Arrived - tr.Messages[0].Sent, tr.Messages[1].Arrived - tr.Messages[1].Sent})
}

// Sent is never after Arrived in any case, so this looks at the calls around them.
func TestNoArrowPointsBackwardsWhateverTheSkewAndDrift(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		var fakes []*fake
		for i := range 4 {
			f := newFake(fmt.Sprint("n", i), rapid.Int64Range(-1e13, 1e13).Draw(rt, "skew"))
			f.drift, f.Job = rapid.Float64Range(-1e-3, 1e-3).Draw(rt, "drift"), "job"
			fakes = append(fakes, f)
		}
		now, count := int64(0), rapid.IntRange(1, 30).Draw(rt, "messages")
		for range count {
			from := rapid.IntRange(0, 3).Draw(rt, "from")
			now += rapid.Int64Range(ms, 1000*ms).Draw(rt, "pause")
			sender := fakes[from]
			sender.add(now, tracefile.Event{Tag: uint64(now)}, tracefile.Custom)
			sender.send(fakes[(from+rapid.IntRange(1, 3).Draw(rt, "to"))%4], now, rapid.Int64Range(us, 500*us).Draw(rt, "latency"))
		}
		for _, f := range fakes {
			put(t, dir, f.ID, f.bytes(100))
		}
		tr, err := trace.Load(dir)
		require.NoError(rt, err)
		require.NoError(rt, soundness(tr))
		require.Len(rt, tr.Messages, count)
		for _, p := range tr.Processes {
			next := 0
			for _, c := range p.Calls {
				if c.Op == "send" {
					require.LessOrEqual(rt, p.Events[next].Time, tr.Messages[c.Message].Arrived)
					next++
				}
			}
		}
	})
}

func TestStatesFollowWaitsTransfersAndCollectives(t *testing.T) {
	a := newFake("a", 0)
	first, second := tracefile.Event{Op: 2, Request: 1}, tracefile.Event{Op: 1, Request: 2}
	a.add(10, first, tracefile.Begin, tracefile.WaitBegin)
	a.add(20, second, tracefile.Begin, tracefile.WaitBegin)
	a.add(30, second, tracefile.Moving)
	a.add(40, second, tracefile.End, tracefile.WaitEnd)
	a.add(50, first, tracefile.End, tracefile.WaitEnd)
	a.add(60, tracefile.Event{Text: "Barrier"}, tracefile.CollectiveBegin)
	a.add(70, tracefile.Event{}, tracefile.CollectiveEnd)
	p := load(t, folder(t, a)).Processes[0]
	require.Equal(t, []trace.Span{
		{0, 10, snapshot.Running}, {10, 30, snapshot.Blocked}, {30, 40, snapshot.Library},
		{40, 50, snapshot.Blocked}, {50, 60, snapshot.Running}, {60, 70, snapshot.Library},
	}, p.States)
	require.Equal(t, []int64{40, 20}, []int64{p.Calls[0].Waited, p.Calls[1].Waited})
}

func TestAGapEndsWhatItHidesTheEndOf(t *testing.T) {
	var before, after tracefile.Encoder
	for _, kind := range []tracefile.Kind{tracefile.Begin, tracefile.WaitBegin} {
		before.Add(&tracefile.Event{Kind: kind, Op: 2, Request: 1, Time: 10})
	}
	after.Add(&tracefile.Event{Kind: tracefile.WaitEnd, Op: 2, Request: 9, Time: 50})
	file := before.AppendBlock(tracefile.AppendStart(nil, newFake("a", 0).Node), 10, nil, nil)
	file = tracefile.AppendNote(file, tracefile.Note{Gap: &tracefile.Gap{Start: 20, End: 40, Dropped: 30}})
	dir := t.TempDir()
	put(t, dir, "a", after.AppendBlock(file, 60, nil, nil))
	p := load(t, dir).Processes[0]
	require.Equal(t, []trace.Span{{0, 10, snapshot.Running}, {10, 20, snapshot.Blocked}, {40, 50, snapshot.Blocked}, {50, 60, snapshot.Running}}, p.States)
	require.True(t, p.Calls[0].Unfinished)
	require.EqualValues(t, 20, p.Calls[0].End)
}

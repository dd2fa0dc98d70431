package view

import (
	"encoding/json"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

// exchange has rank 1 wait for a first message, and leave a second one waiting.
func exchange() *trace.Trace {
	return &trace.Trace{
		End:    1000,
		Spaces: []trace.Space{{Group: 0}},
		Groups: []trace.Group{{Name: "reversed", Members: []int{1, 0}, WorldRanks: []int{1, 0}}},
		Processes: []trace.Process{
			{Rank: 0, File: "a", End: 800, Closed: true, States: []trace.Span{{End: 800, State: snapshot.Running}}},
			{
				Rank: 1, File: "b", Start: 100, End: 1000, Closed: true,
				States: []trace.Span{{Start: 100, End: 500, State: snapshot.Blocked}, {Start: 500, End: 1000, State: snapshot.Running}},
				Calls: []trace.Call{
					{Start: 100, End: 900, Op: "recv", Peer: trace.None, Tag: 9}, // posted, and not waited for
					{Start: 100, End: 500, Op: "recv", Peer: 0, Tag: 7, Waited: 400},
				},
			},
		},
		Messages: []trace.Message{
			{From: 0, To: 1, Sent: 400, Arrived: 450, Matched: 450, Received: 500, Tag: 7, Size: 8},
			{From: 0, To: 1, Sent: 600, Arrived: 650, Matched: trace.None, Received: trace.None, Tag: 8, Size: 16},
			{From: trace.None, To: 0, Sent: trace.None, Arrived: 700, Matched: 700, Received: 700},
		},
	}
}

func TestAMomentOfATraceIsAsItWasThen(t *testing.T) {
	h := Recorded("", exchange())
	assert.Equal(t, []snapshot.State{snapshot.Running, snapshot.NotStarted}, states(fetch[moment](t, h, "/api/moment?at=50")))

	waiting := fetch[moment](t, h, "/api/moment?at=300&focus=1")
	assert.Equal(t, "recv from 1 (world 0), tag 7", waiting.Processes[1].Doing)
	assert.Equal(t, []edge{{From: 1, To: 0}}, waiting.Edges)
	assert.Empty(t, waiting.Traffic)
	assert.Equal(t, []group{{"reversed", []int{1, 0}}}, waiting.Groups)

	late := fetch[moment](t, h, "/api/moment?at=900&focus=1")
	assert.Equal(t, []snapshot.State{stateEnded, snapshot.Running}, states(late))
	assert.Equal(t, []unreceived{{From: "1 (world 0)", Tag: "8", Size: 16, Group: "reversed", Count: 1}}, late.Focus.Unreceived)
	assert.Equal(t, []uint64{0, 1, 2, 24}, late.Traffic)
	assert.Equal(t, [3]float64{0.5, 0, 0.5}, late.Processes[1].Shares)
}

func TestArrowsAreDrawnWhereThereIsRoom(t *testing.T) {
	h := Recorded("", exchange())
	s := fetch[strip](t, h, "/api/timeline?labels=true")
	assert.Equal(t, []arrow{{0, 1, 400, 500, false, false, "tag 7, 8B, in reversed"}, {0, 1, 600, 650, true, false, "tag 8, 16B, in reversed"}}, s.Arrows)
	assert.Equal(t, []label{{100, 500, snapshot.Blocked, "recv from 1 (world 0), tag 7", "recv"}}, s.Rows[1].Labels)
	assert.Len(t, fetch[strip](t, h, "/api/timeline?from=450&to=460").Arrows, 1, "one that only crosses the window")
	crowded := fetch[strip](t, h, "/api/timeline?width=4")
	assert.Empty(t, crowded.Arrows)
	assert.Equal(t, 2, crowded.Messages)
}

func TestARecordingOpensAtItsDeadlockAndCallsNoAnsweredWaitOne(t *testing.T) {
	cycle := func(length time.Duration, unfinished bool, messages ...trace.Message) moment {
		end := int64(length)
		tr := &trace.Trace{End: end + 1000, Messages: messages, Spaces: []trace.Space{{Group: trace.None}}}
		for rank, peer := range []int{1, 2, 1} {
			tr.Processes = append(tr.Processes, trace.Process{
				Rank: rank, File: "f", End: end, States: []trace.Span{{End: end, State: snapshot.Blocked}},
				Calls: []trace.Call{{End: end, Op: "recv", Peer: peer, Message: trace.None, Waited: end, Unfinished: unfinished}},
			})
		}
		return fetch[moment](t, Recorded("", tr), "/api/moment")
	}
	m := cycle(time.Minute, true)
	require.Len(t, m.Deadlocks, 1)
	assert.Equal(t, []edge{{0, 1, ""}, {1, 2, "possible"}, {2, 1, "possible"}}, m.Edges)
	assert.Equal(t, 1, m.Focus.Index)
	onItsWay := trace.Message{From: 1, To: 2, Arrived: trace.None, Matched: trace.None, Received: trace.None}
	assert.Empty(t, cycle(time.Millisecond, true, onItsWay).Deadlocks)
	onItsWay.Tag++
	assert.Len(t, cycle(time.Millisecond, true, onItsWay).Deadlocks, 1)
	assert.Empty(t, cycle(time.Minute, false).Deadlocks)
}

func TestAPixelHasTheSharesOfItsNanoseconds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var spans []trace.Span
		var byNanosecond []int // an index into timed, or none
		for range rapid.IntRange(0, 30).Draw(t, "spans") {
			k, length := rapid.IntRange(none, 2).Draw(t, "state"), rapid.IntRange(1, 20).Draw(t, "length")
			if start := int64(len(byNanosecond)); k != none {
				spans = append(spans, trace.Span{Start: start, End: start + int64(length), State: timed[k]})
			}
			byNanosecond = append(byNanosecond, slices.Repeat([]int{k}, length)...)
		}
		f := frame{from: rapid.Int64Range(0, 300).Draw(t, "from"), width: rapid.IntRange(1, 50).Draw(t, "width")}
		f.to = f.from + rapid.Int64Range(1, 400).Draw(t, "window")
		pixels := (&lane{traced: newBand(spans)}).pixels(f)
		for x := range f.width {
			from, to := f.timeAt(x), max(f.timeAt(x+1), f.timeAt(x)+1)
			var want [len(timed)]float64
			for ns := from; ns < min(to, int64(len(byNanosecond))); ns++ {
				if k := byNanosecond[ns]; k != none {
					want[k] += 255 / float64(to-from)
				}
			}
			for k := range timed {
				require.InDelta(t, want[k], float64(pixels[len(timed)*x+k]), 1.001)
			}
		}
	})
}

// large has 128 ranks and 1.28 million spans, calls and messages.
func large() *record {
	const ranks, steps, stepNS = 128, 2000, 1_000_000
	t := &trace.Trace{End: steps * stepNS, Spaces: []trace.Space{{Group: trace.None}}, Processes: make([]trace.Process, ranks)}
	for start := int64(0); start < t.End; start += stepNS {
		for rank := range ranks {
			p, sent, end := &t.Processes[rank], start+stepNS/2, start+stepNS
			p.Rank, p.File, p.End = rank, "f", t.End
			p.States = append(p.States, trace.Span{Start: start, End: sent, State: snapshot.Running}, trace.Span{Start: sent, End: end, State: snapshot.Blocked})
			p.Calls = append(p.Calls, trace.Call{Start: sent, End: sent, Op: "send"}, trace.Call{Start: sent, End: end, Op: "recv", Waited: end - sent})
			t.Messages = append(t.Messages, trace.Message{From: rank, To: (rank + 1) % ranks, Sent: sent, Arrived: end, Matched: end, Received: end})
		}
	}
	return newRecord(newIndex(t), &history{})
}

func BenchmarkLarge(b *testing.B) {
	r, out := large(), json.NewEncoder(io.Discard)
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			newIndex(r.index.Trace)
		}
	})
	b.Run("moment", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, out.Encode(r.moment(r.end-1, 0)))
		}
	})
	b.Run("timeline", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, out.Encode(r.strip(frame{to: r.end, width: 1000, rows: 128})))
		}
	})
}

package observe

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/snapshot"
)

// calls are those of one rank: each lists the ranks, or Any, that it would receive from.
type calls [][]int

func peerAt(rank int) snapshot.Peer {
	return snapshot.Peer{Name: fmt.Sprint("n", rank), ID: fmt.Sprint("id", rank), Rank: rank, WorldRank: rank}
}

var inWorld = snapshot.Place{Space: "s", Group: "w"}

// world makes ranks that are all connected to each other.
func world(ranks ...calls) (all []snapshot.Process) {
	for rank, blocked := range ranks {
		p := snapshot.Process{
			Name: peerAt(rank).Name, ID: peerAt(rank).ID, PID: rank + 1, World: "w", Rank: rank, State: snapshot.Blocked,
			Groups: []snapshot.Group{{ID: "w", World: "w", Name: "world", Size: len(ranks), Rank: rank}},
		}
		for other := range ranks {
			if other != rank {
				p.Connections = append(p.Connections, snapshot.Connection{ID: fmt.Sprint(min(rank, other), max(rank, other)), Peer: peerAt(other), State: "open"})
			}
		}
		for n, sources := range blocked {
			c := snapshot.Call{ID: uint64(n + 1)}
			for _, source := range sources {
				w := snapshot.Wait{Place: inWorld, Op: "recv", Tag: 1}
				if source != Any {
					w.Peer = new(peerAt(source))
				}
				c.Waits = append(c.Waits, w)
			}
			p.Calls = append(p.Calls, c)
		}
		all = append(all, p)
	}
	return all
}

func membersOf(found []Deadlock) (members [][]int) {
	for _, d := range found {
		members = append(members, d.Processes)
	}
	return members
}

func TestAProcessIsStuckIfAllItsCallsAreAndACallIfAllItsSourcesAre(t *testing.T) {
	for name, c := range map[string]struct {
		ranks []calls
		want  [][]int
	}{
		"a chain to a running rank":       {[]calls{{{1}}, {{2}}, nil}, nil},
		"a cycle beside a running rank":   {[]calls{{{1}}, {{0}}, nil}, [][]int{{0, 1}}},
		"one that waits for a cycle":      {[]calls{{{1}}, {{2}}, {{1}}}, [][]int{{1, 2}}},
		"two cycles":                      {[]calls{{{2}}, {{3}}, {{0}}, {{1}}}, [][]int{{0, 2}, {1, 3}}},
		"oneself":                         {[]calls{{{0}}, nil}, [][]int{{0}}},
		"WaitAny with a running source":   {[]calls{{{1, 2}}, {{0}}, nil}, nil},
		"a goroutine with a running peer": {[]calls{{{1}, {2}}, {{0}}, nil}, nil},
		"AnySource with a running member": {[]calls{{{Any}}, {{0}}, nil}, nil},
		"AnySource without":               {[]calls{{{Any}}, {{0}}, {{0}}}, [][]int{{0, 1, 2}}},
		"a source outside the job":        {[]calls{{{1, 9}}, {{0}}}, nil},
	} {
		found := findDeadlocks(world(c.ranks...), world(c.ranks...))
		assert.Equal(t, c.want, membersOf(found), name)
		for _, d := range found {
			assert.True(t, d.Certain, name)
		}
	}
}

// cycleWith changes rank 0 of a cycle of two.
func cycleWith(change func(before, after *snapshot.Process)) []Deadlock {
	first, second := world(calls{{1}}, calls{{0}}), world(calls{{1}}, calls{{0}})
	change(&first[0], &second[0])
	return findDeadlocks(first, second)
}

func TestWhatMayStillBeMovingIsNoDeadlock(t *testing.T) {
	for name, change := range map[string]func(before, after *snapshot.Process){
		"another wait":         func(_, p *snapshot.Process) { p.Calls[0].ID++ },
		"a message on its way": func(b, p *snapshot.Process) { b.Connections[0].MessagesSent, p.Connections[0].MessagesSent = 1, 1 },
		"an announcement too":  func(b, p *snapshot.Process) { b.Connections[0].QueuedSends, p.Connections[0].QueuedSends = 1, 1 },
		"a transfer":           func(_, p *snapshot.Process) { p.Calls[0].Waits[0].Moving = true },
		"a flush":              func(_, p *snapshot.Process) { p.Calls[0].Waits[0].Op = "flush" },
		"unlisted waits":       func(_, p *snapshot.Process) { p.Calls[0].WaitsCut = true },
		"unlisted calls":       func(_, p *snapshot.Process) { p.CallsCut = 1 },
		"a server's reader":    func(_, p *snapshot.Process) { p.Calls[0].Background = true },
		"a stopped process":    func(_, p *snapshot.Process) { p.State, p.Calls = snapshot.Missing, nil },
		"a restarted process":  func(b, _ *snapshot.Process) { b.ID = "earlier" },
		"a reader among too many goroutines to tell whose it is": func(_, p *snapshot.Process) {
			p.GoroutinesCut, p.Calls[0].Waits[0].Place = 1, snapshot.Place{Space: "spindle/rpc"}
		},
		"one that has just gone": func(_, p *snapshot.Process) {
			p.State, p.Calls, p.Gone = snapshot.Missing, nil, true
		},
	} {
		assert.Empty(t, cycleWith(change), name)
	}
}

func TestWhatCouldBreakACycleMakesItPossibleAndIsNamed(t *testing.T) {
	for want, change := range map[string]func(before, after *snapshot.Process){
		"2 other goroutines":  func(b, _ *snapshot.Process) { b.Free = 2 },
		"1 other goroutine":   func(b, p *snapshot.Process) { b.PID, p.PID, p.Free = 2, 2, 1 },
		"a handler":           func(_, p *snapshot.Process) { p.Handlers = 1 },
		"or a server":         func(_, p *snapshot.Process) { p.Calls = append(p.Calls, snapshot.Call{Background: true}) },
		"also in Accept":      func(_, p *snapshot.Process) { p.Calls = append(p.Calls, snapshot.Call{Function: "Accept"}) },
		"gives up in 5s":      func(_, p *snapshot.Process) { p.Calls[0].Deadline = p.Taken.Add(5 * time.Second) },
		"too many goroutines": func(_, p *snapshot.Process) { p.GoroutinesCut = 1 },
		"yet to connect":      func(_, p *snapshot.Process) { p.Calls[0].Waits[0] = snapshot.Wait{Op: "recv"} },
		"sends what rank 1":   func(_, p *snapshot.Process) { p.Calls[0].Waits[0].Op = "send" },
	} {
		found := cycleWith(change)
		require.Len(t, found, 1, want)
		assert.False(t, found[0].Certain, want)
		assert.Contains(t, fmt.Sprint(found[0].Hints), want)
	}
}

func TestAHintNamesTheNearestMiss(t *testing.T) {
	for want, m := range map[string]snapshot.Messages{
		"rank 0 wants tag 1, but the message that it has from rank 1 has tag 2":                         {Place: inWorld, From: peerAt(1), Tag: 2},
		`rank 0 waits in group "world", but its message from rank 1 with tag 1 is in the default space`: {From: peerAt(1), Tag: 1},
		"rank 0 waits for rank 1, but the message that it has with tag 1 is from rank 2":                {Place: inWorld, From: peerAt(2), Tag: 1},
		`rank 0 has a message of rank 1's Barrier in group "world" waiting, and is in another call`: {
			Place: snapshot.Place{Space: "c", Group: "w", Internal: true}, From: peerAt(1), Datatype: "Barrier",
		},
	} {
		found := cycleWith(func(_, p *snapshot.Process) { p.Unreceived = []snapshot.Messages{{From: peerAt(5), Tag: 9}, m} })
		require.Len(t, found, 1)
		assert.Equal(t, []string{want}, found[0].Hints)
	}
}

var exited = snapshot.Process{Rank: 2, State: snapshot.Missing, Gone: true, Reason: "it has exited with status 0"}

func TestAWaitForTheGoneIsOnlyPossibleWhileItsProgramGoesOn(t *testing.T) {
	computing, calling := world(calls{{2}}, nil, nil), world(calls{{2}, {1}}, nil, nil)
	computing[0].Free = 1
	for want, all := range map[string][]snapshot.Process{"1 other goroutine": computing, "another call": calling} {
		all[2] = exited
		found := findDeadlocks(all, all)
		require.Len(t, found, 1, want)
		assert.False(t, found[0].Certain, want)
		assert.Contains(t, fmt.Sprint(found[0].Hints), want)
	}
}

func TestOnlyWhatASuspendedOrHealingConnectionHoldsUpIsSpared(t *testing.T) {
	for _, c := range []struct {
		state         string
		queued, named int
	}{{"open", 1, 1}, {"suspended", 0, 1}, {"suspended", 1, 0}, {"healing", 0, 0}, {"healing", 1, 0}} {
		all := world(calls{{1}}, calls{{0}})
		all[0].Connections[0].State, all[0].Connections[0].QueuedSends = c.state, c.queued
		all[1].Connections[0].UnmatchedMessages = 1
		assert.Len(t, findDeadlocks(all, all), c.named, "%+v", c)
	}
}

func TestAGoroutineThatMayLeaveASiblingNodeMakesACyclePossible(t *testing.T) {
	all := world(calls{{1}}, calls{{0}}, calls{{1}})
	all[0].Free, all[0].Elsewhere, all[2].PID = 1, 1, all[0].PID
	require.True(t, findDeadlocks(all, all)[0].Certain)
	all[2].Calls[0].Deadline = all[2].Taken.Add(time.Second)
	assert.Equal(t, []string{"rank 2 gives up in 1s"}, findDeadlocks(all, all)[0].Hints)
}

func TestThoseWhoWaitForARankThatHasGoneAreOneDeadlock(t *testing.T) {
	all := world(calls{{2}}, calls{{2}, {0}}, nil, nil)
	all[2] = exited
	assert.Equal(t, []Deadlock{{
		Processes: []int{0, 1, 2}, Certain: true, Text: "rank 0 and rank 1 wait for rank 2, which has gone: it has exited with status 0",
	}}, findDeadlocks(all, all))
}

func TestALongCycleIsOneShortSentence(t *testing.T) {
	ranks := make([]calls, 128)
	for rank := range ranks {
		ranks[rank] = calls{{(rank + 1) % len(ranks)}}
	}
	all := world(ranks...)
	found := findDeadlocks(all, all)
	require.Len(t, found, 1)
	assert.Len(t, found[0].Processes, 128)
	assert.Contains(t, found[0].Text, "rank 8, and so on around a cycle of 128")
}

func TestAHintNamesTheRankThatHasTheMessageInstead(t *testing.T) {
	hints := func(m snapshot.Messages) []string {
		all := world(calls{{1}}, calls{{0}}, nil)
		all[2].Unreceived = []snapshot.Messages{m}
		return findDeadlocks(all, all)[0].Hints
	}
	assert.Equal(t, []string{"rank 0 waits for rank 1, whose message with tag 1 lies unreceived at rank 2"},
		hints(snapshot.Messages{Place: inWorld, From: peerAt(1), Tag: 1}))
	assert.Empty(t, hints(snapshot.Messages{Place: inWorld, From: peerAt(1), Tag: 2}), "another tag")
	assert.Empty(t, hints(snapshot.Messages{Place: inWorld, From: peerAt(2), Tag: 1}), "another sender")
	assert.Empty(t, hints(snapshot.Messages{From: peerAt(1), Tag: 1}), "another space")
}

package matching

import (
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// holdSpares stops the collector, which may take a dropped index at any time.
func holdSpares(t *testing.T) {
	old := debug.SetGCPercent(-1)
	t.Cleanup(func() { debug.SetGCPercent(old) })
}

// indexes returns the current index and the dropped ones that still exist.
func indexes[T any](q *queue[T]) []*index[T] {
	var all []*index[T]
	for _, spare := range q.spares {
		if x := spare.Value(); x != nil {
			all = append(all, x)
		}
	}
	return all
}

// steps is exact only under holdSpares.
func steps[T any](q *queue[T]) uint64 {
	n := q.steps
	for _, x := range indexes(q) {
		for i := range x.views {
			n += x.views[i].steps
		}
	}
	return n
}

func eachRig(t *testing.T, ws []workload, depths []int, body func(t *testing.T, r rig, depth int)) {
	for _, kind := range rigs {
		for _, w := range ws {
			for _, depth := range depths {
				t.Run(fmt.Sprintf("%s/%s/%d", kind.name, w.name, depth), func(t *testing.T) {
					body(t, kind.make(w, depth), depth)
				})
			}
		}
	}
}

// The bound is over twice the mean, so that no random seed reaches it.
const maxStepsPerMatch = 6

func TestStepsPerMatchDoNotGrowWithDepth(t *testing.T) {
	eachRig(t, workloads, []int{1000, 10_000, 100_000}, func(t *testing.T, r rig, depth int) {
		holdSpares(t)
		require.Equal(t, depth, r.round())
		assert.Positive(t, steps(r.q))
		assert.Less(t, steps(r.q), uint64(maxStepsPerMatch*depth))
	})
}

func TestSearchingAGrowingQueueDoesNotWalkItAgain(t *testing.T) {
	holdSpares(t)
	const depth = 50_000
	var u Unexpected[int]
	var p Posted[int]
	messages, receives := make([]Message[int], depth), make([]Receive[int], depth)
	for i := range depth {
		u.Add(&messages[i], 1, uint64(i))
		require.Nil(t, u.Find(Pattern{Source: 2, Ignore: ^uint64(0)}))
		p.Add(&receives[i], Pattern{Source: 1, Ignore: ^uint64(0)})
		require.Nil(t, p.Find(2, uint64(i)))
	}
	assert.Less(t, steps(&u.q), uint64(2*maxStepsPerMatch*depth))
	assert.Less(t, steps(&p.q), uint64(2*maxStepsPerMatch*depth))
}

func TestAMaskInUseKeepsItsTableWhileOthersComeAndGo(t *testing.T) {
	var u Unexpected[int]
	messages := make([]Message[int], 100)
	for i := range messages {
		u.Add(&messages[i], 1, uint64(i))
	}
	require.Nil(t, u.Find(Pattern{Source: 2}))
	for i := range uint64(3 * maxViews) {
		require.Nil(t, u.Find(Pattern{Source: 2, Ignore: i + 1}))
		walked := u.q.steps
		require.Nil(t, u.Find(Pattern{Source: 2}))
		require.Equal(t, walked, u.q.steps)
	}
	assert.Len(t, u.q.index.views, maxViews)
}

func TestKeysThatCollideInOneTableSpreadInAnother(t *testing.T) {
	const slots, keys = 1024, 200
	known, other := newTable(slots), newTable(slots)
	buckets, found := map[uint32]bool{}, 0
	for tag := uint64(0); found < keys && tag < 1<<24; tag++ {
		if k := (key{tag: tag}); known.bucket(k) == 0 {
			buckets[other.bucket(k)] = true
			found++
		}
	}
	require.Equal(t, keys, found)
	assert.Greater(t, len(buckets), keys/2)
}

func TestAShallowQueueBuildsNoIndex(t *testing.T) {
	eachRig(t, workloads[:1], []int{1, shallow}, func(t *testing.T, r rig, depth int) {
		require.Equal(t, depth, r.round())
		assert.Nil(t, r.q.index)
	})
}

func TestRepeatedRoundsAllocateNothing(t *testing.T) {
	eachRig(t, workloads[:2], []int{1, 100, 10_000, 100_000}, func(t *testing.T, r rig, depth int) {
		holdSpares(t)
		require.Equal(t, depth, r.round())
		assert.Zero(t, testing.AllocsPerRun(1, func() { r.round() }))
	})
}

func TestADrainedQueueGivesItsMemoryBack(t *testing.T) {
	eachRig(t, workloads[:1], []int{100_000}, func(t *testing.T, r rig, depth int) {
		require.Equal(t, depth, r.round())
		runtime.GC()
		for _, x := range indexes(r.q) {
			assert.LessOrEqual(t, len(x.entries), keptSlots)
		}
		assert.Equal(t, depth, r.round(), "it must work without its spares")
	})
}

func TestAMessageTakesAtMost56Bytes(t *testing.T) {
	assert.LessOrEqual(t, reflect.TypeFor[Message[*int]]().Size(), uintptr(56))
}

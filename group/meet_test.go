package group_test

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

// venue has listening nodes that all have one name.
type venue struct {
	t     *testing.T
	ctx   context.Context
	nodes []*spindle.Node
	addrs []string
}

func newVenue(t *testing.T, nodes int) *venue {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	v := &venue{t: t, ctx: ctx}
	for range nodes {
		node, err := spindle.Open(spindle.Config{Name: "twin", IgnoreEnv: true, LogLevel: "off"})
		require.NoError(t, err)
		t.Cleanup(func() { _ = node.Close() }) // its peers close too
		listener, err := node.Listen("127.0.0.1:0")
		require.NoError(t, err)
		v.nodes, v.addrs = append(v.nodes, node), append(v.addrs, listener.Addr())
	}
	return v
}

// come sends a node to the meeting "m", and returns a function that waits for the outcome.
func (v *venue) come(ctx context.Context, node, rank, size int) func() error {
	done := make(chan error, 1)
	go func() {
		done <- v.passBarrier(group.Meet(ctx, v.nodes[node], group.Meeting{Name: "m", Rank: rank, Size: size, Root: v.addrs[0], Addr: v.addrs[node]}))
	}()
	return sync.OnceValue(func() error { return <-done })
}

func (v *venue) passBarrier(g *group.Group, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(g.Barrier(v.ctx), g.Close())
}

// deadline returns a context whose deadline passes when the test says so.
func (v *venue) deadline() (context.Context, context.CancelFunc) {
	ctx, pass := context.WithCancel(context.Background())
	v.t.Cleanup(pass)
	return passedDeadline{ctx}, pass
}

type passedDeadline struct{ context.Context }

func (d passedDeadline) Err() error {
	if d.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

// Value hides the inner context, whose own error derived contexts would take.
func (passedDeadline) Value(any) any { return nil }

// seat is come, but returns once the node has heard from rank 0.
func (v *venue) seat(ctx context.Context, node, rank, size int) func() error {
	conns := make(chan *spindle.Conn, 1)
	defer v.nodes[node].Subscribe(func(e spindle.Event) {
		if c, ok := e.(spindle.Connected); ok && len(conns) == 0 {
			conns <- c.Conn
		}
	})()
	outcome := v.come(ctx, node, rank, size)
	conn := <-conns
	require.Eventually(v.t, func() bool {
		stats := conn.Stats()
		return stats.MessagesReceived > 0 && stats.UnmatchedMessages == 0
	}, time.Minute, time.Millisecond)
	return outcome
}

func requireAbsent(t *testing.T, err error, ranks ...int) {
	t.Helper()
	var absent *group.AbsentError
	require.ErrorAs(t, err, &absent)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Equal(t, ranks, absent.Ranks)
}

func TestNodesMeetAgainAndAtOnceUnderOtherNames(t *testing.T) {
	v := newVenue(t, 4)
	var wg sync.WaitGroup
	for rank, node := range v.nodes {
		for _, name := range []string{"a", "b"} {
			wg.Go(func() {
				for range 3 {
					g, err := group.Form(v.ctx, node, name, rank, v.addrs)
					if assert.NoError(t, v.passBarrier(g, err)) {
						assert.Equal(t, fmt.Sprint(name, rank, 4), fmt.Sprint(g.Name(), g.Rank(), g.Size()))
					}
				}
			})
		}
	}
	wg.Wait()
}

func TestAMeetingLeavesRankZeroOnlyItsNeighbours(t *testing.T) {
	const size = 8
	v := newVenue(t, size)
	var conns []*spindle.Conn
	var mu sync.Mutex
	v.nodes[0].Subscribe(func(e spindle.Event) {
		if c, ok := e.(spindle.Connected); ok {
			mu.Lock()
			defer mu.Unlock()
			conns = append(conns, c.Conn)
		}
	})
	var wg sync.WaitGroup
	for rank, node := range v.nodes {
		wg.Go(func() {
			_, err := group.Form(v.ctx, node, "m", rank, v.addrs)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	require.Eventually(t, func() bool {
		mu.Lock()
		defer mu.Unlock()
		open := 0
		for _, conn := range conns {
			if conn.Err() == nil {
				open++
			}
		}
		return len(conns) == size-1+2 && open == 2
	}, time.Minute, time.Millisecond)
}

func TestARankWaitsForRankZeroToListen(t *testing.T) {
	v := newVenue(t, 2)
	v.addrs[0] = "unix:" + filepath.Join(t.TempDir(), "r")
	soon, cancel := context.WithTimeout(v.ctx, 200*time.Millisecond)
	defer cancel()
	patient := v.come(v.ctx, 1, 1, 2)
	requireAbsent(t, v.come(soon, 1, 1, 2)(), 0)

	_, err := v.nodes[0].Listen(v.addrs[0])
	require.NoError(t, err)
	require.NoError(t, v.come(v.ctx, 0, 0, 2)())
	require.NoError(t, patient())
}

func TestEveryRankHearsWhoNeverArrivedWhicheverDeadlineIsFirst(t *testing.T) {
	v := newVenue(t, 3)
	rootCtx, endRoot := v.deadline()
	earlyCtx, endEarly := v.deadline()
	root, early, late := v.come(rootCtx, 0, 0, 5), v.seat(earlyCtx, 1, 1, 5), v.seat(v.ctx, 2, 3, 5)
	endEarly()
	requireAbsent(t, early(), 2, 4)
	endRoot()
	requireAbsent(t, root(), 2, 4)
	requireAbsent(t, late(), 2, 4)
	assert.EqualError(t, late(), `group: meet "m": ranks 2, 4 never arrived: context deadline exceeded`)
}

func TestARankThatLeftIsMissedAndMayComeAgain(t *testing.T) {
	v := newVenue(t, 4)
	root, doomed := v.come(v.ctx, 0, 0, 3), v.seat(v.ctx, 1, 1, 3)
	ended, end := context.WithCancel(v.ctx)
	end()
	_ = v.nodes[1].Shutdown(ended) // an abort, as in a crash
	require.ErrorIs(t, doomed(), spindle.ErrClosed)
	again, last := v.seat(v.ctx, 3, 1, 3), v.come(v.ctx, 2, 2, 3)
	require.NoError(t, errors.Join(root(), again(), last()))

	v = newVenue(t, 3)
	rootCtx, endRoot := v.deadline()
	leaverCtx, leave := v.deadline()
	root, leaver := v.come(rootCtx, 0, 0, 3), v.seat(leaverCtx, 1, 1, 3)
	leave()
	requireAbsent(t, leaver(), 2)
	last = v.seat(v.ctx, 2, 2, 3)
	endRoot()
	assert.ErrorContains(t, root(), "rank 1 arrived, but left again")
	requireAbsent(t, last(), 1)
}

func TestRanksThatDisagreeAllGetTheReason(t *testing.T) {
	for want, intruder := range map[string][2]int{"two nodes came as rank 1": {1, 3}, "it is 3 at rank 0, and 4 at rank 2": {2, 4}} {
		v := newVenue(t, 3)
		for _, outcome := range []func() error{v.come(v.ctx, 0, 0, 3), v.seat(v.ctx, 1, 1, 3), v.come(v.ctx, 2, intruder[0], intruder[1])} {
			assert.ErrorContains(t, outcome(), want)
		}
	}
}

func TestAnotherVersionOrNonsenseEndsAMeetingWithTheReason(t *testing.T) {
	v := newVenue(t, 2)
	tag := fnv.New64a()
	fmt.Fprint(tag, "m")
	for request, want := range map[string]string{
		`{"version":2,"rank":"x"}`:                         "version 2",
		`{"version":1,"verb":"arrive","rank":-1,"size":2}`: "malformed request",
		`{"version":1,"verb":"sing"}`:                      "unknown kind",
		"\x00":                                             "malformed message",
	} {
		conn, err := v.nodes[1].Dial(v.ctx, v.addrs[0])
		require.NoError(t, err)
		conn = v.nodes[1].Space("spindle/meet").On(conn)
		require.NoError(t, conn.Send(v.ctx, spindle.Tag(tag.Sum64()), []byte(request)))
		assert.ErrorContains(t, v.come(v.ctx, 0, 0, 2)(), want)
		answer, err := conn.RecvMessage(v.ctx, spindle.AnyTag)
		require.NoError(t, err)
		assert.Contains(t, string(answer.Data), want)
	}
}

func TestAWrongMeetingFailsAtOnce(t *testing.T) {
	v := newVenue(t, 1)
	for want, m := range map[string]group.Meeting{
		"size 0":                {},
		"rank 2: want 0 to 1":   {Rank: 2, Size: 2},
		"has no address":        {Size: 1},
		"no address for rank 0": {Rank: 1, Size: 2, Addr: v.addrs[0]},
		"reach rank 0":          {Rank: 1, Size: 2, Addr: v.addrs[0], Root: "nonsense"},
	} {
		_, err := group.Meet(v.ctx, v.nodes[0], m)
		assert.ErrorContains(t, err, want)
	}
}

func TestAbsentRanksPrintAsRanges(t *testing.T) {
	err := &group.AbsentError{Ranks: []int{1, 2, 5, 6, 7}, Err: context.Canceled}
	assert.EqualError(t, err, "ranks 1, 2, 5-7 never arrived: context canceled")
	for rank := 10; rank < 1000; rank += 2 {
		err.Ranks = append(err.Ranks, rank)
	}
	assert.ErrorContains(t, err, "66 and 466 more never")
}

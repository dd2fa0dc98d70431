package promises

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/testkit"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const fullAllocRounds = 2000

// allocRounds is how many rounds make one run.
var allocRounds = scaled(fullAllocRounds, 200)

// assertNoAllocations counts the allocations of the whole process, the poller's
// included, over many rounds after as many to warm up. The runtime and the
// control plane make a few of their own meanwhile, which is why the bound is one
// in twenty rounds and not none at all. Those few can outweigh a run that is
// scaled down, so runs add up, to the full number at most, until both sides know.
func assertNoAllocations(s *side, size int, run func() error) {
	bound := func(rounds int) int { return max(rounds/20, rounds*s.AllocationsToRegister(size)) }
	require.NoError(s, run())
	testkit.StockWaiters() // before the other side counts, which may share the process
	s.Sync("warm")
	count, done := 0, 0
	for settled := false; !settled && done < fullAllocRounds; {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := run()
		runtime.ReadMemStats(&after)
		require.NoError(s, err)
		count, done = count+int(after.Mallocs-before.Mallocs), done+allocRounds
		if done < fullAllocRounds {
			settled = agree(s, count < bound(done) || count >= bound(fullAllocRounds))
		}
	}
	s.Logf("%d allocations in %d rounds", count, done)
	assert.Less(s, count, bound(done))
}

// agree reports whether both sides say yes. It avoids the side channel, which
// would allocate in a process that is still counting.
func agree(s *side, yes bool) bool {
	const no, aye, either = 8, 9, 1
	tag := spindle.Tag(no)
	if yes {
		tag = aye
	}
	require.NoError(s, s.Conn.Send(s.Ctx, tag, nil))
	status, err := s.Conn.Recv(s.Ctx, spindle.Match{Tag: no, Ignore: either}, nil)
	require.NoError(s, err)
	return yes && status.Tag == aye
}

// rounds returns a function that repeats round until it fails.
func rounds(round func() error) func() error {
	return func() (err error) {
		for i := 0; i < allocRounds && err == nil; i++ {
			err = round()
		}
		return err
	}
}

// eachPath runs f for each protocol, and with a sleep in every round.
func eachPath(t *testing.T, f func(t *testing.T, sc scene, size int)) {
	if harness.Race {
		t.Skip("under -race, sync.Pool drops a quarter of what it is given: the run without it counts")
	}
	const eager = 16 * kib
	for name, c := range map[string]struct {
		size int
		poll spindle.PollMode
	}{
		"small":     {8, spindle.PollDefault},
		"announced": {4 * eager, spindle.PollDefault},
		"sleep":     {8, spindle.PollSleep},
	} {
		t.Run(name, func(t *testing.T) {
			f(t, scene{Config: spindle.Config{Poll: c.poll}, Tune: eagerLimit(eager)}, c.size)
		})
	}
}

func call(s *side, size int) {
	data, buf := harness.Payload(1, size), make([]byte, size)
	assertNoAllocations(s, size, rounds(func() error {
		if err := s.Conn.Send(s.Ctx, 1, data); err != nil {
			return err
		}
		return errorOf(s.Conn.Recv(s.Ctx, tagged(2), buf))
	}))
	assert.NoError(s, harness.Check(buf, 1))
}

func TestSendAndRecvAllocateNothing(t *testing.T) {
	eachPath(t, func(t *testing.T, sc scene, size int) {
		sc.Run(t, func(s *side) { call(s, size) }, func(s *side) {
			buf := make([]byte, size)
			assertNoAllocations(s, size, rounds(func() error {
				status, err := s.Node.Recv(s.Ctx, tagged(1), buf)
				if err != nil {
					return err
				}
				return status.Conn.Send(s.Ctx, 2, buf)
			}))
		})
	})
}

func TestHandlersAndReplyAllocateNothing(t *testing.T) {
	eachPath(t, func(t *testing.T, sc scene, size int) {
		sc.Run(t, func(s *side) { call(s, size) }, func(s *side) {
			handled, done := 0, make(chan error, 2*allocRounds)
			s.Node.Handle(tagged(1), func(m spindle.Message) {
				handled++
				if err := m.Reply(2, m.Data); err != nil || handled%allocRounds == 0 {
					done <- err
				}
			})
			assertNoAllocations(s, size, func() error { return harness.Take(s, "the handler", done) })
		})
	})
}

func TestUnexpectedMessagesAndReleasedRequestsAllocateNothing(t *testing.T) {
	eachPath(t, func(t *testing.T, sc scene, size int) {
		both := func(s *side) {
			data, buf := harness.Payload(1, size), make([]byte, size)
			assertNoAllocations(s, size, rounds(func() error {
				sent := s.Conn.PostSend(1, data)
				if _, err := s.Conn.Probe(s.Ctx, tagged(1)); err != nil {
					return err
				}
				received := s.Conn.PostRecv(tagged(1), buf)
				for _, r := range [...]*spindle.Request{received, sent} {
					if _, err := r.Wait(s.Ctx); err != nil {
						return err
					}
					r.Release()
				}
				return nil
			}))
			assert.NoError(s, harness.Check(buf, 1))
		}
		sc.Run(t, both, both)
	})
}

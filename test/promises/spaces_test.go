package promises

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// in returns the side's connection in the space of that name.
func in(s *side, name string) *spindle.Conn { return s.Node.Space(name).On(s.Conn) }

func TestAWildcardNeverTakesAnotherSpacesMessage(t *testing.T) {
	names := []string{"a", "A", "a/b", "\x00\xff", strings.Repeat("n", 255)}
	scene{}.Run(t, func(s *side) {
		wildcards := []posted{post(s.Node, spindle.AnyTag, 8), post(s.Conn, spindle.AnyTag, 8), post(s.Node.Space("b"), spindle.AnyTag, 8)}
		tags, _ := record(s.Node, spindle.AnyTag)
		s.Signal("posted")
		awaitUnmatched(s, s.Conn, 2*len(names))
		for id := len(names) - 1; id >= 0; id-- {
			space := s.Node.Space(names[id])
			assert.Equal(s, names[id], space.Name())
			assert.Same(s, s.Conn, recv(s, space, spindle.AnyTag, id, 8).Conn)
			assert.Same(s, s.Conn, recv(s, space.On(s.Conn), spindle.AnyTag, id, announced).Conn)
			assertNothingQueued(s, space)
		}
		for _, p := range wildcards {
			assert.True(s, p.Cancel())
		}
		assert.Empty(s, tags)
	}, func(s *side) {
		s.Await("posted")
		for id, name := range names {
			send(s, in(s, name), 1, id, 8)
			send(s, in(s, name), 1, id, announced)
		}
	})
}

func TestTheEmptyNameIsTheDefaultSpace(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		recv(s, s.Node.Space(""), tagged(1), 1, 8)
		recv(s, s.Conn, tagged(1), 2, 8)
	}, func(s *side) {
		send(s, s.Conn, 1, 1, 8)
		send(s, s.Node.Space("").On(in(s, "other")), 1, 2, 8)
	})
}

func TestMessagesWaitForASpaceThatIsNotOpenYet(t *testing.T) {
	count := scaled(200, 40)
	scene{Config: spindle.Config{ConnBudget: mib}}.Run(t, func(s *side) {
		awaitUnmatched(s, s.Conn, count)
		assert.LessOrEqual(s, s.Conn.Stats().UnmatchedBytes, mib)
		recvSeries(s, s.Node.Space("late"), 1, count, mixedSize)
	}, func(s *side) {
		require.NoError(s, spindle.WaitAll(s.Ctx, postSeries(in(s, "late"), 1, count, mixedSize)...))
	})
}

func TestAStalledSpaceDoesNotStallAnother(t *testing.T) {
	for name, c := range map[string]struct {
		stalled, moving string
		used            bool
	}{
		"the default space moves": {"stuck", "", true},
		"a used space moves":      {"", "free", true},
		"a new space moves":       {"", "free", false},
	} {
		t.Run(name, func(t *testing.T) {
			scene{Config: spindle.Config{ConnBudget: minBudget}}.Run(t, func(s *side) {
				if c.used {
					ping(s, in(s, c.moving), 1)
				}
				requests := exhaust(s, in(s, c.stalled), 1)
				ping(s, in(s, c.moving), mixedCount(40))
				sendSeries(s, in(s, c.moving), 2, scaled(1000, 300), always(kib))
				assert.False(s, isDone(requests[exhausting-1]))
				s.Signal("moved")
				require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
			}, func(s *side) {
				if c.used {
					pong(s, in(s, c.moving), 1)
				}
				pong(s, in(s, c.moving), mixedCount(40))
				recvSeries(s, in(s, c.moving), 2, scaled(1000, 300), always(kib))
				s.Await("moved")
				recvExhausting(s, in(s, c.stalled), 1)
			})
		})
	}
}

func TestReplyAnswersInTheMessagesSpace(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		space := s.Node.Space("service")
		space.Handle(tagged(tagPing), func(m spindle.Message) {
			assert.Same(s, s.Conn, m.Conn)
			assert.NoError(s, m.Reply(tagPong, m.Data))
		})
		m, err := space.RecvMessage(s.Ctx, tagged(1))
		require.NoError(s, err)
		assert.NoError(s, m.Reply(2, m.Data))
	}, func(s *side) {
		c := in(s, "service")
		ping(s, c, 16)
		send(s, c, 1, 1, 8)
		recv(s, c, tagged(2), 1, 8)
		assertNothingQueued(s, s.Conn)
	})
}

func TestClosingAConnectionEndsItInEverySpace(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		waiting := post(in(s, "b"), spindle.AnyTag, 0)
		sendSeries(s, in(s, "a"), 1, 8, mixedSize)
		require.NoError(s, s.Conn.Close())
		assert.ErrorIs(s, outcome(s, waiting.Request), spindle.ErrClosed)
		assertSendsFail(s, in(s, "a"), spindle.ErrClosed)
		assertSendsFail(s, in(s, "new"), spindle.ErrClosed)
	}, func(s *side) {
		assert.ErrorIs(s, recvError(s, in(s, "b")), io.EOF)
		recvSeries(s, in(s, "a"), 1, 8, mixedSize)
		assertReceivesFail(s, in(s, "a"), io.EOF)
		assertReceivesFail(s, in(s, "newer"), io.EOF)
	})
}

func TestSpacesPastTheLimitsAreAnErrorAndTheConnectionGoesOn(t *testing.T) {
	const maxSpaces = 1024
	scene{}.Run(t, func(s *side) {
		assert.Error(s, in(s, strings.Repeat("n", 256)).Send(s.Ctx, 1, nil))
		used := 0
		for used <= maxSpaces && in(s, strconv.Itoa(used)).Send(s.Ctx, 1, harness.Payload(used, 8)) == nil {
			used++
		}
		assert.Contains(s, []int{maxSpaces - 1, maxSpaces}, used, "the default space may count as one")
		harness.Tell(s.Line, "used", used)
		ping(s, s.Conn, 8)
	}, func(s *side) {
		for id := range harness.Hear[int](s.Line, "used") {
			recv(s, s.Node.Space(strconv.Itoa(id)), tagged(1), id, 8)
		}
		pong(s, s.Conn, 8)
	})
}

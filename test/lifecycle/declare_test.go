package lifecycle

// On demand: a connection can be declared without being made.

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var strangers = scene{Apart: true, Unconnected: true}

// contact is what it takes to declare a connection.
type contact struct{ Name, Addr string }

// introduce makes both sides listen, and returns the other's contact.
func introduce(s *side) contact {
	s.Listener = listen(s, s.Node, harness.Loopback)
	harness.Tell(s.Line, "contact", contact{s.Node.Name(), s.Listener.Addr()})
	return harness.Hear[contact](s.Line, "contact")
}

func declare(s *side, other contact) *spindle.Conn {
	c, err := s.Node.Declare(other.Name, other.Addr)
	require.NoError(s, err)
	return c
}

func accept(s *side) *spindle.Conn {
	c, err := s.Listener.Accept(s.Ctx)
	require.NoError(s, err)
	return c
}

func assertNothingToAccept(s *side) {
	_, err := s.Listener.Accept(within(s, moment))
	assert.ErrorIs(s, err, context.DeadlineExceeded)
}

// vacant is an address in the scene's own folder, where nobody listens yet.
func vacant() string { return "unix:" + filepath.Join(os.TempDir(), "vacant") }

func TestAThousandDeclaredConnectionsCostNoDescriptorOrGoroutine(t *testing.T) {
	strangers.Run(t, func(s *side) {
		other := introduce(s)
		held, goroutines := s.Holdings(), runtime.NumGoroutine()
		for i := range 1000 {
			post(declare(s, contact{"absent" + strconv.Itoa(i), other.Addr}), 0)
		}
		c := declare(s, other)
		s.Until("the actors to rest", func() bool { return runtime.NumGoroutine() <= goroutines })
		assert.Empty(s, harness.Added(held, s.Holdings()))
		s.Sync("declared")
		s.Sync("undisturbed")
		exchange(s, c)
	}, func(s *side) {
		introduce(s)
		s.Sync("declared")
		assertNothingToAccept(s)
		s.Sync("undisturbed")
		exchange(s, accept(s))
	})
}

func TestTheFirstSendMakesADeclaredConnectionAndAReceiveMayComeBefore(t *testing.T) {
	eachVariant(t, func(t *testing.T, config spindle.Config) {
		scene{Apart: true, Unconnected: true, Config: config}.Run(t, func(s *side) {
			events := subscribe(s.Node)
			other := introduce(s)
			c := declare(s, other)
			early := post(c, 1)
			requirePending(s, early.Request)
			assert.Empty(s, c.Plugin())
			assert.NoError(s, c.Err())
			assert.Empty(s, events)
			assert.Same(s, c, declare(s, other))

			send(s, c, 0)
			early.arrives(s)
			assert.Equal(s, spindle.Connected{Conn: c}, harness.Take(s, "an event", events))
			assert.Equal(s, s.Plugin.Name, c.Plugin())
			assert.Equal(s, other.Name, c.PeerName())
			assert.Same(s, c, declare(s, other))
		}, func(s *side) {
			other := introduce(s)
			c := accept(s)
			assert.Same(s, c, declare(s, other), "the peer has made it already")
			recv(s, c, 0)
			send(s, c, 1)
		})
	})
}

func TestANodeMayDeclareAConnectionToItself(t *testing.T) {
	scene{Unconnected: true, Only: []string{"self"}}.Run(t, func(s *side) {
		s.Listener = listen(s, s.Node, harness.Loopback)
		c := declare(s, contact{s.Node.Name(), s.Listener.Addr()})
		send(s, c, 0)
		recv(s, accept(s), 0)
		assert.Equal(s, "self", c.Plugin())
	}, idle)
}

func TestFlushAndTrySendMakeADeclaredConnectionToo(t *testing.T) {
	for name, start := range map[string]func(*side, *spindle.Conn){
		"Flush": func(s *side, c *spindle.Conn) { require.NoError(s, c.Flush(s.Ctx)) },
		"TrySend": func(s *side, c *spindle.Conn) {
			require.ErrorIs(s, c.TrySend(99, nil), spindle.ErrWouldBlock)
		},
	} {
		t.Run(name, func(t *testing.T) {
			strangers.Run(t, func(s *side) {
				c := declare(s, introduce(s))
				start(s, c)
				s.Await("accepted")
				exchange(s, c)
			}, func(s *side) {
				introduce(s)
				c := accept(s)
				s.Signal("accepted")
				exchange(s, c)
			})
		})
	}
}

func TestADeclaredConnectionWithoutAnAddressWaitsForThePeer(t *testing.T) {
	strangers.Run(t, func(s *side) {
		c := declare(s, contact{Name: introduce(s).Name})
		waiting := postSend(c, 0)
		requirePending(s, waiting)
		s.Signal("waiting")
		recv(s, c, 1)
		assert.NoError(s, outcome(s, waiting))
		assertNothingToAccept(s)
	}, func(s *side) {
		c := declare(s, introduce(s))
		s.Await("waiting")
		send(s, c, 1)
		recv(s, c, 0)
	})
}

func TestBothSidesStartingAtOnceGetOneConnectionAndLoseNothing(t *testing.T) {
	for name, rounds := range map[string]int{"plain": 200, "both": 30} {
		both := func(s *side) {
			events := subscribe(s.Node)
			other := introduce(s)
			for range rounds {
				c := declare(s, other)
				s.Sync("declared")
				first, second := postSend(c, 0), postSend(c, 1)
				recvSeries(s, c, 2)
				require.NoError(s, spindle.WaitAll(s.Ctx, first, second))
				s.Sync("received")
				require.NoError(s, c.Close())
				require.Equal(s, spindle.Connected{Conn: c}, harness.Take(s, "an event", events))
				require.Equal(s, spindle.Closed{Conn: c}, harness.Take(s, "an event", events))
			}
			assertNothingToAccept(s)
			assert.Empty(s, events)
			assert.Empty(s, s.Logged())
		}
		t.Run(name, func(t *testing.T) {
			scene{Apart: true, Unconnected: true, Config: variants[name]}.Run(t, both, both)
		})
	}
}

func TestADeclaredConnectionKeepsDiallingUntilThePeerListens(t *testing.T) {
	strangers.Run(t, func(s *side) {
		waiting := postSend(declare(s, contact{harness.PeerName(0), vacant()}), 0)
		requirePending(s, waiting)
		s.Signal("dialling")
		assert.NoError(s, outcome(s, waiting))
	}, func(s *side) {
		s.Await("dialling")
		s.Listener = listen(s, s.Node, vacant())
		recv(s, accept(s), 0)
	})
}

func TestADeclaredPeerThatCannotBeReachedIsLost(t *testing.T) {
	const limit = 200 * time.Millisecond
	config := spindle.Config{HandshakeTimeout: limit}
	scene{Unconnected: true, Quiet: true, Only: []string{"tcp"}, Config: config}.Run(t, func(s *side) {
		absent := contact{"absent", vacant()}
		c := declare(s, absent)
		early, start := post(c, 0), time.Now()
		err := c.Send(s.Ctx, 0, nil)
		assert.GreaterOrEqual(s, time.Since(start), limit)
		assert.ErrorIs(s, err, spindle.ErrPeerLost)
		assert.NotErrorIs(s, err, context.DeadlineExceeded, "that would be the caller's context")
		assert.ErrorContains(s, err, absent.Addr)
		assert.ErrorIs(s, outcome(s, early.Request), spindle.ErrPeerLost)
		assert.NotSame(s, c, declare(s, absent), "a new declaration starts afresh")
	}, idle)
}

func TestADeclaredConnectionIsNotMadeToANodeOfAnotherName(t *testing.T) {
	strangers.Run(t, func(s *side) {
		c := declare(s, contact{"somebody else", introduce(s).Addr})
		assert.ErrorIs(s, c.Send(s.Ctx, 0, nil), spindle.ErrPeerLost)
		s.Signal("failed")
	}, func(s *side) {
		introduce(s)
		s.Await("failed")
		_, err := s.Node.TryProbe(spindle.AnyTag)
		assert.ErrorIs(s, err, spindle.ErrWouldBlock)
	})
}

func TestASendThatEndsBeforeTheConnectionIsMadeSendsNothing(t *testing.T) {
	strangers.Run(t, func(s *side) {
		c := declare(s, contact{harness.PeerName(0), vacant()})
		require.ErrorIs(s, c.Send(within(s, moment), 99, nil), context.DeadlineExceeded)
		s.Signal("ended")
		send(s, c, 0)
		assert.NoError(s, c.Close())
	}, func(s *side) {
		s.Await("ended")
		s.Listener = listen(s, s.Node, vacant())
		c := accept(s)
		recv(s, c, 0)
		assert.ErrorIs(s, recvError(s, c), io.EOF)
	})
}

func TestClosingAConnectionThatWasNeverMadeIsNilAndHasNoEvents(t *testing.T) {
	scene{Unconnected: true, Only: []string{"tcp"}}.Run(t, func(s *side) {
		events := subscribe(s.Node)
		unused, dialling := declare(s, contact{"unused", vacant()}), declare(s, contact{"dialling", vacant()})
		early, waiting := post(unused, 0), postSend(dialling, 0)
		requirePending(s, waiting)
		assert.NoError(s, unused.Close())
		assert.NoError(s, dialling.Close())
		assert.ErrorIs(s, outcome(s, early.Request), spindle.ErrClosed)
		assert.ErrorIs(s, outcome(s, waiting), spindle.ErrClosed)

		left := declare(s, contact{"left", vacant()})
		assert.NoError(s, s.Node.Close())
		assert.ErrorIs(s, left.Err(), spindle.ErrClosed)
		assert.Empty(s, events)
		_, err := s.Node.Declare("late", vacant())
		assert.ErrorIs(s, err, spindle.ErrClosed)
	}, idle)
}

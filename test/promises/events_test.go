package promises

import (
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func subscribe(s *side) <-chan spindle.Event {
	events := make(chan spindle.Event, 100)
	s.Node.Subscribe(func(e spindle.Event) { events <- e })
	return events
}

// awaitEvent skips events of other kinds.
func awaitEvent[E spindle.Event](s *side, events <-chan spindle.Event) E {
	for {
		if e, ok := harness.Take(s, "an event", events).(E); ok {
			return e
		}
	}
}

func TestEventsTellOfEachConnectionsStartAndEnd(t *testing.T) {
	scene{Apart: true}.Run(t, func(s *side) {
		events := subscribe(s)
		for _, orderly := range []bool{true, false} {
			s.Signal("dial")
			c := s.Connect()
			for awaitEvent[spindle.Connected](s, events).Conn != c {
				continue // the scene's own connection may be announced late
			}
			s.Signal("end")
			switch e := harness.Take(s, "the end", events).(type) {
			case spindle.Closed:
				assert.True(s, orderly && e.Conn == c)
			case spindle.Lost:
				assert.True(s, !orderly && e.Conn == c)
				assert.ErrorIs(s, e.Err, spindle.ErrPeerLost)
			default:
				s.Errorf("unexpected %T", e)
			}
		}
	}, func(s *side) {
		for _, orderly := range []bool{true, false} {
			s.Await("dial")
			c := s.Connect()
			s.Await("end")
			if orderly {
				require.NoError(s, c.Close())
			} else {
				c.Abort()
			}
		}
	})
}

func TestWatchTellsAnActorThatAConnectionHasEnded(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		watching, ended := make(chan struct{}), make(chan *actor.PID, 1)
		root := s.Node.System().Root
		watcher := root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
			switch m := c.Message().(type) {
			case *actor.Started:
				c.Watch(s.Conn.PID())
				close(watching)
			case *actor.Terminated:
				ended <- m.Who
			}
		}))
		harness.Take(s, "the watcher", watching)
		ping(s, s.Conn, 1)
		assert.Empty(s, ended)
		s.Signal("close")
		assert.Equal(s, s.Conn.PID().GetId(), harness.Take(s, "Terminated", ended).GetId())
		assert.NoError(s, root.StopFuture(watcher).Wait())
	}, func(s *side) {
		pong(s, s.Conn, 1)
		s.Await("close")
		assert.NoError(s, s.Conn.Close())
	})
}

package spindle_test

import (
	"context"
	"io"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func ctlEvents(node *spindle.Node) chan spindle.Event {
	events := make(chan spindle.Event, 1024)
	node.Subscribe(func(e spindle.Event) { events <- e })
	return events
}

// ctlStory closes node, and returns the events that have not been read yet.
func ctlStory(t *testing.T, node *spindle.Node, events chan spindle.Event) (story []spindle.Event) {
	t.Helper()
	require.NoError(t, node.Close())
	for len(events) > 0 {
		story = append(story, <-events)
	}
	return story
}

// ctlWatch returns once an actor of the user's watches conn.
func ctlWatch(t *testing.T, node *spindle.Node, conn *spindle.Conn) <-chan *actor.PID {
	terminated, watching := make(chan *actor.PID, 1), make(chan struct{})
	node.System().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch msg := ctx.Message().(type) {
		case *actor.Started:
			ctx.Watch(conn.PID())
			close(watching)
		case *actor.Terminated:
			terminated <- msg.Who
			ctx.Stop(ctx.Self())
		}
	}))
	ctlAwait(t, watching)
	return terminated
}

// ctlBomb panics inside whichever actor receives it.
type ctlBomb struct{}

func (ctlBomb) GetAutoResponse(actor.Context) any { panic("bomb") }

func TestAnOrderlyCloseIsConnectedThenClosedOnBothSides(t *testing.T) {
	ctlOnEachPlugin(t, func(t *testing.T, config spindle.Config) {
		server := ctlOpen(t, config)
		config.System = server.System()
		client := ctlOpen(t, config)
		serverEvents, clientEvents := ctlEvents(server), ctlEvents(client)
		streamed := make(chan spindle.Event, 16)
		config.System.EventStream.Subscribe(func(event any) {
			if e, ok := event.(spindle.Event); ok {
				streamed <- e
			}
		})
		a, b := ctlConnect(t, client, ctlListen(t, server))
		watch := ctlWatch(t, server, b)
		require.NoError(t, a.Close())
		assert.True(t, b.PID().Equal(ctlAwait(t, watch)))

		assert.True(t, ctlTells(ctlStory(t, client, clientEvents), spindle.Connected{Conn: a}, spindle.Closed{Conn: a}))
		assert.True(t, ctlTells(ctlStory(t, server, serverEvents), spindle.Connected{Conn: b}, spindle.Closed{Conn: b}))
		assert.Len(t, streamed, 4)
	})
}

// ctlTells compares connections by identity, where assert.Equal would look inside.
func ctlTells(story []spindle.Event, first, second spindle.Event) bool {
	return len(story) == 2 && story[0] == first && story[1] == second
}

func TestEndingAConnectionEarlyIsALossToThePeerAndSparesOthers(t *testing.T) {
	ways := map[string]func(*testing.T, *actor.RootContext, *spindle.Conn){
		"abort": func(t *testing.T, _ *actor.RootContext, c *spindle.Conn) {
			c.Abort()
			assert.ErrorIs(t, c.TrySend(1, nil), spindle.ErrClosed)
		},
		"stop":   func(_ *testing.T, root *actor.RootContext, c *spindle.Conn) { root.Stop(c.PID()) },
		"poison": func(_ *testing.T, root *actor.RootContext, c *spindle.Conn) { root.Poison(c.PID()) },
		"panic":  func(_ *testing.T, root *actor.RootContext, c *spindle.Conn) { root.Send(c.PID(), ctlBomb{}) },
	}
	ctlOnEachPlugin(t, func(t *testing.T, config spindle.Config) {
		for way, end := range ways {
			t.Run(way, func(t *testing.T) {
				ctlNoLeaks(t)
				server := ctlOpen(t, config)
				logged := config
				var log ctlLog
				log, logged.Logger = newCtlLog()
				client := ctlOpen(t, logged)
				serverEvents, clientEvents := ctlEvents(server), ctlEvents(client)
				l := ctlListen(t, server)
				victim, peer := ctlConnect(t, client, l)
				a, b := ctlConnect(t, client, l)
				for range 2 {
					require.IsType(t, spindle.Connected{}, ctlAwait(t, serverEvents))
					require.IsType(t, spindle.Connected{}, ctlAwait(t, clientEvents))
				}

				watch := ctlWatch(t, client, victim)
				end(t, client.System().Root, victim)
				ctlAwait(t, watch)
				if event := ctlAwait(t, clientEvents); way == "panic" {
					require.IsType(t, spindle.Lost{}, event)
					assert.ErrorContains(t, event.(spindle.Lost).Err, "bomb")
					assert.ErrorIs(t, ctlRecvErr(t, victim), spindle.ErrPeerLost)
					assert.Contains(t, ctlAwait(t, log), "ctlBomb.GetAutoResponse", "the stack")
				} else {
					assert.True(t, event == spindle.Closed{Conn: victim})
					assert.ErrorIs(t, ctlRecvErr(t, victim), spindle.ErrClosed)
				}
				lost, ok := ctlAwait(t, serverEvents).(spindle.Lost)
				require.True(t, ok)
				assert.Same(t, peer, lost.Conn)
				assert.ErrorIs(t, lost.Err, spindle.ErrPeerLost)
				assert.ErrorIs(t, peer.Close(), spindle.ErrPeerLost)

				ctlWorks(t, a, b)
				assert.Len(t, ctlStory(t, client, clientEvents), 1)
				assert.Len(t, ctlStory(t, server, serverEvents), 1)
			})
		}
	})
}

func TestALinkThatPanicsInStartOrCloseStillEndsItsConnection(t *testing.T) {
	ctlNoLeaks(t)
	plugin := &ctlPlugin{name: "hooked"}
	node := ctlOpen(t, plugin.config())
	events, l := ctlEvents(node), ctlListen(t, node)
	a, b := ctlConnect(t, node, l)
	plugin.panics.Store(true)
	require.NoError(t, a.Close())
	assert.ErrorIs(t, ctlRecvErr(t, b), io.EOF)

	conn, err := node.Dial(ctlContext(t), l.Addr())
	require.NoError(t, err)
	assert.ErrorContains(t, ctlRecvErr(t, conn), "in Start")
	for range 8 {
		ctlAwait(t, events)
	}
	assert.Empty(t, ctlStory(t, node, events))
	assert.Zero(t, plugin.links.Load())
}

func TestWatchingAnEndedConnectionGivesTerminated(t *testing.T) {
	ctlNoLeaks(t)
	node := ctlOpen(t, spindle.Config{})
	conn, _ := ctlConnect(t, node, ctlListen(t, node))
	require.NoError(t, node.Close())
	assert.True(t, conn.PID().Equal(ctlAwait(t, ctlWatch(t, node, conn))))
}

func TestASubscriberThatBlocksOrPanicsStallsNoConnection(t *testing.T) {
	log, logger := newCtlLog()
	node := ctlOpen(t, spindle.Config{Logger: logger})
	blocked, release := context.WithCancel(t.Context())
	defer release()
	node.Subscribe(func(spindle.Event) { panic("in a subscriber") })
	node.System().EventStream.Subscribe(func(any) {
		<-blocked.Done()
		panic("on the stream")
	})
	events, l := ctlEvents(node), ctlListen(t, node)
	for range 3 {
		a, b := ctlConnect(t, node, l)
		ctlWorks(t, a, b)
		require.NoError(t, a.Close())
	}
	release()
	assert.Len(t, ctlStory(t, node, events), 12)
	assert.Contains(t, ctlAwait(t, log), "in a subscriber")
}

func TestASubscriberOrAnActorMayCloseAConnection(t *testing.T) {
	server, client := ctlOpen(t, spindle.Config{}), ctlOpen(t, spindle.Config{})
	l, results := ctlListen(t, server), make(chan error, 2)
	unsubscribe := server.Subscribe(func(e spindle.Event) {
		if connected, ok := e.(spindle.Connected); ok {
			results <- connected.Conn.Close()
		}
	})
	conn, err := client.Dial(ctlContext(t), l.Addr())
	require.NoError(t, err)
	require.NoError(t, ctlAwait(t, results))
	assert.ErrorIs(t, ctlRecvErr(t, conn), io.EOF)

	unsubscribe()
	conn, accepted := ctlConnect(t, client, l)
	ctlWorks(t, conn, accepted)
	server.System().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if _, ok := ctx.Message().(*actor.Started); ok {
			results <- accepted.Close()
		}
	}))
	require.NoError(t, ctlAwait(t, results))
	assert.ErrorIs(t, ctlRecvErr(t, conn), io.EOF)
	require.NoError(t, server.Close())
	assert.Empty(t, results, "the subscriber is gone")
}

package spindle_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
)

// ctlStranger serves one connection: it sends reply, and reads until the dialler
// hangs up. The channel says when the dialler arrived, and then when it left.
func ctlStranger(t *testing.T, reply string) (addr string, steps <-chan struct{}) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	step := make(chan struct{}, 2)
	var server sync.WaitGroup
	server.Go(func() {
		sock, err := l.Accept()
		if err != nil {
			return
		}
		defer sock.Close()
		defer context.AfterFunc(t.Context(), func() { sock.Close() })()
		step <- struct{}{}
		// Both fail if the dialler has hung up, which is what is waited for.
		_, _ = io.WriteString(sock, reply)
		_, _ = io.Copy(io.Discard, sock)
		step <- struct{}{}
	})
	t.Cleanup(func() {
		l.Close()
		server.Wait()
	})
	return l.Addr().String(), step
}

func TestANodeThatDialsItselfGetsTheBestPlugin(t *testing.T) {
	node := ctlOpen(t, spindle.Config{})
	a, b := ctlConnect(t, node, ctlListen(t, node))
	ctlWorks(t, a, b)
	assert.Equal(t, "self", a.Plugin())
	assert.Empty(t, a.PassedOver())
	assert.Equal(t, node.Name(), a.PeerName())
}

func TestAPluginThatFailsOnEitherSideFallsToTheNext(t *testing.T) {
	chatter := func(s plugins.Session) error {
		return errors.Join(s.Send([]byte("one"), os.Stdin), s.Send(make([]byte, plugins.MaxNote)))
	}
	failures := map[string]func(context.Context, plugins.Session) error{
		"at once":          func(context.Context, plugins.Session) error { return errors.New("boom") },
		"with notes ahead": func(_ context.Context, s plugins.Session) error { return errors.Join(chatter(s), errors.New("boom")) },
		"by a panic":       func(context.Context, plugins.Session) error { panic("boom") },
	}
	others := map[string]func(context.Context, plugins.Session) error{
		"succeeds": func(_ context.Context, s plugins.Session) error { return chatter(s) },
		"waits": func(_ context.Context, s plugins.Session) error {
			for {
				_, files, err := s.Recv()
				if err != nil {
					return err
				}
				for _, f := range files {
					f.Close()
				}
			}
		},
	}
	system := ctlActorSystem()
	for how, failure := range failures {
		for what, other := range others {
			for side, name := range []string{"dialler", "listener"} {
				t.Run(name+" fails "+how+" and the other "+what, func(t *testing.T) {
					ctlNoLeaks(t)
					flaky := [2]*ctlPlugin{{name: "flaky", connect: other}, {name: "flaky", connect: other}}
					flaky[side].connect = failure
					var nodes [2]*spindle.Node
					for i, p := range flaky {
						nodes[i] = ctlOpen(t, spindle.Config{
							Instances: []plugins.Plugin{p}, Plugins: []string{"flaky", "tcp"}, System: system,
							Priorities: map[string]int{"flaky": 1000},
						})
					}
					l, err := nodes[1].Listen("unix:" + ctlSocketPath(t))
					require.NoError(t, err)
					var conns [2]*spindle.Conn
					conns[0], conns[1] = ctlConnect(t, nodes[0], l)
					ctlWorks(t, conns[0], conns[1])
					assert.Equal(t, "tcp", conns[0].Plugin())
					assert.Regexp(t, `^failed here: .*boom`, conns[side].PassedOver()[0].Reason)
					assert.Regexp(t, `^failed at the peer: ".*boom`, conns[1-side].PassedOver()[0].Reason)
					assert.Zero(t, flaky[1-side].links.Load(), "a link that was not agreed is closed")
				})
			}
		}
	}
}

func TestPassedOverGivesAReasonForEachBetterPlugin(t *testing.T) {
	broken := func() error { return errors.New("no\ndevice") }
	client := ctlOpen(t, spindle.Config{
		Instances: []plugins.Plugin{
			&ctlPlugin{name: "a", priority: 209}, &ctlPlugin{name: "b", priority: 208}, &ctlPlugin{name: "c", priority: 207},
			&ctlPlugin{name: "d", priority: 206, open: func() error { panic("in Open") }}, &ctlPlugin{name: "e", priority: 205},
			&ctlPlugin{name: "f", priority: 204}, &ctlPlugin{name: "g", priority: 203},
		},
		Plugins: []string{"a", "c", "d", "e", "f", "g"},
	})
	server := ctlOpen(t, spindle.Config{
		Instances: []plugins.Plugin{
			&ctlPlugin{name: "c"}, &ctlPlugin{name: "e", open: broken},
			&ctlPlugin{name: "f", priority: 204}, &ctlPlugin{name: "g", priority: 203},
		},
		Plugins: []string{"g", "f", "e"},
	})
	a, b := ctlConnect(t, client, ctlListen(t, server))
	assert.Equal(t, []string{"f", "f"}, []string{a.Plugin(), b.Plugin()})
	assert.Equal(t, []spindle.PassedOver{
		{Plugin: "a", Reason: "unknown to the peer"},
		{Plugin: "b", Reason: "not allowed here"},
		{Plugin: "c", Reason: "not allowed at the peer"},
		{Plugin: "d", Reason: `unusable here: plugin d panicked: "in Open"`},
		{Plugin: "e", Reason: `unusable at the peer: "no\ndevice"`},
	}, a.PassedOver())
	assert.Equal(t, []spindle.PassedOver{{Plugin: "g", Reason: "the dialler prefers another"}}, b.PassedOver())
}

func TestDialSaysWhyNoPluginWorks(t *testing.T) {
	ctlNoLeaks(t)
	client := ctlOpen(t, spindle.Config{Plugins: []string{"self"}})
	addr := ctlListen(t, ctlOpen(t, spindle.Config{Plugins: []string{"tcp"}})).Addr()
	_, err := client.Dial(ctlContext(t), addr)
	assert.EqualError(t, err, "spindle: dial "+addr+": no plugin in common (ours: self; theirs: tcp): allow one in SPINDLE_PLUGINS")
	assert.ErrorIs(t, err, spindle.ErrNoPlugin)

	_, err = client.Dial(ctlContext(t), ctlListen(t, ctlOpen(t, spindle.Config{})).Addr())
	assert.ErrorContains(t, err, "no plugin could connect (self: failed here: the peer is another node")
}

func TestDialPeerInsistsOnTheNameBeforeAnyEvent(t *testing.T) {
	server, client := ctlOpen(t, spindle.Config{Name: "db1"}), ctlOpen(t, spindle.Config{})
	serverEvents, clientEvents := ctlEvents(server), ctlEvents(client)
	addr := ctlListen(t, server).Addr()
	_, err := client.DialPeer(ctlContext(t), addr, "db2")
	assert.ErrorIs(t, err, spindle.ErrUnauthorized)
	assert.ErrorContains(t, err, `named "db1", not "db2"`)
	_, err = client.DialPeer(ctlContext(t), addr, "")
	assert.ErrorIs(t, err, spindle.ErrUnauthorized)

	_, err = client.DialPeer(ctlContext(t), addr, "db1")
	require.NoError(t, err)
	assert.Len(t, ctlStory(t, client, clientEvents), 2)
	assert.Len(t, ctlStory(t, server, serverEvents), 2)
}

func TestDialNamesWhatIsWrongWithThePeer(t *testing.T) {
	ctlNoLeaks(t)
	node := ctlOpen(t, spindle.Config{})
	for reply, want := range map[string]string{
		"SSH-2.0-\x1b[2J\r\n":                       `not a Spindle node: it began with "SSH-2.0-\x1b[2J\r\n"`,
		"SPINDLE\n\x07\x00\x09\x00\x00\x00\x00\x00": "no wire version in common (ours: 1 to 1; theirs: 7 to 9)",
	} {
		addr, _ := ctlStranger(t, reply)
		_, err := node.Dial(ctlContext(t), addr)
		assert.ErrorContains(t, err, "spindle: dial "+addr+": ")
		assert.ErrorContains(t, err, want)
	}
	_, err := node.Dial(ctlContext(t), "unix:"+ctlSocketPath(t))
	assert.ErrorIs(t, err, os.ErrNotExist)

	addr, _ := ctlStranger(t, "")
	_, err = ctlOpen(t, spindle.Config{HandshakeTimeout: 200 * time.Millisecond}).Dial(ctlContext(t), addr)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, "SPINDLE_HANDSHAKE_TIMEOUT")
}

func TestDialHonoursItsContextAtEveryStep(t *testing.T) {
	// dial cancels once the step is reached. With room for one connection, a
	// slot that was not given back would show in the next dial.
	dial := func(t *testing.T, config spindle.Config, addr string, reached <-chan struct{}) {
		config.HandshakeTimeout, config.MaxConns = time.Hour, 1
		node := ctlOpen(t, config)
		events := ctlEvents(node)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		result := make(chan error, 1)
		go func() { _, err := node.Dial(ctx, addr); result <- err }()
		ctlAwait(t, reached)
		cancel()
		assert.ErrorIs(t, ctlAwait(t, result), context.Canceled)
		t.Cleanup(func() {
			_, err := node.Dial(context.Background(), "unix:"+ctlSocketPath(t))
			assert.ErrorIs(t, err, os.ErrNotExist)
			assert.Empty(t, ctlStory(t, node, events))
		})
	}
	t.Run("a plugin's Open", func(t *testing.T) {
		ctlNoLeaks(t)
		reached := make(chan struct{})
		plugin := &ctlPlugin{name: "slow", open: func() error {
			close(reached)
			<-t.Context().Done()
			return nil
		}}
		addr, _ := ctlStranger(t, "")
		dial(t, plugin.config(), addr, reached)
	})
	t.Run("the preamble", func(t *testing.T) {
		ctlNoLeaks(t)
		addr, steps := ctlStranger(t, "SPIN")
		dial(t, spindle.Config{}, addr, steps)
		ctlAwait(t, steps)
	})
	t.Run("a plugin's Connect", func(t *testing.T) {
		ctlNoLeaks(t)
		reached := make(chan struct{}, 2)
		plugin := &ctlPlugin{name: "slow", connect: func(_ context.Context, s plugins.Session) error {
			reached <- struct{}{}
			_, _, err := s.Recv()
			return err
		}}
		dial(t, plugin.config(), ctlListen(t, ctlOpen(t, plugin.config())).Addr(), reached)
	})
}

// lucky finds hardware when it is opened.
type lucky struct{ *ctlPlugin }

type luckyTransport struct{ plugins.Transport }

func (p lucky) Open(env plugins.Env) (plugins.Transport, error) {
	transport, err := p.ctlPlugin.Open(env)
	return luckyTransport{transport}, err
}

func (luckyTransport) Priority() int { return 500 }

func TestWhatATransportFindsRanksItUnlessTheUserHas(t *testing.T) {
	for want, configs := range map[string][]spindle.Config{
		"lucky": {{}, {Priorities: map[string]int{"tcp": 499}}},
		"tcp": {
			{Priorities: map[string]int{"tcp": 501}},
			{Priorities: map[string]int{"tcp": 200, "lucky": 1}},
			{Plugins: []string{"tcp", "lucky"}},
		},
	} {
		for _, config := range configs {
			config.Instances = []plugins.Plugin{lucky{&ctlPlugin{name: "lucky", priority: 1}}}
			client := ctlOpen(t, config)
			a, _ := ctlConnect(t, client, ctlListen(t, ctlOpen(t, config)))
			assert.Equal(t, want, a.Plugin())
			assert.Equal(t, want, client.Plugins()[0].Name)
		}
	}
}

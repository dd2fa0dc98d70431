package pubsub

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
)

const (
	loopback = "127.0.0.1:0"
	// patience bounds what must happen, and moment is given to what must not.
	patience = time.Minute
	moment   = 30 * time.Millisecond
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		os.Exit(play(role))
	}
	goleak.VerifyTestMain(m)
}

// scene makes nodes, publishers and subscribers that end with the test.
type scene struct {
	*testing.T
	ctx    context.Context
	plugin string
}

func onEachPlugin(t *testing.T, test func(s scene)) {
	for _, plugin := range []string{"shm", "tcp"} {
		t.Run(plugin, func(t *testing.T) {
			if plugin == "shm" && runtime.GOOS != "linux" {
				t.Skip("shared memory needs Linux")
			}
			test(newScene(t, plugin))
		})
	}
}

func newScene(t *testing.T, plugin string) scene {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return scene{t, ctx, plugin}
}

func (s scene) node(edits ...func(*spindle.Config)) *spindle.Node {
	config := spindle.Config{Plugins: []string{s.plugin}, IgnoreEnv: true, LogLevel: "error"}
	for _, edit := range edits {
		edit(&config)
	}
	node, err := spindle.Open(config)
	require.NoError(s, err)
	s.Cleanup(func() { _ = node.Close() }) // some tests lose a peer on purpose
	return node
}

func (s scene) listen(node *spindle.Node, addr string, config Config) *Publisher {
	p, err := Listen(node, addr, config)
	require.NoError(s, err)
	s.Cleanup(func() { _ = p.Close() }) // tests of Close check it themselves
	return p
}

func (s scene) publisher(config Config) *Publisher { return s.listen(s.node(), loopback, config) }

func (s scene) adopt(sub *Subscriber, err error) *Subscriber {
	s.Helper()
	require.NoError(s, err)
	s.Cleanup(func() { assert.NoError(s, sub.Close()) })
	return sub
}

func (s scene) subscribe(p *Publisher, options Options, patterns ...string) *Subscriber {
	s.Helper()
	return s.adopt(Subscribe(s.ctx, s.node(), p.Addr(), options, patterns...))
}

// connect returns both ends of a connection that belongs to no publisher.
func (s scene) connect(from, to *spindle.Node) (dialled, accepted *spindle.Conn) {
	l, err := to.Listen(loopback)
	require.NoError(s, err)
	dialled, err = from.Dial(s.ctx, l.Addr())
	require.NoError(s, err)
	accepted, err = l.Accept(s.ctx)
	require.NoError(s, err)
	return dialled, accepted
}

func (s scene) briefly() context.Context {
	ctx, cancel := context.WithTimeout(s.ctx, moment)
	s.Cleanup(cancel)
	return ctx
}

func (s scene) publish(p *Publisher, topic, data string) {
	s.Helper()
	require.NoError(s, p.Publish(s.ctx, topic, []byte(data)))
}

func (s scene) recv(sub *Subscriber) Message {
	s.Helper()
	m, err := sub.Recv(s.ctx)
	require.NoError(s, err)
	return m
}

// expect takes messages as "topic=data", with "!" before a last value.
func (s scene) expect(sub *Subscriber, want ...string) {
	s.Helper()
	for _, text := range want {
		m := s.recv(sub)
		got := m.Topic + "=" + string(m.Data)
		if m.Last {
			got = "!" + got
		}
		require.Equal(s, text, got)
		require.Zero(s, m.Dropped)
	}
}

func (s scene) fails(sub *Subscriber, kinds ...error) Message {
	s.Helper()
	m, err := sub.Recv(s.ctx)
	for _, kind := range kinds {
		require.ErrorIs(s, err, kind)
	}
	return m
}

func (s scene) eventually(what string, holds func() bool) {
	s.Helper()
	require.Eventually(s, holds, patience, time.Millisecond, what)
}

// meanwhile runs f, and returns a function that waits for its result.
func meanwhile(f func() error) (wait func() error) {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return func() error { return <-result }
}

// numbered returns size bytes, at least 8, that all depend on n.
func numbered(n uint64, size int) []byte {
	return bytes.Repeat(le.AppendUint64(nil, n), size/8+1)[:size]
}

func publishRange(ctx context.Context, p *Publisher, topic string, from, to uint64, size int) error {
	for n := from; n < to; n++ {
		if err := p.Publish(ctx, topic, numbered(n, size)); err != nil {
			return err
		}
	}
	return nil
}

// tally follows numbered messages, and insists that each gap is the one announced.
type tally struct{ received, dropped uint64 }

func (c *tally) next() uint64 { return c.received + c.dropped }

// follow receives up to the message before end.
func (c *tally) follow(ctx context.Context, sub *Subscriber, end uint64) error {
	for c.next() < end {
		m, err := sub.Recv(ctx)
		if err != nil {
			c.dropped += m.Dropped
			return err
		}
		if c.dropped += m.Dropped; !bytes.Equal(m.Data, numbered(c.next(), max(8, len(m.Data)))) {
			return fmt.Errorf("got %d bytes, %.16x, instead of message %d", len(m.Data), m.Data, c.next())
		}
		c.received++
	}
	return nil
}

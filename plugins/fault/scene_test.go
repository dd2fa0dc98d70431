package fault_test

import (
	"bytes"
	"crypto/rand"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/memory"
)

func open(t *testing.T, c spindle.Config, p plugins.Plugin) *spindle.Node {
	c.Instances, c.Plugins = []plugins.Plugin{p}, []string{p.Info().Name}
	c.Poll, c.LogLevel, c.IgnoreEnv = spindle.PollSleep, "off", true
	node, err := spindle.Open(c)
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() }) // most tests lose a peer on purpose
	return node
}

// scene is the node "app", whose plugin is wrapped, on a fake clock.
type scene struct {
	*testing.T
	config  spindle.Config
	network *memory.Plugin
	faults  *fault.Injector
	app     *spindle.Node
}

func play(t *testing.T, seed uint64, c spindle.Config, script func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, config: c, network: memory.New(), faults: fault.New(seed)}
		c.Name = "app"
		s.app = open(t, c, s.faults.Wrap(s.network))
		script(s)
	})
}

func (s *scene) listen(name string) *spindle.Listener {
	c := s.config
	c.Name = name
	listener, err := open(s.T, c, s.network).Listen("memory://" + rand.Text())
	require.NoError(s, err)
	return listener
}

func (s *scene) connect(peer string) (ours, theirs *spindle.Conn) {
	return connect(s.T, s.app, s.listen(peer))
}

func connect(t *testing.T, from *spindle.Node, to *spindle.Listener) (ours, theirs *spindle.Conn) {
	ours, err := from.Dial(t.Context(), to.Addr())
	require.NoError(t, err)
	theirs, err = to.Accept(t.Context())
	require.NoError(t, err)
	return ours, theirs
}

func (s *scene) add(rules ...fault.Rule) (remove func()) {
	remove, err := s.faults.Add(rules...)
	require.NoError(s, err)
	return remove
}

// travel returns how long a message takes by the fake clock.
func (s *scene) travel(from, to *spindle.Conn, size int) time.Duration {
	s.Helper()
	began, data := time.Now(), bytes.Repeat([]byte{7}, size)
	sent := from.PostSend(1, data)
	m, err := to.RecvMessage(s.Context(), spindle.AnyTag)
	require.NoError(s, err)
	took := time.Since(began)
	require.True(s, bytes.Equal(data, m.Data))
	_, err = sent.Wait(s.Context())
	require.NoError(s, err)
	return took
}

// takes allows for the engine's own short naps.
func (s *scene) takes(want time.Duration, from, to *spindle.Conn) {
	s.Helper()
	require.InDelta(s, want, s.travel(from, to, 8), float64(10*time.Millisecond))
}

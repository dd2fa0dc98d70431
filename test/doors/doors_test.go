package doors

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	budget = 1 << 20
	// A flood is four times what the connection's budget holds.
	floodSize, floodCount = 32 << 10, 128
)

// sizes has a size for each way that a message can travel.
var sizes = []int{64, 5000, 300_000, 1}

// gate stalls the side of a door that receives.
type gate struct {
	sync.RWMutex
	reached atomic.Bool
}

func (g *gate) pass() {
	if !g.TryRLock() {
		g.reached.Store(true)
		g.RLock()
	}
	g.RUnlock()
}

// carrier takes messages from the client to the server, past the door's gate, and
// returns once they have all come through intact.
type carrier func(messages [][]byte) error

type door struct {
	name  string
	gate  *gate
	carry carrier
}

func (d door) start(count int, size func(int) int) <-chan error {
	messages := make([][]byte, count)
	for id := range messages {
		messages[id] = harness.Payload(id, size(id))
	}
	done := make(chan error, 1)
	go func() { done <- d.carry(messages) }()
	return done
}

// pair is two nodes and their one connection.
type pair struct {
	*testing.T
	ctx            context.Context
	client, server *spindle.Node
	conn, back     *spindle.Conn // the client's end, and the server's
	connections    atomic.Int32
}

func (p *pair) open(plugin string) *spindle.Node {
	node, err := spindle.Open(spindle.Config{Plugins: []string{plugin}, ConnBudget: budget, IgnoreEnv: true})
	require.NoError(p, err)
	node.Subscribe(func(e spindle.Event) {
		if _, ok := e.(spindle.Connected); ok {
			p.connections.Add(1)
		}
	})
	p.Cleanup(func() { assert.NoError(p, node.Close()) })
	return node
}

func (p *pair) connect() {
	listener, err := p.server.Listen(harness.Loopback)
	require.NoError(p, err)
	p.conn, err = p.client.Dial(p.ctx, listener.Addr())
	require.NoError(p, err)
	p.back, err = listener.Accept(p.ctx)
	require.NoError(p, err)
}

// exercise runs doors at once, and requires that each gets its messages through.
func (p *pair) exercise(doors []door, when string) {
	var running []<-chan error
	for _, d := range doors {
		running = append(running, d.start(2*len(sizes), func(id int) int { return sizes[id%len(sizes)] }))
	}
	for i, done := range running {
		assert.NoError(p, <-done, "%s, %s", doors[i].name, when)
	}
}

// stall floods doors whose gates are shut, and exercises the others meanwhile.
func (p *pair) stall(stalled, others []door) {
	var floods []<-chan error
	when := "with a stall in"
	for _, d := range stalled {
		d.gate.reached.Store(false)
		d.gate.Lock()
		floods, when = append(floods, d.start(floodCount, func(int) int { return floodSize })), when+" "+d.name
	}
	for _, d := range stalled {
		assert.Eventually(p, d.gate.reached.Load, time.Minute, time.Millisecond, d.name)
	}
	// The floods have taken what they can of the budget once that stops filling.
	// Those that only the budget holds back must have taken most of it.
	held, least := -1, 0
	if slices.ContainsFunc(stalled, func(d door) bool { return d.name == "tags" || d.name == "pubsub" }) {
		least = budget / 2
	}
	assert.Eventually(p, func() bool {
		before := held
		held = p.back.Stats().UnmatchedBytes
		return least <= held && held <= before
	}, time.Minute, 10*time.Millisecond)

	p.exercise(others, when)
	for i, d := range stalled {
		assert.Empty(p, floods[i], "%s should be stalled", d.name)
		d.gate.Unlock()
	}
	for i, d := range stalled {
		assert.NoError(p, <-floods[i], "%s, after its stall", d.name)
	}
}

func TestDoorsShareOneConnectionAndAStallInOneStallsNoOther(t *testing.T) {
	for _, plugin := range harness.Plugins() {
		if plugin.OneNode {
			continue
		}
		t.Run(plugin.Name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			p := &pair{T: t, ctx: ctx}
			p.client, p.server = p.open(plugin.Name), p.open(plugin.Name)

			// The remotes have to start before their nodes listen or dial.
			actors := new(gate)
			attach := p.startRemotes(actors)
			p.connect()
			require.Equal(t, plugin.Name, p.conn.Plugin())
			stray := p.client.PostRecv(spindle.AnyTag, nil)
			doors := []door{{"remote", actors, attach()}}
			for name, open := range map[string]func(*gate) carrier{"rpc": p.calls, "stream": p.stream, "pubsub": p.feed, "tags": p.tags} {
				g := new(gate)
				doors = append(doors, door{name, g, open(g)})
			}

			p.exercise(doors, "with no stall")
			for i := 0; i < len(doors) && !t.Failed(); i++ {
				one, rest := doors[i:i+1], slices.Delete(slices.Clone(doors), i, i+1)
				p.stall(one, rest)
				p.stall(rest, one)
			}

			assert.True(t, stray.Cancel(), "the client's wildcard has taken a door's message")
			_, err := p.server.TryProbe(spindle.AnyTag)
			assert.ErrorIs(t, err, spindle.ErrWouldBlock)
			assert.NoError(t, p.conn.Err())
			assert.EqualValues(t, 2, p.connections.Load(), "one connection has two ends")
		})
	}
}

// relay sends messages on one goroutine, and checks on another what is received.
func relay(messages [][]byte, send func([]byte) error, receive func(size int) ([]byte, error)) error {
	sent := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(messages) && err == nil; i++ {
			err = send(messages[i])
		}
		sent <- err
	}()
	var failure error
	for id, want := range messages {
		got, err := receive(len(want))
		if failure = errors.Join(failure, compare(id, want, got, err)); err != nil {
			break
		}
	}
	return errors.Join(failure, <-sent)
}

func compare(id int, want, got []byte, err error) error {
	if err == nil && !bytes.Equal(want, got) {
		return fmt.Errorf("got %d other bytes for message %d, of %d", len(got), id, len(want))
	}
	return err
}

package rpc

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/testkit"
)

func shutDown(ctx context.Context, s *Server) <-chan error {
	result := make(chan error, 1)
	go func() { result <- s.Shutdown(ctx) }()
	return result
}

func TestADrainFinishesStartedCallsAndSendsTheOthersElsewhere(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		old, addr := r.server(r.node(), ServerConfig{MaxConcurrent: 1}), r.place()
		oldGate := r.gate(old, "slow")
		c := r.client(r.node(), ClientConfig{MaxBackoff: 20 * time.Millisecond}, r.listen(old, addr))
		started := start(r.ctx, c, "slow", nil)
		handler := next(t, oldGate.entered)
		short, long := start(r.ctx, c, "slow", nil), start(r.ctx, c, "slow", pattern(1<<20))
		r.until("two wait", func() bool { return old.queued() == 2 })
		conn := c.view.Load().links[0].requests

		drained := shutDown(r.ctx, old)
		r.until("the address is free", func() bool {
			v := c.view.Load()
			return v.trouble != nil && len(v.links) == 0 && r.isFree(addr)
		})
		successor := r.server(r.node(), ServerConfig{})
		r.gate(successor, "slow").open()
		r.listen(successor, addr)
		assert.NoError(t, next(t, short))
		assert.NoError(t, next(t, long))

		assert.Empty(t, drained)
		assert.NoError(t, handler.Err())
		oldGate.open()
		assert.NoError(t, next(t, started))
		assert.NoError(t, next(t, drained))
		assert.Empty(t, oldGate.entered)
		next(t, conn.Done())
	})
}

func TestADrainingServerSaysSoToIdleAndNewClients(t *testing.T) {
	r := newRig(t, "tcp")
	a, b := r.node(), r.node()
	conn, _ := r.join(a, b)
	s := r.server(b, ServerConfig{})
	g := r.gate(s, "slow")
	r.listen(s, "")
	idle := r.clientOn(a, conn, ClientConfig{})
	r.echoes(idle)
	start(r.ctx, r.clientOn(a, conn, ClientConfig{}), "slow", nil)
	next(t, g.entered)
	drained := shutDown(r.ctx, s)
	for _, client := range []func() *Client{func() *Client { return idle }, func() *Client { return r.clientOn(a, conn, ClientConfig{}) }} {
		c := client()
		// Until the answer comes, a new client's trouble is that there is none.
		r.until("it has heard of the drain", func() bool { return errors.Is(c.view.Load().trouble, errDraining) })
	}
	g.open()
	assert.NoError(t, next(t, drained))
}

func TestADrainThatRunsOutOfTimeCancelsWhatStillRuns(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{}, ClientConfig{})
		g := r.gate(s, "slow")
		result := start(r.ctx, c, "slow", nil)
		handler := next(t, g.entered)
		ctx, cancel := context.WithTimeout(r.ctx, 5*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, s.Shutdown(ctx), context.DeadlineExceeded)
		next(t, handler.Done())
		assert.ErrorIs(t, next(t, result), ErrOutcomeUnknown)
	})
}

// welcome plays the server at node for c, which dials again if that comes too late.
func (r *rig) welcome(node *spindle.Node, c *Client) *bare {
	for { // until greeted's context ends
		p := r.greeted(node)
		_ = p.out.Send(r.ctx, p.id.tag(kindWelcome), nil)
		r.until("the client stays or leaves", func() bool { return len(c.view.Load().links) != 0 || p.out.Err() != nil })
		if p.out.Err() == nil {
			return p
		}
	}
}

// Here the server never reads the calls: they cross its goodbye and its close.
func TestOnlyAGoodbyeProvesThatACallInFlightNeverStarted(t *testing.T) {
	for name, test := range map[string]struct {
		goodbye func(id callID) []byte
		retried bool
	}{
		"no slot was used":         {func(callID) []byte { return []byte{} }, true},
		"an earlier call started":  {func(id callID) []byte { return []byte{id.turn() + 1} }, true},
		"this call started":        {func(id callID) []byte { return []byte{id.turn()} }, false},
		"a close without the word": {func(callID) []byte { return nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			onEachPlugin(t, func(t *testing.T, r *rig) {
				node, addr := r.node(), r.place()
				_, err := node.Listen(addr)
				require.NoError(t, err)
				c := r.client(r.node(), ClientConfig{}, addr)
				p := r.welcome(node, c)
				result := start(r.ctx, c, "echo", nil)
				if started := test.goodbye(p.request()); started != nil {
					p.send(p.id.tag(kindGoodbye), started)
				}
				require.NoError(t, node.Close())
				r.listen(r.server(r.node(), ServerConfig{}), addr)
				if err := next(t, result); test.retried {
					assert.NoError(t, err)
				} else {
					assert.ErrorIs(t, err, ErrOutcomeUnknown)
				}
			})
		})
	}
}

func TestARequestThatCrossedTheGoodbyeIsNotRunByTheNextServer(t *testing.T) {
	r := newRig(t, "tcp")
	node := r.node()
	first := r.server(node, ServerConfig{})
	p := r.bareClient(r.node(), first)
	p.send(p.call(1).tag(kindShort), appendHead(nil, "echo", nil, 0))
	p.expect(p.call(1), kindShort)
	require.NoError(t, first.Shutdown(r.ctx))
	p.expect(p.id, kindDraining)
	assert.Equal(t, []byte{0, p.call(1).turn()}, p.expect(p.id, kindGoodbye))

	p.send(p.call(0).tag(kindShort), appendHead(nil, "slow", nil, 0))
	second := r.server(node, ServerConfig{})
	g := r.gate(second, "slow")
	r.listen(second, "")
	p.hello()
	assert.Empty(t, g.entered)
}

// load keeps calls of "record" going, each with a number of its own.
type load struct {
	calls   atomic.Int64
	callers sync.WaitGroup
	done    atomic.Bool

	mu   sync.Mutex
	runs map[string]int
}

func (r *rig) load(c *Client) *load {
	l := &load{runs: map[string]int{}}
	long := pattern(40_000)
	for range 8 {
		l.callers.Go(func() {
			for !l.done.Load() && r.ctx.Err() == nil {
				n := l.calls.Add(1)
				request := fmt.Appendf(nil, "%d ", n)
				if n%8 == 0 {
					request = append(request, long...)
				}
				reply, err := CallRaw(r.ctx, c, "record", request, nil)
				if !assert.NoError(r, err) || !assert.Equal(r, fmt.Sprint(n), string(reply)) {
					return
				}
			}
		})
	}
	r.Cleanup(func() { l.done.Store(true); _ = c.Close(); l.callers.Wait() })
	return l
}

func (l *load) ran(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs[id]++
}

func (l *load) stop() {
	l.done.Store(true)
	l.callers.Wait()
}

func (l *load) eachRanOnce(t *testing.T) {
	require.Len(t, l.runs, int(l.calls.Load()))
	for n := range l.calls.Load() {
		require.Equal(t, 1, l.runs[strconv.FormatInt(n+1, 10)], "runs of call %d", n+1)
	}
}

var restarts = testkit.Rounds(100, 20)

func TestGracefulRestartsOfAProcessFailNoCallAndRunNoneTwice(t *testing.T) {
	r, plugins := newRig(t, ""), pluginNames()
	addr := r.place()
	l := r.load(r.client(r.open(spindle.Config{Plugins: plugins}), ClientConfig{MaxBackoff: 5 * time.Millisecond}, addr))
	for i := range restarts + 1 {
		process := startChild(t, plugins[i%len(plugins)], addr)
		var stopping sync.WaitGroup
		for n := 0; process.Lines.Scan(); n++ {
			l.ran(process.Lines.Text())
			if n != 10+i%20 {
				continue
			}
			stopping.Go(func() {
				if i == restarts {
					l.stop()
				}
				process.Input.Close()
			})
		}
		stopping.Wait()
		require.NoError(t, process.Cmd.Wait())
		require.False(t, t.Failed())
	}
	l.eachRanOnce(t)
}

func TestGracefulRestartsOnASharedConnectionDoTheSame(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		a, b := r.node(), r.node()
		conn, _ := r.join(a, b)
		l := r.load(r.clientOn(a, conn, ClientConfig{MaxBackoff: time.Millisecond}))
		for i := range restarts + 1 {
			s, enough := r.server(b, ServerConfig{MaxConcurrent: 1 + i%8}), make(chan struct{})
			var served atomic.Int32
			r.handle(s, "record", func(_ context.Context, request, dst []byte) ([]byte, error) {
				dst = append(dst, recordID(request)...)
				if l.ran(string(dst)); int(served.Add(1)) == 10+i%20 {
					close(enough)
				}
				return dst, nil
			})
			r.listen(s, "")
			if next(t, enough); i == restarts {
				l.stop()
			}
			require.NoError(t, s.Shutdown(r.ctx))
		}
		l.eachRanOnce(t)
	})
}

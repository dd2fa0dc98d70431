package rpc

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestManyCallsAreInFlightAndASlowOneHoldsUpNoOther(t *testing.T) {
	for _, procs := range []int{1, 2} {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
		onEachPlugin(t, func(t *testing.T, r *rig) {
			s, c := r.pair(ServerConfig{}, ClientConfig{})
			g := r.gate(s, "slow")
			var results []<-chan error
			for range 200 {
				results = append(results, start(r.ctx, c, "slow", nil))
			}
			for range results {
				next(t, g.entered)
			}
			r.echoes(c)
			g.open()
			for _, result := range results {
				require.NoError(t, next(t, result))
			}
		})
	}
}

func TestHandlersThatOnlyComputeRunSideBySide(t *testing.T) {
	r := newRig(t, pluginNames()[0])
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	var arrived atomic.Int32
	r.handle(s, "meet", func(ctx context.Context, _, dst []byte) ([]byte, error) {
		for arrived.Add(1); arrived.Load() < 3 && ctx.Err() == nil; {
			dst = dst[:0]
		}
		return dst, ctx.Err()
	})
	for _, result := range []<-chan error{start(r.ctx, c, "meet", nil), start(r.ctx, c, "meet", nil), start(r.ctx, c, "meet", nil)} {
		assert.NoError(t, next(t, result))
	}
}

func TestAMethodsPaceIsRememberedAndForgiven(t *testing.T) {
	var p pace
	repeat := func(n int, d time.Duration) {
		for range n {
			p.took(d)
		}
	}
	repeat(1, time.Second)
	assert.True(t, p.slow(), "once is enough")
	repeat(10, time.Microsecond)
	assert.False(t, p.slow() || p.heavy(), "but it may have been chance")
	repeat(1, time.Millisecond)
	repeat(200, time.Microsecond)
	assert.True(t, p.slow(), "twice is a habit")
	repeat(maxSlowness, 10*time.Microsecond)
	assert.True(t, p.heavy() && !p.slow())
	repeat(maxWeight, time.Microsecond)
	assert.False(t, p.heavy())
}

func TestTheMonitorRunsOnlyWhileCallsFlow(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	r.echoes(c)
	off := 0
	r.until("the timer stays off", func() bool {
		if off++; s.monitor.armed.Load() {
			off = 0
		}
		return off == 10
	})
}

func TestConcurrencyIsLimitedAndTheRestWaits(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{MaxConcurrent: 3, MaxQueue: 5}, ClientConfig{})
		g := r.gate(s, "slow")
		var results []<-chan error
		for range 30 {
			results = append(results, start(r.ctx, c, "slow", nil))
		}
		r.until("the queue is full", func() bool { return len(g.entered) == 3 && s.queued() == 5 })
		results = append(results, start(r.ctx, c, "slow", pattern(1<<20)))
		assert.Never(t, func() bool { return len(g.entered) > 3 || s.queued() > 5 }, 30*time.Millisecond, time.Millisecond)
		g.open()
		for _, result := range results {
			require.NoError(t, next(t, result))
		}
		assert.Len(t, g.entered, len(results), "each has run once")
	})
}

func TestABusyServerIsNotSentTheRequestAgainUntilItAsks(t *testing.T) {
	r := newRig(t, "tcp")
	a, b := r.node(), r.node()
	conn, _ := r.join(a, b)
	request := pattern(10_000)
	result := start(r.ctx, r.clientOn(a, conn, ClientConfig{}), "echo", request)
	p := r.bareServer(b)
	id := p.request()
	p.expect(id, kindShort)
	p.send(id.tag(kindBusy), nil)
	id = p.request()
	assert.Less(t, len(p.expect(id, kindLong)), 32)
	p.send(id.tag(kindProceed), nil)
	body, err := b.Space(bodySpace).RecvMessage(r.ctx, id.match())
	require.NoError(t, err)
	assert.Equal(t, request, body.Data)
	p.send(id.tag(kindShort), nil)
	assert.NoError(t, next(t, result))
}

func TestCallsBeyondMaxCallsWaitAtTheClient(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{MaxCalls: 1})
	g := r.gate(s, "slow")
	first := start(r.ctx, c, "slow", nil)
	next(t, g.entered)
	second := start(r.ctx, c, "slow", nil)
	ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	defer cancel()
	assert.ErrorContains(t, next(t, start(ctx, c, "slow", nil)), "deadline exceeded")
	assert.Empty(t, g.entered)
	g.open()
	assert.NoError(t, next(t, first))
	assert.NoError(t, next(t, second))
}

func TestACancelGetsThroughAFullServer(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{MaxConcurrent: 1, MaxQueue: 2}, ClientConfig{})
		g := r.gate(s, "slow")
		running, cancelRunning := context.WithCancel(r.ctx)
		waiting, cancelWaiting := context.WithCancel(r.ctx)
		defer cancelRunning()
		defer cancelWaiting()
		results := []<-chan error{start(running, c, "slow", nil)}
		handler := next(t, g.entered)
		for range 10 {
			results = append(results, start(waiting, c, "slow", nil))
		}
		r.until("the queue is full", func() bool { return s.queued() == 2 })

		cancelRunning()
		next(t, handler.Done())
		cancelWaiting()
		for _, result := range results {
			assert.ErrorIs(t, next(t, result), context.Canceled)
		}
		r.until("all are answered", func() bool { return c.inFlight() == 0 })
		assert.Zero(t, s.queued())
		g.open()
		r.echoes(c)
		assert.Empty(t, g.entered, "a call that was cancelled while it waited never runs")
	})
}

func TestAbandonedCallsLeaveNothingBehind(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		a, b := r.node(), r.node()
		atA, atB := r.join(a, b)
		s, c := r.server(b, ServerConfig{}), r.clientOn(a, atA, ClientConfig{MaxCalls: 4})
		cancels := make(chan context.CancelFunc, 1)
		r.handle(s, "late", func(_ context.Context, request, dst []byte) ([]byte, error) {
			(<-cancels)()
			return append(dst, request...), nil
		})
		r.listen(s, "")
		for i := range 90 {
			request := pattern([]int{1, 10_000, 100_000}[i%3])
			// The first is given up as its reply leaves, the others at any step.
			ctx, cancel := context.WithCancel(r.ctx)
			cancels <- cancel
			_, _ = CallRaw(ctx, c, "late", request, nil)
			ctx, cancel = context.WithTimeout(r.ctx, time.Duration(i)*4*time.Microsecond)
			if i%2 == 0 {
				_, _ = CallRaw(ctx, c, "echo", request, nil)
			} else {
				_, _ = Call(ctx, c, Raw("echo"), request)
			}
			cancel()
		}
		r.until("all are answered", func() bool { return c.inFlight() == 0 })
		r.echoes(c)
		assert.Zero(t, atA.Stats().UnmatchedMessages)
		assert.Zero(t, atB.Stats().UnmatchedMessages)
		r.until("the server holds nothing", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.running == 0 && s.callers[atB].waiting == 0 && s.callers[atB].out.bytes.Load() == 0
		})
	})
}

func TestALargeRequestThatStallsHoldsUpNoOtherCall(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{MaxConcurrent: 1, MaxBuffered: 2 << 20}, ClientConfig{})
		p := r.bareClient(r.node(), s)
		for slot, want := range []kind{kindProceed, kindProceed, kindBusy} {
			p.send(p.call(slot).tag(kindLong), appendLength(appendHead(nil, "echo", nil, 0), 1<<20))
			p.expect(p.call(slot), want)
		}
		p.send(p.call(3).tag(kindShort), appendHead(nil, "echo", nil, 0))
		p.expect(p.call(3), kindShort)
		require.NoError(t, next(t, start(r.ctx, c, "echo", pattern(1<<20))))
	})
}

func TestAClientThatDoesNotReadHoldsUpNoOtherAndCostsBoundedMemory(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		const buffered, calls, size = 1 << 20, 600, 16_000
		s, c := r.pair(ServerConfig{MaxConcurrent: 1, MaxBuffered: buffered}, ClientConfig{})
		var runs atomic.Int32
		r.handle(s, "big", func(_ context.Context, _, dst []byte) ([]byte, error) { runs.Add(1); return dst[:size], nil })
		g := r.gate(s, "slow")
		first := start(r.ctx, c, "slow", nil)
		next(t, g.entered)
		p := r.bareClient(r.open(spindle.Config{ConnBudget: 256 << 10}), s)
		for slot := range calls {
			p.send(p.call(slot).tag(kindShort), appendHead(nil, "big", nil, 0))
		}
		r.until("all wait", func() bool { return s.queued() == calls })
		g.open()
		require.NoError(t, next(t, first))
		r.echoes(c)
		assert.Less(t, int(runs.Load())*size, 2*buffered)

		kinds := map[kind]int{}
		for slot := range calls {
			k, _ := p.receive(p.call(slot))
			kinds[k]++
		}
		assert.Equal(t, map[kind]int{kindShort: int(runs.Load()), kindBusy: calls - int(runs.Load())}, kinds)
	})
}

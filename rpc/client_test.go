package rpc

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/tcp"
)

func TestAClientWaitsForAServer(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		addr := r.place()
		c := r.client(r.node(), ClientConfig{MaxBackoff: 20 * time.Millisecond}, addr)
		result := start(r.ctx, c, "echo", nil)
		r.until("a dial has failed", func() bool { return c.view.Load().trouble != nil })

		ctx, cancel := context.WithTimeout(r.ctx, time.Millisecond)
		defer cancel()
		err := c.Ready(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, addr, "it says what it has been waiting for")

		r.listen(r.server(r.node(), ServerConfig{}), addr)
		assert.NoError(t, next(t, result))
	})
}

func TestRedialsBackOffWithJitter(t *testing.T) {
	firsts := map[time.Duration]bool{}
	for range 20 {
		firsts[newBackoff(firstRedial, time.Second).NextBackOff()] = true
	}
	assert.Greater(t, len(firsts), 10)

	r := newRig(t, "tcp")
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	began := time.Now()
	r.client(r.node(), ClientConfig{}, l.Addr().String())
	for range 8 {
		conn, err := l.Accept()
		require.NoError(t, err)
		conn.Close()
	}
	assert.Greater(t, time.Since(began), 16*firstRedial, "half of 5 ms * (1 + 1.5 + ... + 1.5^6) at the least")
}

func TestCallsGoToTheServersThatAreThereInTurn(t *testing.T) {
	r := newRig(t, pluginNames()[0])
	addrs, gates := []string{r.place()}, []*gate{}
	for range 2 {
		s := r.server(r.node(), ServerConfig{})
		g := r.gate(s, "count")
		g.open()
		addrs, gates = append(addrs, r.listen(s, "127.0.0.1:0")), append(gates, g)
	}
	c := r.client(r.node(), ClientConfig{}, addrs...)
	r.until("both are connected", func() bool { return len(c.view.Load().links) == 2 })
	for range 10 {
		require.NoError(t, next(t, start(r.ctx, c, "count", nil)))
	}
	assert.Len(t, gates[0].entered, 5)
	assert.Len(t, gates[1].entered, 5)
}

func TestACallToAKilledServerHasAnUnknownOutcomeAndIsNotRetried(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		process := startChild(t, r.plugin, r.place())
		c := r.client(r.node(), ClientConfig{MaxBackoff: 20 * time.Millisecond}, process.Addr)
		result := start(r.ctx, c, "hang", []byte("started"))
		require.True(t, process.Lines.Scan())
		require.NoError(t, process.Cmd.Process.Kill())
		err := next(t, result)
		assert.ErrorIs(t, err, ErrOutcomeUnknown)
		assert.ErrorIs(t, err, spindle.ErrPeerLost)

		_ = process.Cmd.Wait()
		s := r.server(r.node(), ServerConfig{})
		g := r.gate(s, "hang")
		r.listen(s, process.Addr)
		r.echoes(c)
		assert.Empty(t, g.entered)
	})
}

func TestAPartitionGivesAnUnknownOutcomeAndTheClientRecovers(t *testing.T) {
	r, faults := newRig(t, "tcp"), fault.New(1)
	s := r.server(r.node(), ServerConfig{})
	g := r.gate(s, "slow")
	node := r.open(spindle.Config{Instances: []plugins.Plugin{faults.Wrap(tcp.Plugin())}, PeerTimeout: time.Second})
	c := r.client(node, ClientConfig{}, r.listen(s, "127.0.0.1:0"))
	result := start(r.ctx, c, "slow", nil)
	handler := next(t, g.entered)
	heal, err := faults.Add(fault.Rule{Kind: fault.Partition})
	require.NoError(t, err)
	assert.ErrorIs(t, next(t, result), ErrOutcomeUnknown)
	heal()
	next(t, handler.Done())
	r.echoes(c)
	assert.Empty(t, g.entered)
}

func TestAPeerWithoutAServerIsUnavailableUntilItStartsOne(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		a, b := r.node(), r.node()
		conn, _ := r.join(a, b)
		config := ClientConfig{HelloTimeout: 10 * time.Millisecond}
		clients := []*Client{r.clientOn(a, conn, config), r.client(a, config, conn.RemoteAddr())}
		for _, c := range clients {
			err := next(t, start(context.Background(), c, "echo", nil))
			assert.ErrorIs(t, err, ErrUnavailable)
			assert.ErrorContains(t, err, "has it called rpc.NewServer and Server.Listen?")
		}
		r.listen(r.server(b, ServerConfig{}), "")
		for _, c := range clients {
			r.until("it is welcomed", func() bool { return c.Ready(r.ctx) == nil })
			r.echoes(c)
		}
	})
}

func TestAClientLeavesASilentNodeForTheServerThatHasItsAddressNow(t *testing.T) {
	r := newRig(t, "tcp")
	l, err := r.node().Listen(r.place())
	require.NoError(t, err)
	c := r.client(r.node(), ClientConfig{}, l.Addr())
	_, err = l.Accept(r.ctx)
	require.NoError(t, err)
	require.NoError(t, l.Close())
	r.listen(r.server(r.node(), ServerConfig{}), l.Addr())
	r.echoes(c)
}

func TestAWrongKeyFailsCallsAtOnce(t *testing.T) {
	r := newRig(t, "tcp")
	s := r.server(r.open(spindle.Config{Key: "the server's long enough key"}), ServerConfig{})
	c := r.client(r.open(spindle.Config{Key: "the client's long enough key"}), ClientConfig{}, r.listen(s, "127.0.0.1:0"))
	err := next(t, start(context.Background(), c, "echo", nil))
	assert.ErrorIs(t, err, ErrUnavailable)
	assert.ErrorIs(t, err, spindle.ErrUnauthorized)
}

func TestNoPluginInCommonFailsCallsAtOnce(t *testing.T) {
	r := newRig(t, "tcp")
	s := r.server(r.open(spindle.Config{Plugins: []string{"tcp"}}), ServerConfig{})
	c := r.client(r.open(spindle.Config{Plugins: []string{"self"}}), ClientConfig{}, r.listen(s, "127.0.0.1:0"))
	err := next(t, start(context.Background(), c, "echo", nil))
	assert.ErrorIs(t, err, ErrUnavailable)
	assert.ErrorIs(t, err, spindle.ErrNoPlugin)
	assert.True(t, NotStarted(err))
}

func TestClientsShareAConnectionAndLeaveItOpenAndClean(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		a, b := r.node(), r.node()
		atA, atB := r.join(a, b)
		wildcard := b.PostRecv(spindle.AnyTag, make([]byte, 8))
		s := r.server(b, ServerConfig{})
		g := r.gate(s, "slow")
		r.listen(s, "")
		leaves, stays := r.clientOn(a, atA, ClientConfig{}), r.clientOn(a, atA, ClientConfig{})
		cut := start(r.ctx, leaves, "slow", nil)
		handler := next(t, g.entered)
		kept := start(r.ctx, stays, "slow", nil)
		next(t, g.entered)

		require.NoError(t, leaves.Close())
		assert.ErrorIs(t, next(t, cut), ErrOutcomeUnknown)
		assert.ErrorIs(t, next(t, start(r.ctx, leaves, "echo", nil)), ErrClosed)
		next(t, handler.Done())
		g.open()
		assert.NoError(t, next(t, kept))
		require.NoError(t, s.Shutdown(r.ctx))

		require.NoError(t, atA.Send(r.ctx, 7, nil))
		status, err := wildcard.Wait(r.ctx)
		require.NoError(t, err)
		assert.EqualValues(t, 7, status.Tag)
		r.until("nothing is unread", func() bool { return atA.Stats().UnmatchedMessages == 0 })

		require.NoError(t, atB.Close())
		assert.ErrorIs(t, next(t, start(context.Background(), stays, "echo", nil)), ErrUnavailable)
	})
}

func TestClosingAClientClosesWhatItDialled(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	conn := c.view.Load().links[0].requests
	require.NoError(t, c.Close())
	next(t, conn.Done())
	r.until("the server forgets it", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.callers) == 0
	})
}

func TestClosingANodeEndsItsClientsAndItsServer(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{}, ClientConfig{})
		g := r.gate(s, "slow")
		result := start(r.ctx, c, "slow", nil)
		handler := next(t, g.entered)
		require.NoError(t, s.node.Close())
		next(t, handler.Done())
		assert.ErrorIs(t, next(t, result), ErrOutcomeUnknown)
		_, err := s.Listen("")
		assert.ErrorIs(t, err, ErrClosed)

		result = start(context.Background(), c, "echo", nil)
		_ = c.node.Close()
		assert.ErrorIs(t, next(t, result), ErrClosed)
	})
}

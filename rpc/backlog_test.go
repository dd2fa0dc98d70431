package rpc

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/tcp"
)

// halted is a client that has announced a call in slot 0, and does not
// hear the server ask for the payload until heal.
type halted struct {
	*bare
	node *spindle.Node
	heal func()
}

func (r *rig) halted(s *Server, method string) *halted {
	faults := fault.New(1)
	node := r.open(spindle.Config{
		Instances: []plugins.Plugin{faults.Wrap(tcp.Plugin())}, EagerLimits: map[string]int{"tcp": 64}, PeerTimeout: -1,
	})
	p := &halted{bare: r.bareClient(node, s), node: node}
	var err error
	p.heal, err = faults.Add(fault.Rule{Kind: fault.Partition, Direction: fault.In})
	require.NoError(r, err)
	r.Cleanup(p.heal)
	p.out.PostSend(p.call(0).tag(kindShort), append(appendHead(nil, method, nil, 0), pattern(10_000)...))
	p.reached(s)
	return p
}

// reached returns when all that p has sent or announced is at the server's node.
func (p *halted) reached(s *Server) {
	require.NoError(p, p.node.Space("").On(p.out).Send(p.ctx, 0, nil))
	_, err := s.node.Recv(p.ctx, spindle.AnyTag, nil)
	require.NoError(p, err)
}

func (r *rig) patientServer(config ServerConfig) *Server {
	return r.server(r.open(spindle.Config{PeerTimeout: -1}), config)
}

func TestAClientThatHaltsInAMessageHoldsUpNoOtherNorAShutdown(t *testing.T) {
	r := newRig(t, "tcp")
	s := r.patientServer(ServerConfig{})
	c := r.client(r.node(), ClientConfig{}, r.listen(s, "127.0.0.1:0"))
	r.halted(s, "echo")
	require.NoError(t, next(t, start(r.ctx, c, "echo", nil)))
	closed := make(chan error, 1)
	go func() { closed <- s.Close() }()
	assert.NoError(t, next(t, closed))
}

func TestMessagesBehindAHaltedOneKeepTheirOrderAndABudget(t *testing.T) {
	r := newRig(t, "tcp")
	s := r.patientServer(ServerConfig{MaxBuffered: 1})
	g := r.gate(s, "slow")
	p := r.halted(s, "slow")
	p.send(p.call(0).tag(kindCancel), nil)
	p.send(p.call(1).tag(kindShort), appendHead(nil, "echo", nil, 0))
	p.reached(s)
	r.echoes(r.client(r.node(), ClientConfig{}, r.listen(s, "127.0.0.1:0")))
	assert.Empty(t, g.entered)

	p.heal()
	next(t, next(t, g.entered).Done())
	p.expect(p.call(0), kindError)
	p.expect(p.call(1), kindBusy)
	r.until("the backlog is gone", func() bool { return s.backlogs.count.Load() == 0 })
}

func TestCallsWorkWhenEveryRequestIsAnnounced(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		config := spindle.Config{EagerLimits: map[string]int{r.plugin: 0}}
		s := r.server(r.open(config), ServerConfig{})
		r.handle(s, "poller", echo, OnPoller())
		c := r.client(r.open(config), ClientConfig{MaxCalls: 8}, r.listen(s, "127.0.0.1:0"))
		var results []<-chan error
		for i := range 100 {
			ctx, cancel := context.WithCancel(r.ctx)
			start(ctx, c, "echo", pattern(300*i))
			results = append(results, start(r.ctx, c, "poller", pattern(300*i)))
			r.echoes(c)
			cancel()
		}
		for _, result := range results {
			require.NoError(t, next(t, result))
		}
		r.until("all are answered", func() bool { return c.inFlight() == 0 })
	})
}

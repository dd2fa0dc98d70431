package metrics_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/observe/metrics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// watched is a node with a collector.
type watched struct {
	*spindle.Node
	t        *testing.T
	ctx      context.Context
	registry *prometheus.Registry
}

func open(t *testing.T, name string) *spindle.Node {
	node, err := spindle.Open(spindle.Config{Name: name, Plugins: []string{"tcp"}, IgnoreEnv: true, LogLevel: "error"})
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() })
	return node
}

func watch(t *testing.T) *watched {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	w := &watched{Node: open(t, "watched"), t: t, ctx: ctx, registry: prometheus.NewPedanticRegistry()}
	require.NoError(t, w.registry.Register(metrics.NewCollector(w.Node)))
	return w
}

func (w *watched) connect(name string) (peer *spindle.Node, out, in *spindle.Conn) {
	peer = open(w.t, name)
	l, err := peer.Listen("127.0.0.1:0")
	require.NoError(w.t, err)
	out, err = w.Dial(w.ctx, l.Addr())
	require.NoError(w.t, err)
	in, err = l.Accept(w.ctx)
	require.NoError(w.t, err)
	return peer, out, in
}

// scrape returns the series by name and label values, without the common prefix.
func (w *watched) scrape() map[string]float64 {
	families, err := w.registry.Gather()
	require.NoError(w.t, err)
	series := map[string]float64{}
	for _, f := range families {
		for _, m := range f.GetMetric() {
			key := strings.TrimPrefix(f.GetName(), "spindle_")
			for _, l := range m.GetLabel() {
				key += " " + l.GetValue()
			}
			series[key] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
			for _, b := range m.GetHistogram().GetBucket() {
				series[fmt.Sprint(key, " ", b.GetUpperBound())] = float64(b.GetCumulativeCount())
			}
		}
	}
	return series
}

func TestAScrapeHasQueuesBudgetPluginsAndStatesAndPassesTheLinter(t *testing.T) {
	w := watch(t)
	require.NoError(t, w.StartProfile(2))
	_, out, in := w.connect(`a "peer"`)
	_, err := w.Declare("later", "")
	require.NoError(t, err)
	w.PostRecv(spindle.Match{Tag: 9}, nil)
	require.NoError(t, out.Send(w.ctx, 1, make([]byte, 16)))
	require.NoError(t, in.Send(w.ctx, 1, make([]byte, 100)))
	_, err = out.Probe(w.ctx, spindle.Match{Tag: 1})
	require.NoError(t, err)

	got := w.scrape()
	assert.Subset(t, got, map[string]float64{
		"sent_messages_total": 1, "sent_bytes_total": 16, "received_messages_total": 1, "received_bytes_total": 100,
		"unmatched_messages": 1, "posted_receives": 1, "queued_sends": 0,
		"connections open": 1, "connections declared": 1, "connections lost": 0,
		"plugin_connections tcp": 1, "plugin_connections self": 0, "plugin_usable tcp": 1, "plugin_usable self": 0,
		`traffic_bytes_total external "a \"peer\""`: 16,
		"message_size_bytes external 15":            0, "message_size_bytes external 63": 1,
	})
	assert.GreaterOrEqual(t, got["unmatched_bytes"], 100.0)
	assert.Equal(t, got["unmatched_bytes"], got["connection_unmatched_max_bytes"])
	assert.Greater(t, got["budget_bytes"], got["budget_used_bytes"])

	// More than the connection's reserve.
	require.NoError(t, in.Send(w.ctx, 3, make([]byte, 4<<20)))
	assert.GreaterOrEqual(t, w.scrape()["budget_used_bytes"], float64(3<<20))

	require.NoError(t, out.Suspend(w.ctx))
	out.PostSend(2, make([]byte, 7))
	assert.Subset(t, w.scrape(), map[string]float64{"connections suspended": 1, "queued_sends": 1, "queued_bytes": 7})
	out.Abort()

	problems, err := testutil.GatherAndLint(w.registry)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestCountersOutliveConnectionsResetsAndTheNode(t *testing.T) {
	w := watch(t)
	require.NoError(t, w.StartProfile(2))
	for round := 1.0; round <= 3; round++ {
		peer, out, in := w.connect("peer")
		require.NoError(t, out.Send(w.ctx, 1, make([]byte, 10)))
		_, err := in.RecvMessage(w.ctx, spindle.AnyTag)
		require.NoError(t, err)
		require.NoError(t, out.Close())
		require.NoError(t, peer.Close())
		want := map[string]float64{"sent_bytes_total": 10 * round, "traffic_bytes_total external peer": 10 * round, "connections open": 0}
		assert.Subset(t, w.scrape(), want, "no scrape has seen the connection open")
		w.ResetProfile()
		if round == 3 {
			require.NoError(t, w.Close())
			assert.Subset(t, w.scrape(), want)
		}
	}
}

func TestAPeerThatGainsARankIsNotCountedTwice(t *testing.T) {
	w := watch(t)
	require.NoError(t, w.StartProfile(2))
	peer, out, _ := w.connect("peer")
	require.NoError(t, out.Send(w.ctx, 1, make([]byte, 10)))
	require.Subset(t, w.scrape(), map[string]float64{"traffic_bytes_total external peer": 10})

	own, err := w.Listen("127.0.0.1:0")
	require.NoError(t, err)
	g, err := group.New(w.ctx, w.Node, group.Roster{ID: "world", Members: []spindle.Contact{
		{Name: w.Name(), ID: w.ID(), Addr: own.Addr()}, {Name: peer.Name(), ID: peer.ID(), Addr: out.RemoteAddr()},
	}})
	require.NoError(t, err)
	defer func() { assert.NoError(t, g.Close()) }()
	for sent := 1.0; sent <= 2; sent++ {
		require.NoError(t, out.Send(w.ctx, 1, make([]byte, 100)))
		assert.Subset(t, w.scrape(), map[string]float64{
			"traffic_bytes_total external peer": 10, "traffic_bytes_total external 1": 100 * sent,
			"traffic_messages_total external 1": sent, "message_size_bytes external 15": 1,
		})
	}
}

func TestPeersThatComeAndGoAddNoSeriesBeyondTheBound(t *testing.T) {
	w := watch(t)
	require.NoError(t, w.StartProfile(2))
	series := 0
	for i := range 68 {
		peer, out, _ := w.connect(fmt.Sprint("peer", i))
		require.NoError(t, out.Send(w.ctx, 1, []byte{1}))
		require.NoError(t, peer.Close())
		if i == 64 {
			series = len(w.scrape())
		}
	}
	got := w.scrape()
	assert.Len(t, got, series)
	assert.InDelta(t, 4, got["traffic_messages_total external (others)"], 0)
}

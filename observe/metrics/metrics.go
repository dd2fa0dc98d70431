// Package metrics reports a node to Prometheus.
//
//	prometheus.MustRegister(metrics.NewCollector(node))
//
// A scrape stops no goroutine, and between scrapes a collector costs nothing. No counter goes
// down, and the number of series has a bound however many peers come and go.
package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/snapshot"
)

// NewCollector returns a collector of the node's queues, budget, plugins and connections, and of
// its traffic profile while it counts one. It needs no closing. For several nodes in one registry,
// give each a label with prometheus.WrapRegistererWith.
func NewCollector(node *spindle.Node) prometheus.Collector {
	return &collector{node: node, traffic: newTraffic()}
}

type collector struct {
	node    *spindle.Node
	mu      sync.Mutex // held through a scrape, so that traffic gets profiles in their order
	traffic *traffic
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("spindle_"+name, help, labels, nil)
}

var (
	sentMessages     = describe("sent_messages_total", "Messages that have left whole, over all connections.")
	sentBytes        = describe("sent_bytes_total", "Payload of the messages that have left whole.")
	receivedMessages = describe("received_messages_total", "Messages that have arrived whole, over all connections.")
	receivedBytes    = describe("received_bytes_total", "Payload of the messages that have arrived whole.")

	queuedSends       = describe("queued_sends", "Sends that wait for room, credit or a receive.")
	queuedBytes       = describe("queued_bytes", "Payload of the sends that wait.")
	unmatchedMessages = describe("unmatched_messages", "Messages that wait here for a receive.")
	unmatchedBytes    = describe("unmatched_bytes", "What the messages that wait here are charged to the budget.")
	fullestConnection = describe("connection_unmatched_max_bytes", "The most that one connection is charged for unmatched messages.")
	postedReceives    = describe("posted_receives", "Receives of the program that wait for a message.")
	budget            = describe("budget_bytes", "The node's budget for unmatched messages.")
	budgetUsed        = describe("budget_used_bytes", "The part of the budget that is held, or lent to peers as credit.")

	connections       = describe("connections", "Connections by state. Ended ones count while they have unread messages.", "state")
	pluginConnections = describe("plugin_connections", "Connections that have not ended, by the plugin that carries them.", "plugin")
	pluginUsable      = describe("plugin_usable", "1 if the plugin is allowed and works on this host.", "plugin")
	groups            = describe("groups", "Groups that are open.")
)

// Describe implements prometheus.Collector.
func (*collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		sentMessages, sentBytes, receivedMessages, receivedBytes,
		queuedSends, queuedBytes, unmatchedMessages, unmatchedBytes, fullestConnection, postedReceives, budget, budgetUsed,
		connections, pluginConnections, pluginUsable, groups,
		trafficMessages, trafficBytes, messageSizes,
	} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.node.Gauges()
	counter(out, sentMessages, p.MessagesSent)
	counter(out, sentBytes, p.BytesSent)
	counter(out, receivedMessages, p.MessagesReceived)
	counter(out, receivedBytes, p.BytesReceived)
	gauge(out, postedReceives, p.Posted)
	gauge(out, budget, p.Budget)
	gauge(out, budgetUsed, p.BudgetUsed)
	gauge(out, groups, len(p.Groups))
	collectQueues(out, p.Connections)
	collectConnections(out, p.Connections, c.node.Plugins())
	c.traffic.update(new(c.node.Profile()))
	c.traffic.collect(out)
}

func collectQueues(out chan<- prometheus.Metric, conns []snapshot.Connection) {
	var sum snapshot.Connection
	fullest := 0
	for _, c := range conns {
		sum.QueuedSends += c.QueuedSends
		sum.QueuedBytes += c.QueuedBytes
		sum.UnmatchedMessages += c.UnmatchedMessages
		sum.UnmatchedBytes += c.UnmatchedBytes
		fullest = max(fullest, c.UnmatchedBytes)
	}
	gauge(out, queuedSends, sum.QueuedSends)
	gauge(out, queuedBytes, sum.QueuedBytes)
	gauge(out, unmatchedMessages, sum.UnmatchedMessages)
	gauge(out, unmatchedBytes, sum.UnmatchedBytes)
	gauge(out, fullestConnection, fullest)
}

// collectConnections reports the zeros too, so that an alert need not ask for an absent series.
func collectConnections(out chan<- prometheus.Metric, conns []snapshot.Connection, plugins []spindle.PluginStatus) {
	byState := map[string]int{"declared": 0, "open": 0, "suspended": 0, "healing": 0, "closing": 0, "closed": 0, "lost": 0}
	byPlugin := map[string]int{}
	for _, c := range conns {
		if byState[c.State]++; c.State != "closed" && c.State != "lost" {
			byPlugin[c.Plugin]++
		}
	}
	for state, n := range byState {
		gauge(out, connections, n, state)
	}
	for _, p := range plugins {
		usable := 0
		if p.Allowed && p.Err == nil {
			usable = 1
		}
		gauge(out, pluginUsable, usable, p.Name)
		gauge(out, pluginConnections, byPlugin[p.Name], p.Name)
	}
}

func counter(out chan<- prometheus.Metric, d *prometheus.Desc, n uint64, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
}

func gauge(out chan<- prometheus.Metric, d *prometheus.Desc, n int, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(n), labels...)
}

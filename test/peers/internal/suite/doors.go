package suite

import (
	"fmt"
	"slices"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

const (
	// crowd is the number of goroutines that call or send at once.
	crowd = 64
	// feedInterval is the mean time between two messages of a paced publisher.
	feedInterval = 100 * time.Microsecond
)

var (
	rpcPeers    = byLink{job.SHM: {systems.GRPCUnix, systems.NATS}, job.TCP: {systems.GRPCTCP, systems.NATS}}
	remotePeers = byLink{job.SHM: {systems.ProtoActor}, job.TCP: {systems.ProtoActor}}
	pubsubPeers = byLink{job.SHM: {systems.NATS}, job.TCP: {systems.NATS}}
	streamPeers = byLink{job.SHM: {systems.GoUnix}, job.TCP: {systems.GoTCP}}
)

// doorCases set each package above the root against what it stands in for.
var doorCases = slices.Concat(
	throughDoor(rpcPeers, 20, Case{
		Name: "rpc/call", Title: "calls to an echo",
		job:    job.Job{Door: job.RPC, Work: job.Call},
		ours:   []form{{name: "handler"}, {"on the poller", func(j *job.Job) { j.Handler = true }}},
		judged: "handler", figures: []figure{roundTrip},
	}, countTrips),
	throughDoor(remotePeers, 5, Case{
		Name: "remote/request", Title: "RequestFuture to an actor",
		job: job.Job{Door: job.Remote, Work: job.Call}, figures: []figure{roundTrip},
	}, countTrips),
	throughDoor(remotePeers, 2, Case{
		Name: "remote/rate", Title: "one-way messages to an actor",
		job: job.Job{Door: job.Remote, Work: job.Flood}, figures: []figure{messageRate},
	}, func(*Case) {}),
	throughDoor(pubsubPeers, 10, Case{
		Name: "pubsub/delivery", Title: "10,000 messages a second to 3 subscribers, and the worst of those",
		job:     job.Job{Door: job.PubSub, Work: job.Feed, Processes: 4, Interval: feedInterval},
		stretch: 2, anyState: true, ours: pacings, theirs: pacings, figures: []figure{p50, p99},
	}, func(c *Case) {
		c.job.Interval, c.ours, c.theirs = crowd*feedInterval, nil, nil
	}),
	throughDoor(pubsubPeers, 3, Case{
		Name: "pubsub/rate", Title: "messages published to 3 subscribers",
		job: job.Job{Door: job.PubSub, Work: job.Flood, Processes: 4}, figures: []figure{messageRate},
	}, func(*Case) {}),
	throughDoor(streamPeers, 5, Case{
		Name: "stream/latency", Title: "a ping-pong on each net.Conn",
		job: job.Job{Door: job.NetConn, Work: job.Call}, figures: []figure{roundTrip},
	}, countTrips),
	throughDoor(streamPeers, 2, Case{
		Name: "stream/bandwidth", Title: "one-way bytes on a net.Conn",
		job: job.Job{Door: job.NetConn, Work: job.Stream}, Sizes: []int{64 * kiB},
		figures: []figure{bandwidth},
	}, nil),
)

// byLink gives the peers for each of Spindle's links.
type byLink map[job.Link]families

// throughDoor asks c's question on shared memory and on TCP, of one goroutine
// and, as changed by crowded unless that is nil, of a crowd. One goroutine on
// shared memory has to do lead times better than the best peer; the others, no
// worse. The first figure is judged.
func throughDoor(peers byLink, lead float64, c Case, crowded func(*Case)) []Case {
	c.job.Placement, c.job.Goroutines = job.Unpinned, 1
	if c.Sizes == nil {
		c.Sizes, c.fixedSize = []int{64}, true
	}
	cases := []Case{c.on(job.SHM, peers, lead), c.on(job.TCP, peers, 1)}
	if crowded == nil {
		return cases
	}
	c.Name += fmt.Sprintf("-%d", crowd)
	c.Title += fmt.Sprintf(", from %d goroutines", crowd)
	c.job.Goroutines = crowd
	crowded(&c)
	return append(cases, c.on(job.SHM, peers, 1), c.on(job.TCP, peers, 1))
}

func countTrips(c *Case) { c.figures = []figure{roundTripRate} }

func (c Case) on(link job.Link, peers byLink, lead float64) Case {
	c.Name += "/" + string(link)
	c.Title += map[job.Link]string{job.SHM: ", on shared memory", job.TCP: ", on loopback TCP"}[link]
	c.job.Link, c.peers = link, peers[link]
	rule := report.AtLeast
	if c.figures[0].Unit == report.Nanoseconds {
		rule = report.TimesLower
	}
	c.Goals = goal(c.figures[0], rule, lead)
	c.Goals[0].Of = c.judged
	return c
}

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
	kiB = 1 << 10
	miB = 1 << 20
)

type families = []systems.Family

var (
	mpis      = families{systems.OpenMPI, systems.MPICH}
	libraries = families{systems.UCX, systems.OpenMPI, systems.MPICH}
	tcpFloor  = families{systems.SpinningTCP}
	pacings   = []form{{"spin-paced", func(j *job.Job) { j.Spin = true }}, {name: "sleep-paced"}}
)

// Cases lists every case, in the order in which they run.
var Cases = slices.Concat(coreCases, oneSidedCases, libraryCases, groupCases, doorCases)

// coreCases use the root package alone.
var coreCases = []Case{
	{
		Name: "shm/latency", Title: "ping-pong on shared memory",
		job: job.Job{Work: job.PingPong}, Sizes: []int{8, kiB},
		peers: libraries, references: families{systems.GoUnix, systems.CacheLine},
		figures: []figure{halfRoundTrip}, Goals: goal(halfRoundTrip, report.AtMost, 0.8),
	},
	{
		Name: "shm/rate", Title: "one-way messages on shared memory",
		job: job.Job{Work: job.Stream}, Sizes: []int{8},
		ours:  []form{{name: "recv"}, {"handler", func(j *job.Job) { j.Handler = true }}},
		peers: libraries, references: families{systems.GoUnix},
		figures: []figure{messageRate},
		Goals: []report.Goal{
			{Metric: messageRate.Metric, Of: "recv", Rule: report.AtLeast, Bound: 1.5},
			{Metric: messageRate.Metric, Of: "handler", Rule: report.AtLeast, Bound: 2},
		},
	},
	{
		Name: "shm/bandwidth", Title: "one-way bytes on shared memory",
		job: job.Job{Work: job.Stream}, Sizes: []int{64 * kiB, miB, 16 * miB},
		peers: libraries, references: families{systems.GoUnix, systems.Copy},
		figures: []figure{bandwidth}, Goals: goal(bandwidth, report.AtLeast, 1.4),
	},
	{
		// ucx_perftest has no such test.
		Name: "shm/echo", Title: "bytes on shared memory, each received buffer sent back",
		job: job.Job{Work: job.Echo}, Sizes: []int{64 * kiB, miB, 16 * miB},
		peers:   mpis,
		figures: []figure{bandwidth}, Goals: goal(bandwidth, report.AtLeast, 1.4),
	},
	{
		Name: "shm/sweep", Title: "ping-pong on shared memory, at every power of two",
		job: job.Job{Work: job.PingPong}, Sizes: powersOfTwo(64 * miB), stretch: 0.4, fewerRounds: true,
		peers:   libraries,
		figures: []figure{halfRoundTrip}, Goals: goal(halfRoundTrip, report.AtMost, 1),
	},
	{
		Name: "tcp/latency", Title: "ping-pong on loopback TCP",
		job: job.Job{Work: job.PingPong, Link: job.TCP}, Sizes: []int{8},
		peers: libraries, references: tcpFloor,
		figures: []figure{halfRoundTrip}, Goals: goal(halfRoundTrip, report.AtMost, 1),
	},
	{
		Name: "tcp/bandwidth", Title: "one-way bytes on loopback TCP",
		job: job.Job{Work: job.Stream, Link: job.TCP}, Sizes: []int{miB},
		peers: libraries, references: tcpFloor,
		figures: []figure{bandwidth}, Goals: goal(bandwidth, report.AtLeast, 1),
	},
	{
		Name: "tcp/rate", Title: "one-way messages on loopback TCP",
		job: job.Job{Work: job.Stream, Link: job.TCP}, Sizes: []int{8},
		peers: libraries, references: tcpFloor,
		figures: []figure{messageRate}, Goals: goal(messageRate, report.AtLeast, 10),
	},
	{
		// A ping-pong cannot show a message that is held back for company: the Recv after it flushes.
		Name: "tcp/lone", Title: "a one-way TCP message every 500 µs, with no call after it",
		job:   job.Job{Work: job.FanOut, Link: job.TCP, Interval: 500 * time.Microsecond, Spin: true},
		Sizes: []int{64}, fixedSize: true,
		peers: families{systems.GoTCP}, references: tcpFloor,
		figures: []figure{p50, p99}, Goals: goal(p50, report.AtMost, 1),
	},
	matching("match/posted", "posted receives, matched in reverse", job.Posted),
	matching("match/unexpected", "unexpected messages, received in reverse", job.Unexpected),
	{
		// Four processes cannot have one of the two CPUs each, and ZeroMQ needs its I/O thread to run.
		Name: "fanout", Title: "10,000 messages a second to 3 receivers, unpinned; the worst receiver",
		job:   job.Job{Work: job.FanOut, Processes: 4, Placement: job.Unpinned, Interval: 100 * time.Microsecond},
		Sizes: []int{64}, fixedSize: true, stretch: 2, anyState: true,
		ours: pacings, theirs: pacings, peers: families{systems.ZeroMQ},
		figures: []figure{p50, p99}, Goals: goal(p99, report.TimesLower, 10),
	},
	{
		Name: "idle", Title: "ping-pong with node-wide receives, among 1,000 idle connections",
		job: job.Job{Work: job.PingPong, NodeWide: true}, Sizes: []int{8},
		ours:    []form{{name: "alone"}, {"among 1,000", func(j *job.Job) { j.Idle = 1000 }}},
		figures: []figure{halfRoundTrip},
		Goals: []report.Goal{
			{Metric: halfRoundTrip.Metric, Of: "among 1,000", Against: "alone", Rule: report.AtMost, Bound: 1.1},
		},
	},

	service(Case{
		Name: "service/unpinned", Title: "ping-pong, default GOMAXPROCS",
		job:     job.Job{Work: job.PingPong, Placement: job.Unpinned},
		figures: []figure{roundTrip}, Goals: goal(roundTrip, report.TimesLower, 20),
	}),
	service(Case{
		Name: "service/maxprocs-1", Title: "ping-pong, GOMAXPROCS=1",
		job:     job.Job{Work: job.PingPong, Placement: job.Unpinned, MaxProcs: 1},
		figures: []figure{roundTrip}, Goals: goal(roundTrip, report.TimesLower, 20),
	}),
	goroutines(8),
	goroutines(64),
	service(Case{
		Name: "service/one-core", Title: "ping-pong, both processes on one core",
		job: job.Job{Work: job.PingPong, Placement: job.OneCore}, anyState: true,
		figures: []figure{roundTrip}, Goals: goal(roundTrip, report.AtMost, 1),
	}),
	service(Case{
		Name: "service/crowded", Title: "four ping-pongs, their 8 processes on two cores",
		job: job.Job{Work: job.PingPong, Placement: job.TwoCores, Processes: 8}, stretch: 2,
		figures: []figure{roundTripRate}, Goals: goal(roundTripRate, report.AtLeast, 1),
	}),
	every(time.Millisecond, 2),
	every(50*time.Millisecond, 8),
	service(Case{
		Name: "service/busy", Title: "a round trip every 1ms, beside goroutines that compute and allocate on every core",
		job: job.Job{Work: job.Busy, Placement: job.Unpinned, Interval: time.Millisecond}, stretch: 4, anyState: true,
		figures: []figure{p50, p99, workLost},
		Goals:   append(goal(p99, report.AtMost, 1), goal(workLost, report.Excess, 0.1)...),
	}),
}

func goal(f figure, rule report.Rule, bound float64) []report.Goal {
	return []report.Goal{{Metric: f.Metric, Rule: rule, Bound: bound}}
}

func powersOfTwo(last int) (sizes []int) {
	for size := 1; size <= last; size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes
}

func matching(name, title string, work job.Work) Case {
	const shallow, deep = "10,000", "100,000"
	return Case{
		Name: name, Title: title,
		job: job.Job{Work: work, Depth: 10_000}, Sizes: []int{8}, fixedSize: true,
		ours:   []form{{name: shallow}, {deep, func(j *job.Job) { j.Depth = 100_000 }}},
		theirs: []form{{name: shallow}}, peers: mpis,
		figures: []figure{perMatch},
		Goals: []report.Goal{
			{Metric: perMatch.Metric, Of: shallow, Rule: report.TimesLower, Bound: 100},
			{Metric: perMatch.Metric, Of: deep, Against: shallow, Rule: report.AtMost, Bound: 2},
		},
	}
}

// service sets Spindle against a Go Unix socket, with a small request.
func service(c Case) Case {
	c.Sizes, c.peers = []int{64}, families{systems.GoUnix}
	return c
}

func goroutines(n int) Case {
	return service(Case{
		Name:    fmt.Sprintf("service/goroutines-%d", n),
		Title:   fmt.Sprintf("%d ping-pongs on one connection, each with its own tag", n),
		job:     job.Job{Work: job.Concurrent, Placement: job.Unpinned, Goroutines: n},
		figures: []figure{roundTripRate}, Goals: goal(roundTripRate, report.AtLeast, 5),
	})
}

func every(interval time.Duration, stretch float64) Case {
	return service(Case{
		Name: fmt.Sprintf("service/every-%v", interval), Title: fmt.Sprintf("a round trip every %v", interval),
		job: job.Job{Work: job.Sparse, Placement: job.Unpinned, Interval: interval}, stretch: stretch, anyState: true,
		figures: []figure{p50, p99, cpu},
		Goals:   append(goal(p50, report.AtMost, 1), goal(cpu, report.AtMost, 2)...),
	})
}

// Package job describes one timed run, and what its processes report.
//
// A Job says nothing of who runs it: every system gets the same one, which is
// what makes their results comparable.
package job

import "time"

// Work names a loop. The C programs know these names too.
type Work string

// The loops. Unless said otherwise, they run on pairs of processes.
const (
	// PingPong bounces a message; each side sends from one buffer and receives into another.
	PingPong Work = "pingpong"
	// Echo bounces a message; each side sends the buffer that it received.
	Echo Work = "echo"
	// Stream sends one way, as fast as the receiver takes it.
	Stream Work = "stream"
	// Posted posts Depth receives, and times their messages arriving in reverse.
	Posted Work = "posted"
	// Unexpected lets Depth messages arrive, and times receiving them in reverse.
	Unexpected Work = "unexpected"
	// FanOut sends from the first process to all others, once per Interval.
	FanOut Work = "fanout"
	// Concurrent runs a ping-pong in each of Goroutines, on one connection.
	Concurrent Work = "concurrent"
	// Sparse makes one round trip per Interval.
	Sparse Work = "sparse"
	// Busy starts one round trip per Interval, beside goroutines that compute and allocate.
	Busy Work = "busy"
	// Copy copies one buffer to another, in one process.
	Copy Work = "copy"
	// Call has each of Goroutines in the first process call an echo in the second.
	Call Work = "call"
	// Flood has each of Goroutines in the first process send to all others, as fast as they take it.
	Flood Work = "flood"
	// Feed is Flood with one message from each goroutine per Interval.
	Feed Work = "feed"
	// PutPingPong bounces a Put; each side watches its own window for the other's.
	PutPingPong Work = "put-pingpong"
	// PutStream, Get and FetchAdd repeat one operation on a window whose owner takes no part.
	PutStream Work = "put-stream"
	Get       Work = "get"
	FetchAdd  Work = "fetch-add"
	// Loan is PingPong with loaned and borrowed messages.
	Loan Work = "loan"
	// Barrier, Bcast and AllReduce repeat a collective among all processes. Bcast
	// passes the root on to the next rank each time; AllReduce sums float64s in place.
	Barrier   Work = "barrier"
	Bcast     Work = "bcast"
	AllReduce Work = "allreduce"
	// BcastStream is Bcast with the first process as the root every time.
	BcastStream Work = "bcast-stream"
)

// Collective reports whether all processes run the loop together, as one group.
func (w Work) Collective() bool {
	return w == Barrier || w == Bcast || w == BcastStream || w == AllReduce
}

// Door names the package above Spindle's own API through which a job runs. A
// peer runs it through its own equivalent.
type Door string

// The doors.
const (
	RPC     Door = "rpc"
	Remote  Door = "remote"
	PubSub  Door = "pubsub"
	NetConn Door = "stream"
)

// Link says what carries the messages.
type Link string

// The links. Only workers written in Go know any but the first four.
const (
	SHM         Link = "shm"
	TCP         Link = "tcp"
	UCX         Link = "ucx"
	Fabric      Link = "fabric"
	GoUnix      Link = "go-unix"
	GoTCP       Link = "go-tcp"
	SpinningTCP Link = "spinning-tcp"
	GRPCUnix    Link = "grpc-unix"
	GRPCTCP     Link = "grpc-tcp"
	ProtoActor  Link = "protoactor"
	// NATS takes one more process, the last, for its server.
	NATS Link = "nats"
)

// Placement says where the processes of a job may run.
type Placement uint8

// The placements, in terms of the two CPUs that the whole run was given.
const (
	// Pinned confines each process to one CPU, and takes the two in turn.
	Pinned Placement = iota
	// Unpinned leaves them to the kernel.
	Unpinned
	// OneCore confines them all to the first CPU.
	OneCore
	// TwoCores lets each use either CPU.
	TwoCores
)

// CPUs returns the CPUs for one process, or nil if it is not confined.
func (p Placement) CPUs(pair [2]int, rank int) []int {
	switch p {
	case Pinned:
		return []int{pair[rank%2]}
	case OneCore:
		return pair[:1]
	case TwoCores:
		return pair[:]
	default:
		return nil
	}
}

// Job is one timed run.
type Job struct {
	Work Work
	Link Link
	// Via is UCX's transports or libfabric's provider.
	Via       string
	Door      Door
	Size      int
	Duration  time.Duration
	Processes int
	Placement Placement
	// MaxProcs is GOMAXPROCS; 0 leaves it to the runtime.
	MaxProcs int

	Depth      int
	Goroutines int
	Interval   time.Duration
	// Spin makes a FanOut or Feed sender watch the clock instead of sleeping.
	Spin bool
	// Handler receives a Stream in a Spindle handler, and answers a Call on the poller.
	Handler bool
	// Tuned has NATS write each message at once, and a socket ask for large buffers.
	Tuned bool
	// Clocked reads the clock after each Get or FetchAdd, as ucx_perftest does.
	Clocked bool
	// NodeWide receives from any of a Spindle node's connections.
	NodeWide bool
	// Idle is the number of connections that are made and never used.
	Idle int

	// Profile, if set, starts the name of each worker's CPU profile.
	Profile string
}

// Ticks is the number of messages in a paced run.
func (j Job) Ticks() int {
	return max(3, int(j.Duration/j.Interval))
}

package suite

import (
	"slices"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

// libraryCases set each plugin beside its library's own tool, on the same transport.
var libraryCases = slices.Concat(
	againstOwnTool("ucx/shm", job.UCX, "posix,cma,self"),
	againstOwnTool("ucx/tcp", job.UCX, "tcp"),
	againstOwnTool("fabric/shm", job.Fabric, "shm"),
	againstOwnTool("fabric/tcp", job.Fabric, "tcp;ofi_rxm"),
	againstOwnTool("fabric/udp", job.Fabric, "udp;ofi_rxd"),
)

func againstOwnTool(name string, link job.Link, via string) []Case {
	tool, bulk := families{systems.UCX}, job.Stream
	if link == job.Fabric {
		tool, bulk = families{systems.Fabric}, job.PingPong // fi_pingpong has nothing else
	}
	return []Case{
		{
			Name: name + "/latency", Title: "ping-pong on " + string(link) + " with " + via,
			job: job.Job{Work: job.PingPong, Link: link, Via: via}, Sizes: []int{8}, peers: tool,
			figures: []figure{halfRoundTrip}, Goals: goal(halfRoundTrip, report.Adds, 150),
		},
		{
			Name: name + "/bandwidth", Title: "bytes on " + string(link) + " with " + via,
			job: job.Job{Work: bulk, Link: link, Via: via}, Sizes: []int{miB}, peers: tool,
			figures: []figure{bandwidth}, Goals: goal(bandwidth, report.AtLeast, 0.9),
		},
	}
}

package suite

import (
	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

// ucx_perftest reads a clock after every operation, which is most of its time
// for a small Get or an atomic. The second form shows Spindle under that load.
var withAndWithoutClock = []form{{name: "plain"}, {"reading the clock", func(j *job.Job) { j.Clocked = true }}}

// oneSidedCases use windows and loans, on shared memory.
var oneSidedCases = []Case{
	againstPerftest(halfRoundTrip, 8, Case{
		Name: "onesided/put", Title: "ping-pong of Puts, each side watching its window",
		job: job.Job{Work: job.PutPingPong}, references: families{systems.CacheLine},
	}),
	againstPerftest(bandwidth, miB, Case{
		Name: "onesided/put-bandwidth", Title: "Puts to one place in a window",
		job: job.Job{Work: job.PutStream}, references: families{systems.Copy},
	}),
	againstPerftest(perOperation, 8, Case{
		Name: "onesided/get", Title: "one Get after another",
		job: job.Job{Work: job.Get}, ours: withAndWithoutClock,
	}),
	againstPerftest(bandwidth, miB, Case{
		Name: "onesided/get-bandwidth", Title: "Gets from one place in a window",
		job: job.Job{Work: job.Get}, references: families{systems.Copy},
	}),
	againstPerftest(perOperation, 8, Case{
		Name: "onesided/atomic", Title: "one FetchAdd after another",
		job: job.Job{Work: job.FetchAdd}, fixedSize: true, ours: withAndWithoutClock,
	}),
	{
		Name: "loan", Title: "ping-pong of loaned messages, whose payload is left untouched",
		job: job.Job{Work: job.Loan}, Sizes: []int{4 * miB},
		ours:    []form{{name: "loaned"}, {"ordinary 8B", func(j *job.Job) { j.Work, j.Size = job.PingPong, 8 }}},
		figures: []figure{halfRoundTrip},
		Goals: []report.Goal{
			{Metric: halfRoundTrip.Metric, Of: "loaned", Against: "ordinary 8B", Rule: report.AtMost, Bound: 2},
		},
	},
}

// againstPerftest has Spindle's best form match or beat UCX in f.
func againstPerftest(f figure, size int, c Case) Case {
	rule := report.AtLeast
	if f.Unit == report.Nanoseconds {
		rule = report.AtMost
	}
	c.Sizes, c.peers, c.figures, c.Goals = []int{size}, families{systems.UCX}, []figure{f}, goal(f, rule, 1)
	return c
}

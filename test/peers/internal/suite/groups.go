package suite

import (
	"fmt"
	"slices"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
)

// groupCases use the package group, on shared memory.
var groupCases = slices.Concat(collectives(2), collectives(8))

// Which of these suits more ranks than CPUs differs by system and by size.
var placements = []form{{name: "pinned"}, {"floating", func(j *job.Job) { j.Placement = job.TwoCores }}}

func collectives(ranks int) []Case {
	sizes := []int{8, miB}
	cases := []Case{
		{Title: "one barrier after another", job: job.Job{Work: job.Barrier}, Sizes: []int{0}, fixedSize: true},
		{Title: "broadcasts, from each rank in turn", job: job.Job{Work: job.Bcast}, Sizes: sizes},
		{Title: "broadcasts, all from rank 0", job: job.Job{Work: job.BcastStream}, Sizes: sizes},
		{Title: "sums of float64s, in place", job: job.Job{Work: job.AllReduce}, Sizes: sizes},
	}
	for i := range cases {
		c := &cases[i]
		c.Name = fmt.Sprintf("group/%s/%d", c.job.Work, ranks)
		c.Title += fmt.Sprintf("; %d ranks on two cores", ranks)
		c.job.Processes, c.peers = ranks, mpis
		c.figures, c.Goals = []figure{perOperation}, goal(perOperation, report.AtMost, 1)
		if ranks > 2 {
			c.ours, c.theirs = placements, placements
		}
	}
	return cases
}

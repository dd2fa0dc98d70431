// Package suite holds the cases as data, and runs them.
//
// One run happens at a time. Entrants take turns within each round, and every
// run lies between two cache-line probes.
package suite

import (
	"cmp"
	"slices"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

// Case is one question, asked at one or more sizes.
type Case struct {
	Name, Title string
	Sizes       []int
	Goals       []report.Goal

	// job lacks its size and duration. It has two processes unless it says otherwise.
	job job.Job
	// fixedSize keeps Sizes whatever the user asks for.
	fixedSize bool
	// stretch multiplies the duration of a run, unless it is 0.
	stretch float64
	// fewerRounds halves the rounds of a case with many sizes.
	fewerRounds bool
	// anyState pools the runs of a case in which the state plays no part, or
	// whose runs are so long and idle that it changes under them.
	anyState bool

	// ours and theirs are the forms of the job that Spindle and the others run;
	// nil means the job as it is.
	ours, theirs      []form
	peers, references []systems.Family
	figures           []figure
	// judged is the form of ours that a door's goal is about; if empty, the best.
	judged string
}

// form is a named change to a case's job.
type form struct {
	name   string
	change func(*job.Job)
}

// Families lists the systems that take part.
func (c Case) Families() []systems.Family {
	return slices.Concat([]systems.Family{systems.Spindle}, c.peers, c.references)
}

// SizesFor returns the sizes to run, given those that the user asked for, if any.
func (c Case) SizesFor(asked []int) []int {
	if c.fixedSize || len(asked) == 0 {
		return c.Sizes
	}
	return asked
}

func (c Case) jobFor(size int, duration time.Duration) job.Job {
	j := c.job
	j.Size = size
	j.Duration = time.Duration(float64(duration) * cmp.Or(c.stretch, 1))
	j.Processes = cmp.Or(j.Processes, 2)
	j.Link = cmp.Or(j.Link, job.SHM)
	return j
}

func (c Case) role(family systems.Family) (report.Role, []form) {
	role, forms := report.Reference, c.theirs
	if family == systems.Spindle {
		role, forms = report.Subject, c.ours
	} else if slices.Contains(c.peers, family) {
		role = report.Peer
	}
	if forms == nil {
		forms = []form{{}}
	}
	return role, forms
}

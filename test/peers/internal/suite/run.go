package suite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/probe"
	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

const (
	probeTime = 3 * time.Millisecond
	// maxRepeats bounds how often one mixed run is repeated.
	maxRepeats = 2
)

// Runner runs cases.
type Runner struct {
	Systems *systems.Set
	// Probe returns the cache-line half round trip, now, in nanoseconds.
	Probe      func() (float64, error)
	BoundaryNS float64
	Rounds     int
	Duration   time.Duration
	// Timeout is what a run may take beyond a few times its duration.
	Timeout time.Duration
	// ProfileDir, if set, takes a CPU profile of each Spindle worker.
	ProfileDir string
	// Progress, if set, is told of each run before it starts.
	Progress func(text string)
}

// ProbeOn returns a Runner's probe for two CPUs. It takes the median of its
// batches, so that being descheduled does not count.
func ProbeOn(cpus [2]int) func() (float64, error) {
	return func() (float64, error) {
		batches, err := probe.Run(cpus, probeTime)
		if err != nil {
			return 0, err
		}
		return report.Summarize(batches).Median, nil
	}
}

// entrant is a report's entrant with the means to run it.
type entrant struct {
	*report.Entrant
	job     job.Job
	prepare func(context.Context, job.Job) (systems.Trial, error)
}

// Row runs one case at one size. An entrant that fails is withdrawn, with its
// error in the row. When ctx ends, the row has the runs that were complete.
func (r *Runner) Row(ctx context.Context, c Case, size int) *report.Row {
	row := &report.Row{Case: c.Name, Title: c.Title, Size: size}
	for _, f := range c.figures {
		row.Metrics = append(row.Metrics, f.Metric)
	}
	entrants := r.entrants(c, size)
	for _, e := range entrants {
		row.Entrants = append(row.Entrants, e.Entrant)
	}
	r.race(ctx, c, entrants)
	if slices.Contains(c.Sizes, size) {
		row.Judge(c.Goals)
	} else {
		row.Judge(nil)
	}
	return row
}

func (r *Runner) entrants(c Case, size int) []entrant {
	var all []entrant
	for _, family := range c.Families() {
		role, forms := c.role(family)
		for _, f := range forms {
			j := c.jobFor(size, r.Duration)
			if f.change != nil {
				f.change(&j)
			}
			for _, v := range r.Systems.Variants(family, j) {
				e := &report.Entrant{System: v.System, Variant: strings.TrimSpace(f.name + " " + v.Name), Role: role}
				all = append(all, entrant{e, j, v.Prepare})
			}
		}
	}
	return all
}

func (r *Runner) race(ctx context.Context, c Case, entrants []entrant) {
	rounds := r.Rounds
	if c.fewerRounds {
		rounds = (rounds + 1) / 2
	}
	// However restless the machine, repeats add little more than a third.
	repeatsLeft := maxRepeats + rounds*len(entrants)/3
	for round := range rounds {
		for i := range entrants {
			// Each round starts elsewhere, so that nobody is always first.
			e := entrants[(i+round)%len(entrants)]
			for repeats := 0; e.Error == "" && ctx.Err() == nil; repeats++ {
				if r.Progress != nil {
					r.Progress(fmt.Sprintf("%s %s, round %d of %d: %s", c.Name, job.FormatSize(e.job.Size), round+1, rounds, e.Name()))
				}
				if r.enter(ctx, c, e) != report.Mixed || repeats == maxRepeats || repeatsLeft == 0 {
					break
				}
				repeatsLeft--
			}
		}
	}
}

// enter runs e once, and records the sample or the failure.
func (r *Runner) enter(ctx context.Context, c Case, e entrant) report.State {
	sample, err := r.sample(ctx, c, e)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		e.Error = err.Error()
	default:
		e.Samples = append(e.Samples, sample)
	}
	return sample.State
}

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9]+`)

func (r *Runner) sample(ctx context.Context, c Case, e entrant) (s report.Sample, err error) {
	j := e.job
	if r.ProfileDir != "" && e.Role == report.Subject {
		name := fmt.Sprintf("%s %s %s run%d", c.Name, job.FormatSize(j.Size), e.Variant, len(e.Samples)+1)
		j.Profile = filepath.Join(r.ProfileDir, notInFileName.ReplaceAllString(name, "-"))
	}
	limit := r.Timeout + 4*j.Duration
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v", limit))
	defer cancel()

	trial, err := e.prepare(ctx, j)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, trial.Close()) }()
	if s.ProbesNS[0], err = r.Probe(); err != nil {
		return s, err
	}
	tallies, err := trial.Run(ctx)
	if err != nil {
		return s, err
	}
	if s.ProbesNS[1], err = r.Probe(); err != nil {
		return s, err
	}

	s.State = report.Any
	if !c.anyState {
		s.State = report.Classify(s.ProbesNS[0], s.ProbesNS[1], r.BoundaryNS)
	}
	s.Values = map[string]float64{}
	for _, f := range c.figures {
		v := f.from(j, tallies)
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return s, fmt.Errorf("no %s follows from %v", f.Title, tallies)
		}
		s.Values[f.Key] = v
	}
	return s, nil
}

package view

import (
	"errors"
	"slices"

	"github.com/spindle-go/spindle/observe/trace"
)

// maxTried runs of a folder are read in search of a job's own, the latest first.
const maxTried = 4

var errNoRun = errors.New("its folder has only other jobs' runs")

// runFinder reads one job's run from a folder that other jobs may record in too.
type runFinder struct {
	// file is one of the run's, once that is known.
	file string
}

// load takes the run that has one of the nodes, or the latest if none is known.
func (f *runFinder) load(folder string, nodes map[string]bool) (*trace.Trace, error) {
	if len(nodes) == 0 {
		return trace.Load(folder)
	}
	runs, err := trace.Runs(folder)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(runs, func(run trace.Run) bool { return slices.Contains(run.Files, f.file) }); i >= 0 {
		return runs[i].Load()
	}
	for _, run := range slices.Backward(runs[max(len(runs)-maxTried, 0):]) {
		t, err := run.Load()
		if err != nil {
			continue // it may be another job's
		}
		if i := slices.IndexFunc(t.Processes, func(p trace.Process) bool { return p.File != "" && nodes[p.ID] }); i >= 0 {
			f.file = t.Processes[i].File
			return t, nil
		}
	}
	return nil, errNoRun
}

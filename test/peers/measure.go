package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/suite"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

// measure is the whole run. exposed is why the network is not private, if it is not.
// A missed target is a result; only a run that breaks is an error.
func measure(ctx context.Context, o *options, exposed error) error {
	cpus, err := chooseCPUs(o.cpus)
	if err != nil {
		return err
	}
	if o.profiles != "" {
		if err := os.MkdirAll(o.profiles, 0o777); err != nil {
			return err
		}
	}
	// The probe keeps two threads spinning.
	runtime.GOMAXPROCS(4)

	set := systems.Find(ctx, o.wanted(), systems.Options{CPUs: cpus, UCXPrefixes: o.ucx, Exposed: exposed})
	r := newReport(o, cpus, set)
	if err := save(o.json, r); err != nil {
		return err
	}
	printer := report.Printer{Out: os.Stdout, Markdown: o.markdown, AllVariants: o.variants}
	printer.Preamble(r)
	progress := progressLine()
	runner := &suite.Runner{
		Systems: set, Probe: suite.ProbeOn(cpus), BoundaryNS: r.BoundaryNS,
		Rounds: o.rounds, Duration: o.duration, Timeout: o.timeout, ProfileDir: o.profiles, Progress: progress,
	}
	for _, c := range o.cases {
		for _, size := range c.SizesFor(o.sizes) {
			if ctx.Err() != nil {
				break
			}
			row := runner.Row(ctx, c, size)
			progress("")
			if len(row.Entrants) > 0 {
				r.Rows = append(r.Rows, row)
				printer.Row(row)
			}
		}
		err = errors.Join(err, set.Rest())
	}
	printer.Targets(r)
	return errors.Join(err, save(o.json, r), failures(r), context.Cause(ctx))
}

func chooseCPUs(asked []int) ([2]int, error) {
	allowed, err := host.CPUs()
	if err != nil {
		return [2]int{}, err
	}
	if len(allowed) < 2 {
		return [2]int{}, errors.New("two CPUs are needed, and this process may use one")
	}
	for _, cpu := range asked {
		if !slices.Contains(allowed, cpu) {
			return [2]int{}, fmt.Errorf("-cpus: this process may use %v, not %d", allowed, cpu)
		}
	}
	if asked != nil {
		return [2]int(asked), nil
	}
	return [2]int(allowed), nil
}

func newReport(o *options, cpus [2]int, set *systems.Set) *report.Report {
	r := &report.Report{
		Started: time.Now(), Cores: runtime.NumCPU(), Versions: append([]string{runtime.Version()}, set.Versions...),
		CPUs: cpus, Rounds: o.rounds, DurationNS: int64(o.duration), BoundaryNS: float64(o.boundary), Missing: set.Missing,
	}
	r.Processor, r.Kernel = host.Describe()
	if slices.Contains(o.wanted(), systems.UCX) {
		r.Notes = append(r.Notes, "ucx_perftest does not check its payload; the other systems stamp and check theirs.",
			"ucx_perftest reads a clock after every operation, and its figures include that.")
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{"SPINDLE_", "UCX_", "OMPI_MCA_", "MPIR_CVAR_", "GOMAXPROCS", "GOGC", "GODEBUG"} {
			if strings.HasPrefix(name, prefix) {
				r.Notes = append(r.Notes, fmt.Sprintf("%q is set, so not all settings are the defaults.", name))
			}
		}
	}
	return r
}

// progressLine returns a function that rewrites one line, if stderr is a terminal.
func progressLine() func(string) {
	info, err := os.Stderr.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return func(string) {}
	}
	return func(text string) { fmt.Fprintf(os.Stderr, "\r\x1b[K%s", text) }
}

func save(path string, r *report.Report) error {
	if path == "" {
		return nil
	}
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o666)
}

func failures(r *report.Report) error {
	var err error
	for _, row := range r.Rows {
		for _, e := range row.Entrants {
			if e.Error != "" {
				err = errors.Join(err, fmt.Errorf("%s failed in %s", e.Name(), row.Case))
			}
		}
	}
	return err
}

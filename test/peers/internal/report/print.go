package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// Printer writes a report piece by piece, so that rows appear as they finish.
type Printer struct {
	Out      io.Writer
	Markdown bool
	// AllVariants shows every variant of a peer, not only its best.
	AllVariants bool
}

// Preamble says where and how the figures were taken.
func (p Printer) Preamble(r *Report) {
	fmt.Fprintf(p.Out, "- %s, %d cores, %s\n", r.Processor, r.Cores, r.Kernel)
	fmt.Fprintf(p.Out, "- %s\n", strings.Join(r.Versions, ", "))
	fmt.Fprintf(p.Out, "- CPUs %d and %d; %d rounds of %v; near means a cache line crosses in under %g ns\n",
		r.CPUs[0], r.CPUs[1], r.Rounds, time.Duration(r.DurationNS), r.BoundaryNS)
	for _, note := range r.Notes {
		fmt.Fprintf(p.Out, "- %s\n", note)
	}
	p.missing(r)
}

// Row prints the results of a row that has been judged.
func (p Printer) Row(r *Row) {
	p.heading(fmt.Sprintf("%s, %s: %s", r.Case, job.FormatSize(r.Size), r.Title))
	table := [][]string{{"figure", "state", "system", "median", "range", "runs", "÷ best peer"}}
	for _, m := range r.Metrics {
		for _, state := range countedStates {
			results := r.results(m, state)
			for i, result := range results {
				sameSystem := func(e *Entrant) bool { return e.System == result.System }
				if !p.AllVariants && result.entrant.Role != Subject && best(m, results, sameSystem) != &results[i] {
					continue
				}
				ratio := "-"
				if result.Ratio != 0 {
					ratio = threeDigits(result.Ratio)
				}
				table = append(table, []string{
					m.Title, string(state), result.entrant.Name(), m.format(result.Median),
					m.format(result.Min) + " to " + m.format(result.Max), strconv.Itoa(result.Runs), ratio,
				})
			}
		}
	}
	p.Table(table)
	for _, e := range r.Entrants {
		if e.Error != "" {
			fmt.Fprintf(p.Out, "\nFAILED %s: %s\n", e.Name(), e.Error)
		} else if !slices.ContainsFunc(e.Samples, func(s Sample) bool { return s.State != Mixed }) {
			fmt.Fprintf(p.Out, "\n%s has no run that stayed in one state.\n", e.Name())
		}
	}
}

// Targets prints every verdict.
func (p Printer) Targets(r *Report) {
	table := [][]string{{"case", "size", "figure", "state", "ours", "theirs", "measured", "target", "outcome"}}
	partial := false
	for _, row := range r.Rows {
		for _, v := range row.Verdicts {
			partial = partial || v.partial()
			table = append(table, row.Cells(v))
		}
	}
	if len(table) == 1 {
		return
	}
	p.heading("Targets")
	p.Table(table)
	if partial {
		fmt.Fprint(p.Out, "\nmet? means that a variant of some peer has no run in that state. More rounds settle it.\n")
	}
	if len(r.Missing) > 0 {
		fmt.Fprintln(p.Out)
		p.missing(r)
	}
}

// Cells words one of the row's verdicts, as a line of the table of targets.
func (r *Row) Cells(v Verdict) []string {
	var m Metric
	if i := slices.IndexFunc(r.Metrics, func(m Metric) bool { return m.Key == v.Metric }); i >= 0 {
		m = r.Metrics[i]
	}
	ours, theirs, measured, outcome := v.Subject, "", "", string(v.Outcome)
	if v.State != "" {
		ours = fmt.Sprintf("%s (%s)", m.format(v.Ours), v.Subject)
		theirs = fmt.Sprintf("%s (%s)", m.format(v.Theirs), v.Rival)
		measured = v.Rule.describe(v.Measured, threeDigits)
	}
	if v.partial() {
		outcome += "?"
	}
	return []string{r.Case, job.FormatSize(r.Size), m.Title, string(v.State), ours, theirs, measured, Target(v.Rule, v.Bound), outcome}
}

// Table prints lines of cells, the first of which are the headings.
func (p Printer) Table(table [][]string) {
	if p.Markdown {
		rule := slices.Repeat([]string{"---"}, len(table[0]))
		for _, cells := range slices.Concat(table[:1], [][]string{rule}, table[1:]) {
			fmt.Fprintf(p.Out, "| %s |\n", strings.Join(cells, " | "))
		}
		return
	}
	columns := tabwriter.NewWriter(p.Out, 0, 0, 2, ' ', 0)
	for _, cells := range table {
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // as with Fprint, there is nowhere to report a broken terminal
}

func (p Printer) heading(text string) {
	if p.Markdown {
		fmt.Fprintf(p.Out, "\n### %s\n\n", text)
	} else {
		fmt.Fprintf(p.Out, "\n== %s\n", text)
	}
}

func (p Printer) missing(r *Report) {
	for _, line := range r.Missing {
		fmt.Fprintf(p.Out, "- Missing: %s\n", line)
	}
}

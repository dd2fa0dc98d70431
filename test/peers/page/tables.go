package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
)

func machine(r *report.Report) string {
	return fmt.Sprintf("%s, %d cores, %s. %s. %d rounds of %v; *near* means that a cache line crosses in under %g ns.\n",
		r.Processor, r.Cores, r.Kernel, strings.Join(r.Versions, ", "), r.Rounds, time.Duration(r.DurationNS), r.BoundaryNS)
}

func markdown(table [][]string) string {
	var text strings.Builder
	report.Printer{Out: &text, Markdown: true}.Table(table)
	return text.String()
}

// ours leaves Spindle's own name out.
var ours = strings.NewReplacer(" (spindle)", "", "(spindle ", "(", string(report.Missed), "**missed**")

func targets(rows []*report.Row) string {
	table := [][]string{{"case", "size", "figure", "state", "Spindle", "best peer", "ratio", "target", ""}}
	for _, row := range rows {
		for _, v := range row.Verdicts {
			table = append(table, row.Cells(v))
		}
	}
	return ours.Replace(markdown(table))
}

func sweep(rows []*report.Row) string {
	table := [][]string{{"size", "near", "ratio", "far", "ratio"}}
	for _, row := range rows {
		line := []string{job.FormatSize(row.Size), "", "", "", ""}
		for _, v := range row.Verdicts {
			if at := map[report.State]int{report.Near: 1, report.Far: 3}[v.State]; at != 0 {
				cells := row.Cells(v)
				if line[at], line[at+1] = cells[4], cells[6]; v.Outcome == report.Missed {
					line[at+1] = "**" + cells[6] + "**"
				}
			}
		}
		table = append(table, line)
	}
	return ours.Replace(markdown(table))
}

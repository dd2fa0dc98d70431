package main

import (
	"os"
	"strings"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
)

func list(o *options) {
	table := [][]string{{"case", "sizes", "beside", "target", "what"}}
	for _, c := range o.cases {
		var sizes, others, targets []string
		for _, size := range c.SizesFor(o.sizes) {
			sizes = append(sizes, job.FormatSize(size))
		}
		if len(sizes) > 3 {
			sizes = []string{sizes[0], "...", sizes[len(sizes)-1]}
		}
		for _, family := range c.Families()[1:] {
			others = append(others, string(family))
		}
		for _, g := range c.Goals {
			target := g.Metric.Title + " " + report.Target(g.Rule, g.Bound)
			if g.Of != "" {
				target += " (" + g.Of + ")"
			}
			targets = append(targets, target)
		}
		table = append(table, []string{c.Name, strings.Join(sizes, " "), strings.Join(others, " "), strings.Join(targets, "; "), c.Title})
	}
	report.Printer{Out: os.Stdout, Markdown: o.markdown}.Table(table)
}

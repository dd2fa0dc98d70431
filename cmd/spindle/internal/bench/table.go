package bench

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spindle-go/spindle/internal/size"
)

var (
	timeUnits      = []string{"ns", "µs", "ms", "s"}
	rateUnits      = []string{"msg/s", "k msg/s", "M msg/s"}
	bandwidthUnits = []string{"B/s", "kB/s", "MB/s", "GB/s", "TB/s"}
)

// WriteTables writes a table for each test that has results.
func WriteTables(w io.Writer, results []Result) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', tabwriter.AlignRight)
	gap := ""
	for _, test := range Tests() {
		rows := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Test != test })
		if len(rows) == 0 {
			continue
		}
		title, columns := test.heading()
		fmt.Fprintf(table, "%s%s\nplugin\tsize\t%s\t\n", gap, title, columns)
		for _, r := range rows {
			fmt.Fprintf(table, "%s\t%s\t%s\t\n", r.Plugin, size.Format(r.Size), strings.Join(r.figures(), "\t"))
		}
		gap = "\n"
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

func (t Test) heading() (title, columns string) {
	const times = "mean\tp50\tp99\tp99.9"
	switch t {
	case Latency:
		return "latency (half round trip)", times
	case Rate:
		return "rate (one way)", "messages"
	case Put:
		return "put (half round trip)", times + "\taccess"
	case Get:
		return "get (whole operation; percentiles are of a batch's mean)", times + "\tbatch\tpayload\taccess"
	case Atomic:
		return "atomic (whole FetchAdd; percentiles are of a batch's mean)", times + "\tbatch\toperations"
	case Loan:
		return "loan (half round trip; the payload is left untouched while it is timed)", times + "\tbuffer"
	default:
		return "bandwidth (one way)", "payload"
	}
}

func (r Result) figures() (cells []string) {
	if r.Times != nil {
		for _, ns := range []float64{r.Mean, r.P50, r.P99, r.P999} {
			cells = append(cells, scaled(ns, timeUnits))
		}
	}
	if r.Batch != 0 {
		cells = append(cells, strconv.Itoa(r.Batch))
	}
	switch r.Test {
	case Rate:
		cells = append(cells, scaled(*r.MessagesPerSecond, rateUnits))
	case Atomic:
		cells = append(cells, scaled(*r.MessagesPerSecond, []string{"op/s", "k op/s", "M op/s"}))
	case Bandwidth, Get:
		cells = append(cells, scaled(*r.BytesPerSecond, bandwidthUnits))
	}
	if r.Direct != nil {
		cells = append(cells, map[bool]string{true: "direct", false: "served"}[*r.Direct])
	}
	if r.Shared != nil {
		cells = append(cells, map[bool]string{true: "shared", false: "copied"}[*r.Shared])
	}
	return cells
}

// scaled writes x to three digits, in one of units, each 1000 times the last.
func scaled(x float64, units []string) string {
	for x >= 999.5 && len(units) > 1 {
		x, units = x/1000, units[1:]
	}
	decimals := 0
	switch {
	case x < 9.995:
		decimals = 2
	case x < 99.95:
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, x, units[0])
}

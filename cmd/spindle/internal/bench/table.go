package bench

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spindle-go/spindle/internal/size"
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
	switch t {
	case Latency:
		return "latency (half round trip)", "mean\tp50\tp99\tp99.9"
	case Rate:
		return "rate (one way)", "messages"
	default:
		return "bandwidth (one way)", "payload"
	}
}

func (r Result) figures() []string {
	switch r.Test {
	case Latency:
		times := []string{"ns", "µs", "ms", "s"}
		return []string{scaled(r.Mean, times), scaled(r.P50, times), scaled(r.P99, times), scaled(r.P999, times)}
	case Rate:
		return []string{scaled(*r.MessagesPerSecond, []string{"msg/s", "k msg/s", "M msg/s"})}
	default:
		return []string{scaled(*r.BytesPerSecond, []string{"B/s", "kB/s", "MB/s", "GB/s"})}
	}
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

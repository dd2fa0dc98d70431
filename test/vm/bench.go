package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// comparison is one row of the table: a test of spindle bench, and the program of
// perftest that times the same thing on bare verbs.
type comparison struct {
	test, what string
	size       int
	program    string
	// poll is Spindle's mode. perftest always spins.
	poll string
}

var comparisons = []comparison{
	{"latency", "half a round trip", 8, "ib_write_lat", "spin"},
	{"latency", "half a round trip", 8, "ib_write_lat", "adaptive"},
	{"bandwidth", "one way", 1 << 20, "ib_read_bw", "spin"},
	{"put", "half a round trip", 8, "ib_write_lat", "spin"},
	{"get", "a round trip", 8, "ib_read_lat", "spin"},
}

// rounds is how often each figure is taken. The table has the median.
const rounds = 3

func (c comparison) isBandwidth() bool { return c.test == "bandwidth" }

func (j *job) bench(ctx context.Context) error {
	program := filepath.Join(j.stage, "spindle")
	if _, err := output(ctx, j.checkout, "go", "build", "-o", program, "./cmd/spindle"); err != nil {
		return err
	}
	return j.carryOut(ctx, plan{Bench: program}, os.Stdout)
}

// measure prints a table in Markdown.
func (p plan) measure(ctx context.Context, out io.Writer) error {
	if p.Emulated {
		fmt.Fprint(out, "Emulated: Soft-RoCE in a qemu guest, with no RDMA hardware. Only the ratios mean anything.\n")
	}
	fmt.Fprintf(out, "Each figure is the median of %d runs. In brackets is its ratio to perftest's.\n\n", rounds)
	fmt.Fprintf(out, "| test | poll mode | perftest, spinning | `%s` |\n|---|---|---|---|---|\n", strings.Join(verbsPlugins, "` | `"))
	for _, c := range comparisons {
		// Taking turns spreads the machine's moods over all columns.
		figures := make([][]float64, 1+len(verbsPlugins))
		for range rounds {
			for column := range figures {
				figure, err := p.take(ctx, c, column)
				if err != nil {
					return err
				}
				figures[column] = append(figures[column], figure)
			}
		}
		fmt.Fprintln(out, c.row(figures))
	}
	return nil
}

// take returns microseconds, or for bandwidth MB a second.
func (p plan) take(ctx context.Context, c comparison, column int) (float64, error) {
	if column == 0 {
		return perftest(ctx, c)
	}
	text, err := output(ctx, "", "env", "SPINDLE_POLL="+c.poll, p.Bench, "bench", c.test,
		"--plugin", verbsPlugins[column-1], "--size", strconv.Itoa(c.size), "--duration", "500ms", "--json")
	if err != nil {
		return 0, err
	}
	var result struct {
		MedianNS  float64 `json:"p50_ns"`
		BytesPerS float64 `json:"bytes_per_s"`
	}
	err = json.Unmarshal([]byte(text), &result)
	figure := result.MedianNS / 1e3
	if c.isBandwidth() {
		figure = result.BytesPerS / 1e6
	}
	if err != nil || figure <= 0 {
		return 0, errors.Join(fmt.Errorf("spindle bench %s gave no figure: %q", c.test, text), err)
	}
	return figure, nil
}

func (c comparison) row(figures [][]float64) string {
	size, unit := fmt.Sprint(c.size, " B"), "µs"
	if c.isBandwidth() {
		size, unit = fmt.Sprint(c.size>>20, " MiB"), "MB/s"
	}
	theirs := median(figures[0])
	row := fmt.Sprintf("| `%s`, %s, %s | %s | `%s` %.1f %s |", c.test, size, c.what, c.poll, c.program, theirs, unit)
	for _, ours := range figures[1:] {
		row += fmt.Sprintf(" %.1f %s (%.2f×) |", median(ours), unit, median(ours)/theirs)
	}
	return row
}

func median(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/suite"
)

func row(name string, size int, ours, theirs float64) *report.Row {
	m := report.Metric{Key: "t", Title: "time", Unit: report.Nanoseconds}
	entrant := func(system string, role report.Role, value float64) *report.Entrant {
		return &report.Entrant{System: system, Role: role, Samples: []report.Sample{{State: report.Near, Values: map[string]float64{"t": value}}}}
	}
	r := &report.Row{Case: name, Size: size, Metrics: []report.Metric{m}, Entrants: []*report.Entrant{
		entrant(report.Us, report.Subject, ours), entrant("other", report.Peer, theirs),
	}}
	r.Judge([]report.Goal{{Metric: m, Rule: report.AtMost, Bound: 1}})
	return r
}

func TestOnlyTheTablesOfTheReportAreRewritten(t *testing.T) {
	dir := t.TempDir()
	page, file := filepath.Join(dir, "page.md"), filepath.Join(dir, "report.json")
	const kept = "<!-- windows -->\nold\n<!-- end -->\n"
	require.NoError(t, os.WriteFile(page, []byte("<!-- groups -->\nold\n<!-- end -->\n"+kept+"<!-- sweep --><!-- end -->"), 0o666))
	text, err := json.Marshal(report.Report{Rows: []*report.Row{
		row("group/barrier/2", 0, 300, 200), row("shm/sweep", 8, 100, 200), row("shm/sweep", 16, 2000, 1000),
	}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, text, 0o666))

	require.NoError(t, rewrite(page, []string{file}))
	got, err := os.ReadFile(page)
	require.NoError(t, err)
	require.Contains(t, string(got), "| group/barrier/2 | 0B | time | near | 300 ns | 200 ns (other) | 1.50× | ≤ 1× | **missed** |\n<!-- end -->\n"+kept)
	require.Contains(t, string(got), "| 8B | 100 ns | 0.500× |  |  |\n| 16B | 2.00 µs | **2.00×** |  |  |")
	for name, label := range map[string]string{"groups": "group/barrier/2 0B, time, near", "sweep": "other"} {
		plot, err := os.ReadFile(filepath.Join(dir, "performance-"+name+".svg"))
		require.NoError(t, err)
		require.Contains(t, string(plot), label)
	}

	require.NoError(t, os.WriteFile(page, nil, 0o666))
	require.ErrorContains(t, rewrite(page, []string{file}), "lacks <!-- sweep -->")
}

func TestEveryCaseHasItsSection(t *testing.T) {
	for _, c := range suite.Cases {
		require.True(t, slices.ContainsFunc(sections, func(s section) bool { return s.cases.MatchString(c.Name) }), c.Name)
	}
}

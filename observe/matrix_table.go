package observe

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

const (
	// A table has up to maxTableSide processes, in about 160 columns, or else foldedSide blocks in 100.
	maxTableSide = 16
	foldedSide   = 8
	// tablePairs is how many pairs are listed below a folded table.
	tablePairs = 10
	// maxLabelRunes is where a table or a heat map cuts a name.
	maxLabelRunes = 24
)

// WriteTable writes the matrix for a terminal, with totals, and values to three digits. With more
// than 16 processes it adds up blocks of them, and lists the busiest pairs.
func (m *Matrix) WriteTable(w io.Writer, u Measure) error {
	shown, block := m, 1
	if len(m.Labels) > maxTableSide {
		shown, block = m.folded(foldedSide)
	}
	var text bytes.Buffer
	title, detail := m.headings(u, block)
	fmt.Fprintf(&text, "%s\n%s\n\n", title, detail)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	line := func(label string, values []uint64) {
		var total uint64
		fmt.Fprintf(table, "%s\t", label)
		for _, n := range values {
			if total += n; n == 0 {
				fmt.Fprint(table, ".\t")
			} else {
				fmt.Fprintf(table, "%s\t", u.brief(n))
			}
		}
		fmt.Fprintf(table, "%s\t\n", u.brief(total))
	}
	fmt.Fprint(table, "\t")
	for _, label := range shown.Labels {
		fmt.Fprintf(table, "%s\t", shortLabel(label))
	}
	fmt.Fprint(table, "total\t\n")
	totals := make([]uint64, len(shown.Labels))
	for from, values := range shown.rows(u) {
		line(shortLabel(shown.Labels[from]), values)
		for to, n := range values {
			totals[to] += n
		}
	}
	line("total", totals)
	if block > 1 && len(m.Cells) != 0 {
		fmt.Fprintf(table, "\nThe busiest of %d pairs\nfrom\tto\tbytes\tmessages\t\n", len(m.Cells))
		busiest := slices.SortedStableFunc(slices.Values(m.Cells), func(a, b Cell) int { return cmp.Compare(u.of(b.Count), u.of(a.Count)) })
		for _, c := range busiest[:min(len(busiest), tablePairs)] {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t\n", m.Labels[c.From], m.Labels[c.To], Bytes.brief(c.Bytes), Messages.brief(c.Messages))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

// shortLabel keeps both ends, since names often differ in a number at the end.
func shortLabel(label string) string {
	runes := []rune(label)
	if len(runes) <= maxLabelRunes {
		return label
	}
	return string(runes[:maxLabelRunes/2-1]) + "…" + string(runes[len(runes)-maxLabelRunes/2:])
}

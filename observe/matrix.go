package observe

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spindle-go/spindle/profile"
)

// Matrix is the traffic between processes. A row is the process that has counted it: the
// sender of a message, or the origin of a one-sided operation.
type Matrix struct {
	// Labels name the rows, and the columns likewise: ranks first, then names, which are quoted
	// unless they are plain words. A rank of the second world among the profiles is "2:RANK".
	Labels []string
	// Worlds is how many worlds have ranks in it.
	Worlds int
	// Kinds are those that it adds up.
	Kinds []profile.Kind
	// Cells are those with traffic, row by row.
	Cells []Cell
}

// Cell is the traffic of one pair. From and To are indexes into the matrix's Labels.
type Cell struct {
	From, To int
	profile.Count
}

// Measure is what a matrix is shown in. Any other than Messages is Bytes.
type Measure string

// The measures.
const (
	Bytes    Measure = "bytes"
	Messages Measure = "messages"
)

func (u Measure) of(c profile.Count) uint64 {
	if u == Messages {
		return c.Messages
	}
	return c.Bytes
}

// step is the factor between one unit and the next.
func (u Measure) step() float64 {
	if u == Messages {
		return 1000
	}
	return 1024
}

// brief writes n to three digits.
func (u Measure) brief(n uint64) string {
	x, units := float64(n), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	if u == Messages {
		units = []string{"", "k", "M", "G", "T", "P", "E"}
	}
	for x >= 999.5 {
		x, units = x/u.step(), units[1:]
	}
	return strconv.FormatFloat(x, 'g', 3, 64) + units[0]
}

// matrixPlace is a row or a column. world counts from 1, and is 0 for a name.
type matrixPlace struct {
	world int
	peer  profile.Peer
}

// NewMatrix adds up profiles, such as one of each rank, or of several phases. Without kinds it
// takes all that has moved, which is all but profile.Collective. A peer that one profile has by
// name gets its rank if its own profile is there too.
func NewMatrix(profiles []profile.Profile, kinds ...profile.Kind) *Matrix {
	m := &Matrix{Kinds: slices.DeleteFunc(profile.Kinds(), func(k profile.Kind) bool {
		return len(kinds) == 0 && k == profile.Collective || len(kinds) != 0 && !slices.Contains(kinds, k)
	})}
	worlds := map[string]int{}
	place := func(p *profile.Profile, peer profile.Peer) matrixPlace {
		if peer.Rank == profile.NoRank {
			return matrixPlace{peer: peer}
		}
		if worlds[p.World] == 0 {
			worlds[p.World] = len(worlds) + 1
		}
		return matrixPlace{worlds[p.World], peer}
	}
	index, byName := map[matrixPlace]int{}, map[string]matrixPlace{}
	for i := range profiles {
		p := &profiles[i]
		self := place(p, p.Self())
		index[self] = 0
		if namesake, taken := byName[p.Name]; taken && namesake != self {
			self = matrixPlace{peer: profile.Peer{Rank: profile.NoRank, Name: p.Name}}
		}
		byName[p.Name] = self
	}
	counts := map[[2]matrixPlace]profile.Count{}
	for i := range profiles {
		p := &profiles[i]
		for j := range p.Peers {
			t := &p.Peers[j]
			pair := [2]matrixPlace{place(p, p.Self()), place(p, t.Peer)}
			if named, ok := byName[t.Peer.Name]; ok && t.Peer.Name != "" {
				pair[1] = named
			}
			sum := counts[pair]
			for _, k := range m.Kinds {
				sum.Add(*t.Of(k))
			}
			counts[pair], index[pair[1]] = sum, 0
		}
	}
	m.Worlds = len(worlds)
	for i, at := range slices.SortedFunc(maps.Keys(index), func(a, b matrixPlace) int {
		return cmp.Or(cmp.Compare(uint(a.world-1), uint(b.world-1)), a.peer.Compare(b.peer))
	}) {
		label := at.peer.String()
		if at.world > 1 {
			label = fmt.Sprintf("%d:%s", at.world, label)
		}
		index[at], m.Labels = i, append(m.Labels, label)
	}
	cells := map[[2]int]profile.Count{}
	for pair, c := range counts {
		cells[[2]int{index[pair[0]], index[pair[1]]}] = c
	}
	m.Cells = sortedCells(cells)
	return m
}

func sortedCells(counts map[[2]int]profile.Count) (cells []Cell) {
	for pair, c := range counts {
		if c != (profile.Count{}) {
			cells = append(cells, Cell{pair[0], pair[1], c})
		}
	}
	slices.SortFunc(cells, func(a, b Cell) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return cells
}

// folded adds up blocks of neighbours, so that there are no more rows than most.
func (m *Matrix) folded(most int) (_ *Matrix, block int) {
	block = (len(m.Labels) + most - 1) / most
	if block <= 1 {
		return m, 1
	}
	f, counts := &Matrix{Worlds: m.Worlds, Kinds: m.Kinds}, map[[2]int]profile.Count{}
	for labels := range slices.Chunk(m.Labels, block) {
		if len(labels) > 1 {
			labels = []string{labels[0], labels[len(labels)-1]}
		}
		f.Labels = append(f.Labels, strings.Join(labels, ".."))
	}
	for _, c := range m.Cells {
		pair := [2]int{c.From / block, c.To / block}
		c.Add(counts[pair])
		counts[pair] = c.Count
	}
	f.Cells = sortedCells(counts)
	return f, block
}

// rows yields each row's values, in a slice that it reuses.
func (m *Matrix) rows(u Measure) iter.Seq2[int, []uint64] {
	return func(yield func(int, []uint64) bool) {
		values, cells := make([]uint64, len(m.Labels)), m.Cells
		for from := range m.Labels {
			for clear(values); len(cells) != 0 && cells[0].From == from; cells = cells[1:] {
				values[cells[0].To] = u.of(cells[0].Count)
			}
			if !yield(from, values) {
				return
			}
		}
	}
}

// headings say what is shown, and how to read it.
func (m *Matrix) headings(u Measure, block int) (title, detail string) {
	var total uint64
	for _, c := range m.Cells {
		total += u.of(c.Count)
	}
	what := "Bytes"
	if u == Messages {
		what = "Messages"
	}
	words := make([]string, len(m.Kinds))
	for i, k := range m.Kinds {
		words[i] = k.Word()
	}
	detail = fmt.Sprintf("%s in all (%s)", u.brief(total), strings.Join(words, ", "))
	if block > 1 {
		detail += fmt.Sprintf("; each row and column adds up %d processes", block)
	}
	return what + " from row to column", detail
}

// WriteCSV writes every value exactly, with the labels as the first row and column. No label
// begins with a character that makes a spreadsheet take it for a formula.
func (m *Matrix) WriteCSV(w io.Writer, u Measure) error {
	out := csv.NewWriter(w)
	record := append([]string{"from/to"}, m.Labels...)
	_ = out.Write(record) // Error has it
	for from, values := range m.rows(u) {
		record[0] = m.Labels[from]
		for to, n := range values {
			record[1+to] = strconv.FormatUint(n, 10)
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

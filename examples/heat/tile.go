package main

import (
	"context"
	"fmt"
	"iter"
	"math"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/datatype"
	"github.com/spindle-go/spindle/group"
)

const (
	maxSide = 10_000
	tagEdge = 1
)

// tile is one rank's part of the plate, row by row, within a halo one cell wide.
// The halo holds the neighbours' edges, and stays at 0 degrees on the plate's rim.
type tile struct {
	problem
	top, left, height, width int
	now, next                []float64
	borders                  []border
}

// border is where a tile meets another. edge and halo index each line's first cell.
type border struct {
	rank       int
	line       *datatype.Layout
	edge, halo int
}

// initial is a rough pattern from 0 to 100 degrees, with no symmetry to hide a mistake.
func initial(row, col int) float64 { return float64((row*row + 3*col + row*col/7) % 101) }

// newTile cuts the plate into the squarest grid that has a tile for each rank.
func newTile(p problem, rank, ranks int) (*tile, error) {
	down := int(math.Sqrt(float64(ranks)))
	for ranks%down != 0 {
		down--
	}
	across := ranks / down
	if min(p.rows, p.cols) < 1 || max(p.rows, p.cols) > maxSide {
		return nil, fmt.Errorf("a plate of %dx%d cells: want 1 to %d each way", p.rows, p.cols, maxSide)
	}
	// Ranks beyond the plate's rows or columns get an empty tile.
	down, across = min(down, p.rows), min(across, p.cols)
	if rank >= down*across {
		return &tile{}, nil
	}
	y, x := rank/across, rank%across
	t := &tile{problem: p, top: y * p.rows / down, left: x * p.cols / across}
	t.height, t.width = (y+1)*p.rows/down-t.top, (x+1)*p.cols/across-t.left
	t.now = make([]float64, (t.height+2)*(t.width+2))
	t.next = make([]float64, len(t.now))
	for r := range t.height {
		for c := range t.width {
			t.now[t.at(r, c)] = initial(t.top+r, t.left+c)
		}
	}

	row := datatype.Must(datatype.Contiguous(t.width, datatype.Float64))
	column := datatype.Must(datatype.Vector(t.height, 1, t.width+2, datatype.Float64))
	if y > 0 {
		t.borders = append(t.borders, border{rank - across, row, t.at(0, 0), t.at(-1, 0)})
	}
	if y < down-1 {
		t.borders = append(t.borders, border{rank + across, row, t.at(t.height-1, 0), t.at(t.height, 0)})
	}
	if x > 0 {
		t.borders = append(t.borders, border{rank - 1, column, t.at(0, 0), t.at(0, -1)})
	}
	if x < across-1 {
		t.borders = append(t.borders, border{rank + 1, column, t.at(0, t.width-1), t.at(0, t.width)})
	}
	return t, nil
}

func (t *tile) at(row, col int) int { return (row+1)*(t.width+2) + col + 1 }

// exchange sends the tile's edges to its neighbours, and fills the halo with theirs.
func (t *tile) exchange(ctx context.Context, g *group.Group) error {
	var requests []*group.Request
	for _, b := range t.borders {
		requests = append(requests,
			group.PostRecvLayout(g, b.rank, spindle.Match{Tag: tagEdge}, t.now[b.halo:], b.line),
			group.PostSendLayout(g, b.rank, tagEdge, t.now[b.edge:], b.line))
	}
	return group.WaitAll(ctx, requests...)
}

// step moves each cell to the mean of itself and its four neighbours, which is
// the explicit scheme with αΔt/Δx² = 1/5. It returns the largest change.
func (t *tile) step() (change float64) {
	u, pitch := t.now, t.width+2
	for r := range t.height {
		for i := t.at(r, 0); i < t.at(r, t.width); i++ {
			t.next[i] = (u[i] + u[i-pitch] + u[i+pitch] + u[i-1] + u[i+1]) / 5
			change = max(change, math.Abs(t.next[i]-u[i]))
		}
	}
	t.now, t.next = t.next, t.now
	return change
}

// cells yields each cell's place in the whole plate, and its temperature.
func (t *tile) cells() iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		for r := range t.height {
			for c := range t.width {
				if !yield((t.top+r)*t.cols+t.left+c, t.now[t.at(r, c)]) {
					return
				}
			}
		}
	}
}

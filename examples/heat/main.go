// Heat solves the 2-D heat equation on a plate that is cut into one tile for each
// rank. Tiles exchange their edges at every step, the columns as a vector layout,
// and an all-reduce says when the plate has settled. The output is the same for
// any number of ranks:
//
//	go build ./examples/heat
//	./heat
//	spindle run -n 4 ./heat
//	mpiexec -n 7 ./heat
package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/job"
)

// problem is a plate of rows by cols cells, and when to stop.
type problem struct {
	rows, cols, steps int
	tolerance         float64
}

func main() {
	log.SetFlags(0)
	var p problem
	flag.IntVar(&p.rows, "rows", 61, "cells from top to bottom")
	flag.IntVar(&p.cols, "cols", 83, "cells from left to right")
	flag.IntVar(&p.steps, "steps", 1000, "the most time steps to take")
	flag.Float64Var(&p.tolerance, "tolerance", 0.1, "stop once no cell changes by this many degrees in a step")
	flag.Parse()
	if err := run(context.Background(), p); err != nil {
		log.Fatal("heat: ", err)
	}
}

func run(ctx context.Context, p problem) (err error) {
	j, err := job.Join(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	return solve(ctx, j.World(), p, os.Stdout)
}

// solve is called by every rank of g. Only rank 0 writes to out.
func solve(ctx context.Context, g *group.Group, p problem, out io.Writer) error {
	t, err := newTile(p, g.Rank(), g.Size())
	if err != nil {
		return err
	}
	steps, change := 0, []float64{0}
	for settled := false; !settled && steps < p.steps; steps++ {
		if err := t.exchange(ctx, g); err != nil {
			return err
		}
		change[0] = t.step()
		if err := group.AllReduce(ctx, g, group.Max, change); err != nil {
			return err
		}
		settled = change[0] < p.tolerance
	}

	// A sum of floats would round differently for each way to cut the plate.
	// Sums of integers are exact.
	sums := make([]uint64, 2)
	for place, degrees := range t.cells() {
		sums[0] += uint64(degrees * 1e6)
		sums[1] += fingerprint(place, degrees)
	}
	if err := group.Reduce(ctx, g, 0, group.Sum, sums); err != nil || g.Rank() != 0 {
		return err
	}
	_, err = fmt.Fprintf(out, "%dx%d cells after %d steps: last change %.6f, mean %.6f, checksum %016x\n",
		p.rows, p.cols, steps, change[0], float64(sums[0])/1e6/float64(p.rows*p.cols), sums[1])
	return err
}

// fingerprint depends on every bit of a cell's temperature, and on its place.
func fingerprint(place int, degrees float64) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %x", place, degrees))
	return binary.BigEndian.Uint64(sum[:])
}

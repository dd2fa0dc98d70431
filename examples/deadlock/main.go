// Deadlock hangs on purpose, for spindle ps to explain. The ranks pass a sum along a
// chain and then meet in an all-reduce, but rank 1 sends with the wrong tag:
//
//	go build ./examples/deadlock
//	spindle run -n 3 ./deadlock &
//	spindle ps deadlock
//
// With -fixed it uses the right one, and ends.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/job"
)

const (
	tagSum spindle.Tag = 7 + iota
	tagOther
)

func main() {
	log.SetFlags(0)
	fixed := flag.Bool("fixed", false, "send with the right tag")
	flag.Parse()
	if err := run(context.Background(), *fixed); err != nil {
		log.Fatal("deadlock: ", err)
	}
}

func run(ctx context.Context, fixed bool) (err error) {
	j, err := job.Join(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	world := j.World()
	if world.Size() < 3 {
		return errors.New("it takes three ranks: spindle run -n 3 ./deadlock")
	}
	sum, err := addRanks(ctx, world, fixed)
	if err == nil && world.Rank() == 0 {
		fmt.Println("the ranks add up to", sum)
	}
	return err
}

func addRanks(ctx context.Context, world *group.Group, fixed bool) (float64, error) {
	rank, sum := world.Rank(), []float64{0}
	if rank > 0 {
		if _, err := group.RecvSlice(ctx, world, rank-1, spindle.Match{Tag: tagSum}, sum); err != nil {
			return 0, err
		}
	}
	sum[0] += float64(rank)
	if rank < world.Size()-1 {
		tag := tagSum
		if rank == 1 && !fixed {
			tag = tagOther
		}
		if err := group.SendSlice(ctx, world, rank+1, tag, sum); err != nil {
			return 0, err
		}
	}
	err := group.AllReduce(ctx, world, group.Max, sum)
	return sum[0], err
}

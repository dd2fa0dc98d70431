// Ring is the job that the browser tests look at. Its ranks work, swap the edges of a grid
// with their neighbours and sum up. Then they end, or the first three deadlock.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/datatype"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/job"
)

const (
	side = 16

	tagEdge   = 1
	tagResult = 7
	tagWanted = 8
)

var (
	steps    = flag.Int("steps", 6, "how many steps to take")
	work     = flag.Duration("work", 5*time.Millisecond, "about how long a step's work takes")
	deadlock = flag.Bool("deadlock", false, "end in a deadlock")
	name     = flag.String("name", "", "the name of the groups and events, in place of the usual")
	alone    = flag.Bool("alone", false, "be a node of that name, in no job, and wait")
)

func main() {
	flag.Parse()
	run := solve
	if *alone {
		run = wait
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func named(usual string) string {
	if *name != "" {
		return *name
	}
	return usual
}

func wait(ctx context.Context) error {
	node, err := spindle.Open(spindle.Config{Name: *name})
	if err != nil {
		return err
	}
	listener, err := node.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	self, err := group.New(ctx, node, group.Roster{ID: "alone", Members: []spindle.Contact{{Name: node.Name(), ID: node.ID(), Addr: listener.Addr()}}})
	if err != nil {
		return err
	}
	self.SetName(*name)
	self.Emit(0, *name)
	fmt.Println("ready")
	_, err = self.Recv(ctx, 0, spindle.Match{Tag: tagWanted}, nil)
	return err
}

func solve(ctx context.Context) (err error) {
	j, err := job.Join(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	world := j.World()
	half, err := world.Split(ctx, world.Rank()%2, world.Rank())
	if err != nil {
		return err
	}
	half.SetName(named([]string{"even", "odd"}[world.Rank()%2]))
	for n := range *steps {
		if err := step(ctx, world, half, n); err != nil {
			return err
		}
	}
	if world.Rank() == 0 {
		fmt.Println("ready")
	}
	if *deadlock && world.Rank() < 3 {
		return mismatch(ctx, world)
	}
	return world.Barrier(ctx)
}

var column = datatype.Must(datatype.Vector(side, 1, 4, datatype.Float64))

func step(ctx context.Context, world, half *group.Group, n int) error {
	rank, size := world.Rank(), world.Size()
	time.Sleep(*work * time.Duration(2+(3*rank+2*n)%5+4*rank/size) / 5)
	if rank == 0 && n == *steps-2 {
		time.Sleep(2 * *work) // so that rank 1 surely waits
	}
	grid := make([]float64, side*side)
	sent := group.PostSendLayout(world, (rank+1)%size, tagEdge, grid, column)
	if _, err := group.RecvLayout(ctx, world, (rank+size-1)%size, spindle.Match{Tag: tagEdge}, grid[1:], column); err != nil {
		return err
	}
	if err := group.WaitAll(ctx, sent); err != nil || n%3 != 2 {
		return err
	}
	if rank == 0 {
		world.Emit(spindle.Tag(n), named("summing up"))
	}
	return group.AllReduce(ctx, half, group.Sum, grid[:side])
}

// mismatch sends results with one tag, and waits for them with another.
func mismatch(ctx context.Context, world *group.Group) error {
	for range world.Rank() + 1 {
		if err := group.SendSlice(ctx, world, (world.Rank()+2)%3, tagResult, make([]float64, side)); err != nil {
			return err
		}
	}
	_, err := group.RecvSlice(ctx, world, (world.Rank()+1)%3, spindle.Match{Tag: tagWanted}, make([]float64, side))
	return err
}

package group_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// onRanks runs f on each rank of a new group. Its nodes would usually be processes.
func onRanks(size int, f func(context.Context, *group.Group)) {
	ctx := context.Background()
	nodes, addrs := make([]*spindle.Node, size), make([]string, size)
	for rank := range size {
		node, err := spindle.Open(spindle.Config{})
		must(err)
		listener, err := node.Listen("127.0.0.1:0")
		must(err)
		nodes[rank], addrs[rank] = node, listener.Addr()
	}
	var wg sync.WaitGroup
	for rank, node := range nodes {
		wg.Go(func() {
			defer func() { must(node.Close()) }()
			g, err := group.Form(ctx, node, "example", rank, addrs)
			must(err)
			defer func() { must(g.Close()) }()
			f(ctx, g)
		})
	}
	wg.Wait()
}

func ExampleAllReduce() {
	onRanks(4, func(ctx context.Context, g *group.Group) {
		vals := []float64{1, float64(g.Rank())}
		must(group.AllReduce(ctx, g, group.Sum, vals))
		if g.Rank() == 0 {
			fmt.Println(vals)
		}
	})
	// Output: [4 6]
}

func ExampleGroup_Shrink() {
	onRanks(4, func(ctx context.Context, g *group.Group) {
		if g.Rank() == 2 {
			return
		}
		if g.Barrier(ctx) == nil {
			panic("a barrier has passed without rank 2")
		}
		rest, err := g.Shrink(ctx)
		must(err)
		defer func() { must(rest.Close()) }()
		ranks := make([]int, rest.Size())
		must(group.AllGather(ctx, rest, []int{g.Rank()}, ranks))
		if rest.Rank() == 0 {
			fmt.Println("going on with", ranks)
		}
	})
	// Output: going on with [0 1 3]
}

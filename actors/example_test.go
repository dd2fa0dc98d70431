package actors_test

import (
	"context"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle"
)

// Programs reach these actors through package spindle. An actor of theirs can watch a connection's.
func Example() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()
	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))

	ended := make(chan *actor.PID, 1)
	root := node.System().Root
	watcher := root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		switch m := c.Message().(type) {
		case *actor.Started:
			c.Watch(conn.PID())
		case *actor.Terminated:
			ended <- m.Who
		}
	}))
	defer root.Stop(watcher)

	check(conn.Close())
	fmt.Println((<-ended).Equal(conn.PID()))
	// Output: true
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

package observe_test

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/observe"
)

// The zero Query would find all of this user's nodes on the host.
func ExampleLook() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{Name: "db"}))
	defer func() { _ = node.Close() }()
	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))
	check(conn.Send(ctx, 7, []byte("hello")))
	check(conn.Flush(ctx))

	picture := must(observe.Look(ctx, observe.Query{Nodes: []*spindle.Node{node}}))
	for _, p := range picture.Jobs[0].Processes {
		fmt.Println(p.Name, "has not received tag", p.Unreceived[0].Tag)
	}
	// Output: db has not received tag 7
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

package self_test

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
)

// A node that dials its own listener needs no other plugin.
func Example() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()

	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))
	fmt.Println(conn.Plugin())
	// Output: self
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

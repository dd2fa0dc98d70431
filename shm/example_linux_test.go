package shm_test

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
)

// Two nodes on one host meet at an ordinary address, and then share memory.
func Example() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{}))
	defer func() { _ = server.Close() }()
	client := must(spindle.Open(spindle.Config{}))
	defer func() { _ = client.Close() }()

	conn := must(client.Dial(ctx, must(server.Listen("127.0.0.1:0")).Addr()))
	fmt.Println(conn.Plugin())
	// Output: shm
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

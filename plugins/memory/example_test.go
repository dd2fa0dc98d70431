package memory_test

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/memory"
)

// Nodes that share the instance reach each other without the kernel.
func Example() {
	ctx := context.Background()
	config := spindle.Config{Instances: []plugins.Plugin{memory.New()}, Plugins: []string{"memory"}}
	server := must(spindle.Open(config))
	defer func() { _ = server.Close() }()
	client := must(spindle.Open(config))
	defer func() { _ = client.Close() }()

	conn := must(client.Dial(ctx, must(server.Listen("memory://db")).Addr()))
	fmt.Println(conn.Plugin())
	// Output: memory
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

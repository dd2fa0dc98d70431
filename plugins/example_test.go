package plugins_test

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/tcp"
)

// preferred is TCP under another name, and tried before all others.
type preferred struct{ plugins.Plugin }

func (preferred) Info() plugins.Info {
	return plugins.Info{Name: "preferred", Summary: "TCP, come what may", Priority: 1000, EagerLimit: 16 << 10}
}

// A node is given a plugin in its Config, or by [plugins.Register].
func ExamplePlugin() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{Instances: []plugins.Plugin{preferred{tcp.Plugin()}}}))
	defer func() { _ = node.Close() }()

	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))
	fmt.Println(conn.Plugin())
	// Output: preferred
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

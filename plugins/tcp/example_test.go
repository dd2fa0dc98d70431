package tcp_test

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins/tcp"
)

// On one host a connection uses TCP only if nothing better is allowed.
func Example() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{}))
	defer func() { _ = server.Close() }()
	client := must(spindle.Open(spindle.Config{Plugins: []string{tcp.Plugin().Info().Name}}))
	defer func() { _ = client.Close() }()

	conn := must(client.Dial(ctx, must(server.Listen("127.0.0.1:0")).Addr()))
	fmt.Println(conn.Plugin())
	// Output: tcp
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

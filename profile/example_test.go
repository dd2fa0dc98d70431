package profile_test

import (
	"bytes"
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/profile"
)

// What a node has counted is written as a file, and read back.
func Example() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{Name: "db"}))
	defer func() { _ = server.Close() }()
	client := must(spindle.Open(spindle.Config{}))
	defer func() { _ = client.Close() }()
	check(client.StartProfile(2))
	conn := must(client.Dial(ctx, must(server.Listen("127.0.0.1:0")).Addr()))
	check(conn.Send(ctx, 1, make([]byte, 100)))
	check(conn.Flush(ctx))

	var file bytes.Buffer
	counted := client.Profile()
	check(counted.Write(&file))
	for _, t := range must(profile.Read(&file))[0].Peers {
		fmt.Println(t.Peer.Name, t.External.Messages, t.External.Bytes)
	}
	// Output: db 1 100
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

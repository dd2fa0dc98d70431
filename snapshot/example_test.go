package snapshot_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/snapshot"
)

// A snapshot shows the messages that nobody has received.
func ExampleProcess() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()
	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))
	check(conn.Send(ctx, 7, []byte("hello")))
	check(conn.Flush(ctx))

	var process snapshot.Process // as a tool reads it
	check(json.Unmarshal(must(json.Marshal(node.Snapshot())), &process))
	for _, m := range process.Unreceived {
		fmt.Println(m.Count, "with tag", m.Tag, "of", m.Size, "bytes")
	}
	// Output: 1 with tag 7 of 5 bytes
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

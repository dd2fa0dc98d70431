package trace_test

import (
	"context"
	"fmt"
	"os"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/observe/trace"
)

func ExampleLoad() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "traces"))
	defer func() { _ = os.RemoveAll(dir) }()
	node := must(spindle.Open(spindle.Config{Name: "db", Trace: dir}))
	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))
	check(conn.Send(ctx, 7, []byte("hello")))
	must(node.RecvMessage(ctx, spindle.AnyTag))
	check(node.Close())

	recorded := must(trace.Load(dir))
	for _, m := range recorded.Messages {
		fmt.Println(recorded.Processes[m.From].Name, "sent", m.Size, "bytes with tag", m.Tag)
	}
	// Output: db sent 5 bytes with tag 7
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

package cuda_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cuda"
)

// send uses GPU memory where there is some. The receiver cannot tell.
func send(ctx context.Context, conn *spindle.Conn, text []byte) (err error) {
	gpu, err := cuda.Open(0)
	if err != nil {
		return conn.Send(ctx, 1, text)
	}
	buffer, err := gpu.Alloc(len(text))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gpu.Free(buffer)) }()
	if err := gpu.CopyToDevice(buffer, text); err != nil {
		return err
	}
	return conn.SendDevice(ctx, 1, buffer)
}

// One program serves hosts with a GPU and without.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	node, err := spindle.Open(spindle.Config{})
	check(err)
	listener, err := node.Listen("127.0.0.1:0")
	check(err)
	conn, err := node.Dial(ctx, listener.Addr())
	check(err)

	check(send(ctx, conn, []byte("hello")))
	message, err := node.RecvMessage(ctx, spindle.AnyTag)
	check(err)
	fmt.Printf("%s\n", message.Data)
	check(node.Close())
	// Output: hello
}

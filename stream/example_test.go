package stream_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/stream"
)

func Example() {
	node, err := spindle.Open(spindle.Config{})
	check(err)
	listener, err := stream.Listen(node, "127.0.0.1:0")
	check(err)
	go func() {
		conn, err := listener.Accept()
		check(err)
		defer conn.Close()
		n, err := io.Copy(io.Discard, conn)
		check(err)
		fmt.Fprintf(conn, "got %d bytes", n)
	}()

	conn, err := stream.Dial(context.Background(), node, listener.Addr().String())
	check(err)
	fmt.Fprint(conn, "hello")
	check(conn.(*stream.Conn).CloseWrite())
	answer, err := io.ReadAll(conn)
	check(err)
	fmt.Println(string(answer))
	check(conn.Close())
	check(node.Close())
	// Output: got 5 bytes
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

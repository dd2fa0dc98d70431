// First is a user's first program: one node answers another.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/spindle-go/spindle"
)

func main() {
	ctx := context.Background()
	server, err := spindle.Open(spindle.Config{})
	check(err)
	defer server.Close()
	server.Handle(spindle.AnyTag, func(m spindle.Message) { check(m.Reply(m.Tag, m.Data)) })
	listener, err := server.Listen("127.0.0.1:0")
	check(err)

	client, err := spindle.Open(spindle.Config{})
	check(err)
	defer client.Close()
	conn, err := client.Dial(ctx, listener.Addr())
	check(err)
	check(conn.Send(ctx, 1, []byte("hello")))
	reply, err := conn.RecvMessage(ctx, spindle.Match{Tag: 1})
	check(err)
	fmt.Printf("%s over %s\n", reply.Data, conn.Plugin())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

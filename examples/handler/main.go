// Handler is a server that answers from a handler, and a client that asks it.
// They are two nodes in one process here; two processes would use the same code.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/spindle-go/spindle"
)

// A tag's top half names the operation and its bottom half numbers the request,
// so that a reply finds its own receive.
const (
	opShout spindle.Tag = 1 << 32
	idBits  spindle.Tag = 1<<32 - 1
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	server, err := spindle.Open(spindle.Config{Name: "server"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	// One handler serves every connection, so nothing needs to be accepted.
	server.Handle(spindle.Match{Tag: opShout, Ignore: idBits}, shout)
	listener, err := server.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	return ask(ctx, listener.Addr(), "warp", "weft", "spindle")
}

// shout runs on whichever goroutine is polling, so it must not block. Reply
// never does.
func shout(m spindle.Message) {
	if err := m.Reply(m.Tag, bytes.ToUpper(m.Data)); err != nil {
		log.Print(err)
	}
}

// ask sends every request before it reads a reply.
func ask(ctx context.Context, address string, words ...string) (err error) {
	client, err := spindle.Open(spindle.Config{Name: "client"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	conn, err := client.Dial(ctx, address)
	if err != nil {
		return err
	}
	for id, word := range words {
		if err := conn.Send(ctx, opShout|spindle.Tag(id), []byte(word)); err != nil {
			return err
		}
	}
	for id, word := range words {
		reply, err := conn.RecvMessage(ctx, spindle.Match{Tag: opShout | spindle.Tag(id)})
		if err != nil {
			return err
		}
		fmt.Printf("%s answers %q with %q\n", conn.PeerName(), word, reply.Data)
	}
	return nil
}

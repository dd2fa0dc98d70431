// Hashtable keeps a hash table in a window, and changes it as fast as it can while
// two client processes read it with Get alone. After handing out the window's key
// the server's code answers nothing: on shared memory a lookup is a copy from
// mapped memory, and with SPINDLE_PLUGINS=tcp the server's node serves it.
//
// slot.go shows how an entry proves that it was read whole.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spindle-go/spindle"
)

const (
	tagKey spindle.Tag = 1

	clients = 2
	buckets = 64
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	if len(os.Args) > 1 { // a copy that the server has started
		return client(ctx, node, os.Args[1])
	}
	return server(ctx, node)
}

func server(ctx context.Context, node *spindle.Node) error {
	t, err := newTable(node, buckets)
	if err != nil {
		return err
	}
	if err := change(t, 0); err != nil {
		return err
	}
	listener, err := node.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	go handOutKey(ctx, listener, t.window.Key())

	ended := make(chan error, clients)
	for range clients {
		go func() { ended <- runClient(ctx, listener.Addr()) }()
	}
	for round := 1; len(ended) < clients; round++ {
		if err := change(t, round); err != nil {
			return err
		}
		runtime.Gosched() // on one CPU, the node needs its turn to serve
	}
	for range clients {
		err = errors.Join(err, <-ended)
	}
	return err
}

func handOutKey(ctx context.Context, listener *spindle.Listener, key []byte) {
	for {
		conn, err := listener.Accept(ctx)
		if err != nil {
			return // the node is closing
		}
		if err := conn.Send(ctx, tagKey, key); err != nil {
			log.Print(err)
		}
	}
}

func runClient(ctx context.Context, addr string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, addr)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func client(ctx context.Context, node *spindle.Node, addr string) error {
	conn, err := node.Dial(ctx, addr)
	if err != nil {
		return err
	}
	key, err := conn.RecvMessage(ctx, spindle.Match{Tag: tagKey})
	if err != nil {
		return err
	}
	r, err := newReader(ctx, conn, key.Data)
	if err != nil {
		return err
	}
	lookups, err := audit(ctx, r)
	if err != nil {
		return err
	}
	fmt.Printf("%d lookups over %s: every value was whole, and %d Gets were repeated\n", lookups, conn.Plugin(), r.repeats)
	return nil
}

// Pingpong bounces a message between two processes. It listens, and starts a
// copy of itself that dials and echoes.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/spindle-go/spindle"
)

const (
	ping, pong spindle.Tag = 1, 2
	rounds                 = 10_000
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	node := must(spindle.Open(spindle.Config{}))
	buf := make([]byte, 64)

	if len(os.Args) > 1 { // the copy
		conn := must(node.Dial(ctx, os.Args[1]))
		for range rounds {
			status := must(conn.Recv(ctx, spindle.Match{Tag: ping}, buf))
			check(conn.Send(ctx, pong, buf[:status.N]))
		}
		check(node.Close()) // returns once the last pong has arrived
		return
	}

	listener := must(node.Listen("127.0.0.1:0"))
	peer := exec.Command(must(os.Executable()), listener.Addr())
	peer.Stderr = os.Stderr
	check(peer.Start())
	conn := must(listener.Accept(ctx))

	var status spindle.Status
	start := time.Now()
	for range rounds {
		check(conn.Send(ctx, ping, []byte("hello")))
		status = must(conn.Recv(ctx, spindle.Match{Tag: pong}, buf))
	}
	fmt.Printf("%q came back %d times over %s, in %v per round trip\n",
		buf[:status.N], rounds, conn.Plugin(), time.Since(start)/rounds)
	check(node.Close())
	check(peer.Wait())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

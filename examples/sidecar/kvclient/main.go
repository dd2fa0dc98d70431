// Kvclient calls the sidecar. Its command "ready" is the pod's readiness probe, and
// "count" stands for an application.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/examples/sidecar/kv"
	"github.com/spindle-go/spindle/rpc"
)

var errUsage = errors.New("usage: kvclient [flags] ready | put KEY VALUE | get KEY | await KEY | count KEY")

var (
	addr    = flag.String("dial", kv.Address, "the sidecar's address")
	timeout = flag.Duration("timeout", 30*time.Second, "how long a call may take, waiting for the sidecar included")
	every   = flag.Duration("every", time.Second, "the pause between the calls of count")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(flag.Arg(0), flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(command string, args []string) error {
	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		return err
	}
	defer func() { _ = node.Close() }() // which ends the client too
	client, err := rpc.NewClient(node, rpc.ClientConfig{}, *addr)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	defer cancel()

	switch {
	case command == "ready" && len(args) == 1:
		return client.Ready(ctx)
	case command == "put" && len(args) == 3:
		_, err := rpc.Call(ctx, client, kv.Put, kv.Entry{Key: args[1], Value: args[2]})
		return err
	case command == "get" && len(args) == 2:
		return show(rpc.Call(ctx, client, kv.Get, args[1]))
	case command == "await" && len(args) == 2:
		return show(rpc.Call(ctx, client, kv.Await, args[1]))
	case command == "count" && len(args) == 2:
		return count(client, args[1])
	}
	return errUsage
}

func show(value string, err error) error {
	if errors.Is(err, rpc.ErrNotFound) {
		return errors.New("no such key")
	}
	if err == nil {
		fmt.Printf("%q\n", value)
	}
	return err
}

// count stores 1, 2, 3, ... until SIGTERM. It has no retry loop: a graceful restart
// of the sidecar only delays a call.
func count(client *rpc.Client, key string) error {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	for n := 1; ; n++ {
		ctx, cancel := context.WithTimeout(context.Background(), *timeout)
		_, err := rpc.Call(ctx, client, kv.Put, kv.Entry{Key: key, Value: strconv.Itoa(n)})
		cancel()
		if err != nil {
			return err
		}
		fmt.Println(n)
		select {
		case <-time.After(*every):
		case <-terminated.Done():
			return nil
		}
	}
}
